import asyncio

import pytest

from mcpfw.upstream.oauth import refreshing
from mcpfw.upstream.oauth.vault import Vault
from mcpfw.util.errors import Unavailable
from tests.sign_in.people import SIGN_IN_REQUIRED, age, log_in, vault_of
from tests.support.hosted import said
from tests.support.redis import redis_server
from tests.support.waiting import PATIENCE_SECONDS, eventually


@pytest.fixture
async def redis():
    async with redis_server() as running:
        yield running


async def test_100_calls_over_two_replicas_at_expiry_give_one_refresh(redis, one_user, upstream, issuer):
    replicas = [await one_user(STATE_URL=redis.url) for _ in range(2)]
    await log_in(replicas[0])
    await eventually(lambda: not any(fw.server.watch.needs_sign_in for fw in replicas))
    issuer.access_tokens.clear()
    await age(replicas[1])

    replies = await asyncio.gather(*(fw.client.call() for fw in replicas for _ in range(50)))

    assert [said(reply) for reply in replies] == ["operator"] * 100
    assert (issuer.refreshes, len(upstream.seen)) == (1, 100)
    stored = [await redis.command("DUMP", key) for key in await redis.command("KEYS", "*")]
    assert not [token for token in issuer.issued if token.encode() in b"".join(filter(None, stored))]


async def test_processes_that_share_a_database_refresh_once(fw, one_user, issuer):
    other = await one_user(folder=fw.folder)
    await age(fw)

    replies = await asyncio.gather(*(each.client.call() for each in (fw, other) for _ in range(10)))

    assert ({said(reply) for reply in replies}, issuer.refreshes) == ({"operator"}, 1)


async def test_an_open_session_and_its_connection_use_the_new_token(fw, upstream, issuer):
    upstream.send({"jsonrpc": "2.0", "id": 1, "result": {}}, headers={"Mcp-Session-Id": "one"})
    await fw.legacy.request("initialize")
    session, upstream.handler = fw.legacy.with_headers({"Mcp-Session-Id": "one"}), upstream.behave
    for _ in range(2):
        await age(fw)
        assert said(await session.call()) == "operator"

    assert len({upstream.token_of(seen) for seen in upstream.seen}) == 3
    assert [form["resource"] for form in issuer.token_requests] == [upstream.url] * 3


async def test_a_new_token_is_stored_before_it_is_used(fw, upstream, issuer, monkeypatch):
    await age(fw)
    update, attempts = Vault.update, []

    async def failing_twice(*arguments):
        attempts.append(len(upstream.seen))
        if len(attempts) < 3:
            raise Unavailable("the store is down")
        await update(*arguments)

    monkeypatch.setattr(Vault, "update", failing_twice)

    assert said(await fw.client.call()) == "operator"
    assert (attempts, issuer.refreshes) == ([0, 0, 0], 1)


async def test_a_refresh_is_kept_though_its_client_disconnects(fw, issuer):
    await age(fw)
    issuer.may_answer.clear()
    call = asyncio.create_task(fw.client.call())
    await eventually(lambda: issuer.refreshes)
    call.cancel()
    await asyncio.wait([call])
    issuer.may_answer.set()

    assert (said(await fw.client.call()), issuer.refreshes) == ("operator", 1)


async def test_a_sign_out_during_a_refresh_stays(fw, issuer):
    await age(fw)
    issuer.may_answer.clear()
    call = asyncio.create_task(fw.client.call())
    await eventually(lambda: issuer.refreshes)
    await vault_of(fw).delete(None)
    issuer.may_answer.set()

    assert (await call).refusal == SIGN_IN_REQUIRED


async def test_calls_go_on_while_the_issuer_is_down_and_the_old_token_is_good(fw, issuer, monkeypatch):
    monkeypatch.setattr(refreshing, "PAUSE_SECONDS", 3600)
    issuer.is_down = True
    await age(fw, has_expired=False)

    assert [said(await fw.client.call()) for _ in range(3)] == ["operator"] * 3
    assert issuer.refreshes == 1


async def test_an_issuer_that_is_down_does_not_end_the_sign_in(fw, upstream, issuer, monkeypatch):
    monkeypatch.setattr(refreshing, "PAUSE_SECONDS", 0.001)
    issuer.is_down = True
    await age(fw)

    refused = await fw.client.call()
    assert (refused.refusal, upstream.seen) == ((502, -31050), [])
    assert "it answered 503; the call was not sent" in refused.error["message"]
    issuer.is_down = False
    await asyncio.sleep(0.01)
    assert said(await fw.client.call()) == "operator"


async def test_a_tool_call_whose_token_is_refused_is_not_repeated(fw, upstream, issuer):
    issuer.access_tokens.clear()

    assert "make the same call again" in (await fw.client.call()).error["message"]
    assert upstream.seen == []
    assert said(await fw.client.call()) == "operator"


async def test_a_listing_whose_token_is_refused_is_repeated(fw, issuer):
    for _ in range(2):
        issuer.access_tokens.clear()
        assert (await fw.client.request("tools/list")).result["tools"]


async def test_a_server_that_refuses_every_token_causes_one_refresh(fw, upstream, issuer):
    upstream.send(status=401)

    replies = [await fw.client.call() for _ in range(4)]

    assert (replies[-1].refusal, issuer.refreshes) == (SIGN_IN_REQUIRED, 1)


async def test_a_refresh_token_goes_only_to_the_issuer_that_gave_it(fw, upstream, issuer):
    issuer.metadata["token_endpoint"] = upstream.url
    await age(fw)

    assert (said(await fw.client.call()), issuer.refreshes) == ("operator", 1)


async def test_an_answer_that_comes_after_the_call_has_given_up_is_kept(fw, issuer):
    tokens = fw.server.transport.sign_ins
    tokens.http.seconds = tokens._refresher._wait_seconds = 0.01
    await age(fw, has_expired=False)
    issuer.may_answer.clear()
    assert said(await fw.client.call()) == "operator"
    await asyncio.sleep(0.05)

    tokens._refresher._wait_seconds = PATIENCE_SECONDS
    issuer.may_answer.set()

    assert (said(await fw.client.call()), issuer.refreshes) == ("operator", 1)
    assert (await vault_of(fw).read(None)).replaced_token
