import asyncio
import sqlite3
from contextlib import closing

import aiohttp
import pytest

from mcpfw.admin.tokens import new_token, token_hash
from mcpfw.util.recent import Recent
from tests.approvals.people import DENIED, POLICY, REQUIRED, TOOLS, ask, code, decide, hold, on_both_stores, waiting
from tests.support.callers import add_key
from tests.support.firewall import AUDIT_TOKEN, ISSUER_TOKEN, Firewall, in_process, prepare
from tests.support.messages import notification
from tests.support.waiting import PATIENCE_SECONDS


@pytest.fixture
def callers_path(tmp_path):
    return tmp_path / "callers.yaml"


@pytest.fixture
def caller(callers_path):
    """Gives a client that signs in with this name's key."""
    keys = {name: add_key(callers_path, name) for name in "ab"}
    return lambda fw, name: fw.client.with_headers(keys[name])


async def test_a_call_approved_in_time_goes_on_in_the_same_request(holding, upstream, version):
    call, entry = await hold(holding, holding.speaking(version), arguments={"to": "a"})
    assert not upstream.seen
    assert await decide(holding, entry) == 200
    assert (await call).result["content"]
    assert [seen.json["params"]["arguments"] for seen in upstream.seen] == [{"to": "a"}]
    assert (await holding.audit())[0]["approved_by"] == "operator"


@on_both_stores
async def test_a_denied_agent_reads_the_reason(holding, upstream, version):
    call, entry = await hold(holding, holding.speaking(version))
    await decide(holding, entry, "deny", reason="wrong number")
    reply = await call
    assert (code(reply), upstream.seen) == (DENIED, [])
    assert "wrong number" in reply.error["message"]


async def test_a_call_not_decided_in_time_gets_the_link(start):
    fw = await start(APPROVAL_WAIT_SECONDS=0.03)
    reply = await fw.client.call("send")
    (entry,) = await waiting(fw)
    assert reply.refusal == (200, REQUIRED)
    assert f"{fw.url}/console/approvals/{entry['id']} " in reply.error["message"]
    assert "retry the same call once it is approved" in reply.error["message"]
    assert [await decide(fw, entry["id"], token=token) for token in (None, entry["id"], AUDIT_TOKEN)] == [403] * 3


@on_both_stores
async def test_identical_calls_share_an_entry_and_one_is_opened(fw, upstream):
    entry = await ask(fw.client, {"a": 1, "b": 2})
    assert await ask(fw.legacy, {"b": 2, "a": 1}, id=2) == entry
    await decide(fw, entry)
    assert await ask(fw.client, {"a": 2, "b": 2}) != entry
    assert code(await fw.client.call("send", {"a": 1, "b": 2})) is None
    assert await ask(fw.client, {"a": 1, "b": 2}) != entry
    assert len(upstream.seen) == 1


async def test_an_approval_is_for_its_caller_only(start, caller, callers_path):
    fw = await start(CALLERS_PATH=callers_path)
    await decide(fw, await ask(caller(fw, "a")))
    assert [code(await caller(fw, name).call("send")) for name in "ba"] == [REQUIRED, None]


@on_both_stores
async def test_the_queue_is_bounded_for_each_caller_and_in_all(start, caller, callers_path):
    fw = await start(APPROVAL_QUEUE_SIZE=3, APPROVAL_QUEUE_SIZE_PER_CALLER=2, CALLERS_PATH=callers_path)
    replies = [await caller(fw, name).call("send", {"n": n}) for n, name in enumerate("aaabb")]
    assert ["too many" in reply.error["message"] for reply in replies] == [False, False, True, False, True]
    await decide(fw, await ask(caller(fw, "a"), {"n": 0}), "deny")
    assert await ask(caller(fw, "b"), {"n": 4})


@on_both_stores
async def test_an_entry_expires_under_its_holder(start):
    fw = await start(APPROVAL_WAIT_SECONDS=PATIENCE_SECONDS, APPROVAL_QUEUE_SECONDS=0.05)
    assert "nobody decided in time" in (await fw.client.call("send")).error["message"]
    assert await waiting(fw) == []


async def test_the_queue_and_its_answers_survive_restarts(upstream, tmp_path):
    upstream.tools, environ = TOOLS, prepare(tmp_path, upstream.url, POLICY, TOOLS)
    async with aiohttp.ClientSession() as http:
        async with in_process(http, tmp_path, environ) as fw:
            entry = await ask(fw.client)
        async with in_process(http, tmp_path, environ) as fw:
            assert await decide(fw, entry) == 200
        async with in_process(http, tmp_path, environ) as fw:
            assert [code(await fw.client.call("send")) for _ in range(2)] == [None, REQUIRED]


