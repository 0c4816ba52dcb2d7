import asyncio

import pytest

from mcpfw.sessions.cancellations import Cancellations
from tests.approvals.people import DENIED, ask, code, decide, hold, on_both_stores


@pytest.fixture
async def pair(start):
    """Two daemons on one state file, so that no race is settled by a single thread."""
    first = await start()
    return first, await start(folder=first.folder)


async def retries(pair, arguments):
    return await asyncio.gather(*(fw.client.call("send", arguments) for fw in pair * 4))


@on_both_stores
async def test_one_decision_wins_and_many_retries_obey_it(pair, upstream):
    for n, verbs in enumerate([("approve", "deny"), ("deny", "approve"), ("approve", "approve")]):
        upstream.seen.clear()
        entry = await ask(pair[0].client, {"n": n})
        statuses = await asyncio.gather(*(decide(fw, entry, verb) for fw, verb in zip(pair, verbs, strict=True)))
        assert sorted(statuses) == [200, 404]
        await retries(pair, {"n": n})
        assert len(upstream.seen) == (verbs[statuses.index(200)] == "approve")


async def test_an_entry_that_expires_as_it_is_approved_opens_nothing(start, upstream, monkeypatch):
    fw = await start(APPROVAL_QUEUE_SECONDS=0.2)
    receipts = fw.daemon.firewall.approvals.receipts
    issue = receipts.issue

    async def slowly(*arguments):
        await asyncio.sleep(0.21)
        return await issue(*arguments)

    monkeypatch.setattr(receipts, "issue", slowly)
    assert await decide(fw, await ask(fw.client)) == 404
    await retries((fw,), {})
    assert not upstream.seen


@on_both_stores
async def test_one_of_many_held_calls_goes_on(start, upstream):
    fw = await start(APPROVAL_WAIT_SECONDS=0.5)
    first, entry = await hold(fw, fw.client)
    others = asyncio.create_task(retries((fw, fw), {}))
    await asyncio.sleep(0.03)
    await decide(fw, entry)
    assert [code(reply) for reply in [await first, *await others]].count(None) == len(upstream.seen) == 1


@on_both_stores
async def test_a_denied_call_does_not_take_a_later_approval(holding, start, upstream, monkeypatch):
    resume = asyncio.Event()

    async def stalled(*_):
        await resume.wait()
        return False

    monkeypatch.setattr(Cancellations, "came_since", stalled)
    other = await start(folder=holding.folder)
    call, entry = await hold(holding, holding.client)
    await decide(other, entry, "deny")
    assert code(await other.client.call("send")) == DENIED
    await decide(other, await ask(other.client))
    resume.set()
    assert (code(await call), upstream.seen) == (DENIED, [])
    assert code(await other.client.call("send")) is None
