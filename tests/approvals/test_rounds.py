import asyncio

import pytest

from tests.approvals.people import REQUIRED, USED, ask, code, decide, waiting
from tests.support.messages import CAPABILITIES_KEY

SHOWS_LINKS = {CAPABILITIES_KEY: {"elicitation": {"url": {}}}}
QUESTION = {"resultType": "input_required", "inputRequests": {"q": {"method": "roots/list"}}}
ANSWER = {"q": {"roots": []}}


def retry_of(result, action="accept"):
    responses = {name: {"action": action} for name in result["inputRequests"]}
    return {"requestState": result["requestState"], "inputResponses": responses, "_meta": SHOWS_LINKS}


async def test_a_client_that_shows_links_gets_one_and_its_retry_is_held(holding, upstream):
    asked = (await holding.client.call("send", _meta=SHOWS_LINKS)).result
    (entry,), (request,) = await waiting(holding), asked["inputRequests"].values()
    assert (asked["resultType"], request["method"]) == ("input_required", "elicitation/create")
    assert (request["params"]["mode"], request["params"]["url"].rpartition("/")[2]) == ("url", entry["id"])
    retry = asyncio.create_task(holding.client.call("send", **retry_of(asked)))
    await asyncio.sleep(0.05)
    assert not retry.done()
    await decide(holding, entry["id"])
    assert code(await retry) is None
    assert upstream.last.json["params"].keys() == {"name", "arguments", "_meta"}


@pytest.mark.parametrize(("action", "wait"), [("accept", 0.03), ("decline", 600), ("cancel", 600)])
async def test_the_clients_answer_approves_nothing(start, upstream, action, wait):
    fw = await start(APPROVAL_WAIT_SECONDS=wait)
    asked = (await fw.client.call("send", _meta=SHOWS_LINKS)).result
    assert code(await fw.client.call("send", **retry_of(asked, action))) == REQUIRED
    assert (len(await waiting(fw)), upstream.seen) == (1, [])


async def test_other_clients_get_the_error(fw):
    for modes in ({}, {"form": {}}):
        assert code(await fw.client.call("send", _meta={CAPABILITIES_KEY: {"elicitation": modes}})) == REQUIRED
    assert code(await fw.legacy.call("send", _meta=SHOWS_LINKS)) == REQUIRED


@pytest.mark.parametrize("states", [("s1", "s2"), ("same", "same"), (None, None), ("s1", None)])
async def test_follow_up_rounds_need_no_approval_and_cannot_be_replayed(fw, upstream, states):
    first, second = ({} if state is None else {"requestState": state} for state in states)
    await decide(fw, await ask(fw.client))
    upstream.reply(QUESTION | first)
    assert (await fw.client.call("send")).result == QUESTION | first
    assert code(await fw.client.call("send", {"other": 1}, inputResponses=ANSWER, **first)) == REQUIRED
    assert code(await fw.client.call("send", inputResponses=ANSWER, requestState="made up")) == REQUIRED
    upstream.reply(QUESTION | second)
    await fw.client.call("send", inputResponses=ANSWER | {"unasked": {}}, **first)
    sent = upstream.last.json["params"]
    assert (sent["inputResponses"], sent.get("requestState")) == (ANSWER, states[0])
    upstream.handler = upstream.behave
    last = await asyncio.gather(*(fw.client.call("send", inputResponses=ANSWER, **second) for _ in range(5)))
    assert sorted(code(reply) or 0 for reply in last) == [USED] * 4 + [0]
    assert code(await fw.client.call("send", inputResponses=ANSWER, **first)) == USED
    assert code(await fw.client.call("send")) == REQUIRED
    assert len(upstream.seen) == 3