@pytest.mark.parametrize("verb", ["approve", "deny"])
async def test_arguments_are_encrypted_at_rest_and_erased_once_decided(fw, verb):
    def on_disk():
        return b"".join(path.read_bytes() for path in fw.folder.rglob("*") if path.is_file())

    entry = await ask(fw.client, {"text": "meet at noon " * 1000})
    with closing(sqlite3.connect(fw.folder / "data/audit.state.db")) as db:
        ((sealed,),) = db.execute("SELECT value FROM entries WHERE key LIKE 'waiting:%'")
    pieces = [sealed[at : at + 32] for at in range(32, len(sealed) - 32, 500)]
    assert b"meet at noon" not in on_disk()
    assert any(piece in on_disk() for piece in pieces)
    await decide(fw, entry, verb)
    left = on_disk()
    assert [piece for piece in [*pieces, b"meet at noon"] if piece in left] == []


async def test_nothing_is_sent_for_a_caller_that_hung_up(holding, upstream):
    call, entry = await hold(holding, holding.client)
    call.cancel()
    await asyncio.sleep(0.05)
    await decide(holding, entry)
    await asyncio.sleep(0.05)
    assert not upstream.seen
    assert "hung up" in (await holding.audit())[0]["reasons"]
    assert code(await holding.client.call("send")) is None


@pytest.mark.parametrize(("session", "request_id", "ends"), [("a", 7, REQUIRED), ("a", 8, None), ("b", 7, None)])
async def test_a_2025_cancellation_ends_its_own_call_only(holding, upstream, session, request_id, ends):
    call, entry = await hold(holding, holding.legacy.with_headers({"Mcp-Session-Id": "a"}), id=7)
    cancelled = notification("notifications/cancelled", {"requestId": request_id})
    await holding.legacy.send(cancelled, {"Mcp-Session-Id": session})
    await decide(holding, entry)
    assert code(await call) == ends
    assert sum(seen.json["method"] == "tools/call" for seen in upstream.seen) == (ends is None)


@pytest.mark.parametrize("other_calls", [0, 8])
@pytest.mark.parametrize("worker", ["same", "another"])
async def test_a_cancellation_counts_though_its_client_hangs_up(holding, upstream, monkeypatch, other_calls, worker):
    if worker == "another":  # then the held call can hear of it only through the store
        monkeypatch.setattr(Recent, "put", lambda self, key, value: None)
    call, entry = await hold(holding, holding.legacy, id=7)
    holding.server.open_calls.update(range(other_calls))
    await holding.legacy.send_and_hang_up(notification("notifications/cancelled", {"requestId": 7}))
    async with asyncio.timeout(PATIENCE_SECONDS):
        while not await holding.audit():
            await asyncio.sleep(0.01)
    await decide(holding, entry)
    assert code(await call) == REQUIRED
    assert all(seen.json["method"] != "tools/call" for seen in upstream.seen)


async def test_a_named_approver_is_known_by_their_token(start):
    token = new_token()
    fw = await start(APPROVERS=f"ana:{token_hash(token)}")
    entry = await ask(fw.client)
    assert [await decide(fw, entry, approver=name) for name in ("ana", " ANA", None)] == [400] * 3
    assert await decide(fw, entry, token=token, approver="somebody else") == 200
    await fw.client.call("send")
    assert (await fw.audit())[0]["approved_by"] == "ana"
    assert (await fw.operator("/v1/audit", token)).status == 403


async def test_the_operator_port_is_apart(start):
    fw = await start(OPERATOR_PORT=0)
    apart = Firewall(fw.http, fw.daemon.operator_url, fw.folder)
    data = (await fw.client.call("send")).error["data"]
    assert data["url"].startswith(f"{apart.url}/console/")
    assert [(await fw.operator(path, ISSUER_TOKEN)).status for path in ("/v1/approvals", "/console")] == [404, 404]
    assert (await apart.client.call("send")).status == 404
    assert await decide(apart, data["approval_id"]) == 200


async def test_a_tool_that_drifts_while_its_call_is_held_is_not_called(holding, upstream):
    held = asyncio.create_task(holding.client.call("send"))
    while not (waiting := await holding.daemon.firewall.approvals.queue.listed()) and not held.done():
        await asyncio.sleep(0.01)
    upstream.tools = [{"name": "send", "inputSchema": {"type": "object", "required": ["bcc"]}}]
    await holding.server.watch.check()
    await holding.daemon.firewall.approvals.queue.approve(waiting[0].asked.id, "on-call")
    assert ((await held).refusal, upstream.seen) == ((200, -31044), [])
