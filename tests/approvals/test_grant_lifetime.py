"""Where a remembered approval is kept, and what ends it."""

import asyncio
import sqlite3
import time
from contextlib import closing
from types import SimpleNamespace

import aiohttp
import pytest

from mcpfw.approvals import grants as stored_grants
from mcpfw.state import redis
from mcpfw.util.errors import Unavailable
from tests.approvals.people import REQUIRED, code, decide, on_both_stores, waiting
from tests.approvals.remembering import BOB, POLICY, TOOLS, grant, grants, held, passes, remember, revoke, status
from tests.support.firewall import AUDIT_TOKEN, in_process, prepare
from tests.support.fleet import Entry, at, reload_fleet
from tests.support.redis import redis_server
from tests.support.upstream import serving_upstream
from tests.support.waiting import eventually
from tests.test_reload import reload

OTHER_POLICY = f"{POLICY}remember: {{max_minutes: 479}}"
OTHER_TOOLS = [*TOOLS, {"name": "more", "inputSchema": {"type": "object"}}]
RELEASED_FIELDS = {"id", "binding", "caller", "method", "tool_name", "arguments", "other_params", "reasons"}


@pytest.fixture
def start(state_url, firewall):
    return lambda **settings: firewall(POLICY, TOOLS, STATE_URL=state_url, **settings)


async def unavailable(*_):
    raise Unavailable("the state store cannot be reached")


@on_both_stores
async def test_a_grant_expires(fw, monkeypatch):
    await grant(fw, fw.client, "edit", minutes=30)
    for minutes, is_live in (29, True), (31, False):
        monkeypatch.setattr(stored_grants, "time", SimpleNamespace(time=lambda ahead=minutes: time.time() + 60 * ahead))
        assert await passes(fw.client, "edit") == bool(await grants(fw)) == is_live


@on_both_stores
async def test_a_grant_is_shared_until_it_is_revoked(fw, start, state_url):
    other = await start(folder=None if state_url else fw.folder)
    grant_id = await grant(fw, fw.client, "edit")
    assert await passes(other.client, "edit")
    assert await revoke(other, grant_id, AUDIT_TOKEN) == 403
    assert [await revoke(other, grant_id, body={"approver": "bo"}) for _ in range(2)] == [200, 404]
    assert not await passes(fw.client, "edit")
    record = (await other.operator_audit())[0]
    assert (record["action"], record["actor"], record["reasons"][0]) == ("revoke", "bo", f"grant: {grant_id}")


async def test_a_call_that_a_grant_took_out_of_the_queue_asks_again_once_it_is_revoked(fw):
    entry = await held(fw.client, "edit", {"n": 1})
    grant_id = await grant(fw, fw.client, "edit")
    assert (await waiting(fw), (await status(fw, entry))["status"]) == ([], "approved")
    assert await revoke(fw, grant_id) == 200
    assert (await fw.operator_audit())[0]["actor"] == "(shared token)"
    assert (await status(fw, entry))["status"] == "void"
    assert not await passes(fw.client, "edit", {"n": 1})


@on_both_stores
@pytest.mark.parametrize("change", [(OTHER_POLICY, TOOLS), (POLICY, OTHER_TOOLS)], ids=["policy", "catalog"])
async def test_a_change_ends_grants_and_a_change_back_revives_none(fw, upstream, state_url, change):
    await grant(fw, fw.client, "edit")
    older = await held(fw.client, "Write")
    assert await reload(fw, upstream, f"# a comment\n{POLICY}", TOOLS, STATE_URL=state_url)
    assert await passes(fw.client, "edit")
    assert await reload(fw, upstream, *change, STATE_URL=state_url)
    assert not await passes(fw.client, "edit")
    assert "is void" in (await remember(fw, older)).json["error"]
    assert await reload(fw, upstream, POLICY, TOOLS, STATE_URL=state_url)
    assert (await passes(fw.client, "edit"), await grants(fw)) == (False, [])
    await grant(fw, fw.client, "edit")
    assert await passes(fw.client, "edit")


async def test_a_change_back_revives_nothing_though_the_store_was_down(fw, upstream, monkeypatch):
    await grant(fw, fw.client, "edit")
    with monkeypatch.context() as outage:
        outage.setattr(fw.daemon.firewall.store, "added", unavailable)
        assert await reload(fw, upstream, OTHER_POLICY, TOOLS)
        assert await reload(fw, upstream, POLICY, TOOLS)
    assert not await passes(fw.client, "edit")


async def test_a_change_of_another_servers_catalog_ends_grants_too(fleet, upstream):
    upstream.tools = TOOLS
    servers = {name: Entry({"url": upstream.url}, TOOLS) for name in "ab"}
    fw = await fleet(servers, POLICY)
    await grant(fw, at(fw, "a"), "edit")
    assert await reload_fleet(fw, servers | {"b": Entry({"url": upstream.url}, OTHER_TOOLS)}, POLICY)
    assert not await passes(at(fw, "a"), "edit")


@on_both_stores
async def test_a_grant_survives_a_restart_but_not_one_with_another_policy(upstream, tmp_path, state_url):
    upstream.tools, covered = TOOLS, []
    async with aiohttp.ClientSession() as http:
        for run, policy in enumerate([POLICY, POLICY, OTHER_POLICY, POLICY]):
            environ = prepare(tmp_path, upstream.url, policy, TOOLS, STATE_URL=state_url)
            async with in_process(http, tmp_path, environ) as fw:
                if run == 0:
                    await grant(fw, fw.client, "edit")
                covered.append(await passes(fw.client, "edit"))
    assert covered == [True, True, False, False]


@pytest.mark.parametrize(("policy", "ends"), [(OTHER_POLICY, REQUIRED), (POLICY, None)], ids=["changed", "the same"])
async def test_a_covered_call_that_waits_for_its_connection_follows_a_reload(fw, upstream, monkeypatch, policy, ends):
    await grant(fw, fw.client, "edit")
    upstream.seen.clear()
    transport, waits, go = fw.server.transport, asyncio.Event(), asyncio.Event()
    send = transport.send

    async def slow_once(message):
        if not waits.is_set():
            waits.set()
            await go.wait()
        return await send(message)

    monkeypatch.setattr(transport, "send", slow_once)
    call = asyncio.create_task(fw.client.call("edit", {}))
    await waits.wait()
    assert await reload(fw, upstream, policy, TOOLS)
    go.set()
    assert (code(await call), len(upstream.seen)) == (ends, ends is None)


async def test_without_the_store_a_covered_call_is_refused(firewall, upstream, monkeypatch):
    monkeypatch.setattr(redis, "_PROBE_SECONDS", 0.01)
    async with redis_server() as server:
        fw = await firewall(POLICY, TOOLS, STATE_URL=server.url)
        await grant(fw, fw.client, "edit")
        server.kill()
        assert ((await fw.client.call("edit", {})).status, len(upstream.seen)) == (503, 1)
        assert await revoke(fw, "00") == 503


async def test_an_approver_is_told_if_only_the_grant_could_not_be_stored(fw, monkeypatch):
    entry = await held(fw.client, "edit")
    monkeypatch.setattr(stored_grants.Grants, "add", unavailable)
    reply = await remember(fw, entry)
    assert reply.status == 503 and "approved, but its tool is not remembered" in reply.json["error"]
    assert [await passes(fw.client, "edit") for _ in range(2)] == [True, False]
    assert [event["action"] for event in await fw.operator_audit()] == ["approve"]


@pytest.mark.parametrize("store", ["sqlite", "redis"])
async def test_no_destination_or_explanation_is_readable_outside_the_operator_api(firewall, store):
    async with redis_server() as server, serving_upstream() as hook:
        state_url = server.url if store == "redis" else None
        fw = await firewall(POLICY, TOOLS, subprocess=True, STATE_URL=state_url, APPROVAL_WEBHOOK_URL=hook.url)
        await fw.client.call("fetch")
        await grant(fw, fw.client, "post", BOB, scope="destination")
        assert await passes(fw.client, "post", BOB)
        await held(fw.client, "send", BOB)
        await eventually(lambda: len(hook.seen) == 2)
        keys = await server.command("KEYS", "*:entry:*")
        kept = [*keys, *[await server.command("GET", key) for key in keys], *(seen.body for seen in hook.seen)]
        kept += [path.read_bytes() for path in fw.folder.rglob("*") if path.is_file()]  # the log and the audit too
    assert any(b"grant:1:" in each for each in kept)
    assert not [each for each in kept if b"partner.example" in each or b"outside text" in each]


async def test_what_holds_a_call_is_erased_once_it_is_decided(fw):
    await fw.client.call("fetch")
    entry = await held(fw.client, "post", BOB)
    assert await held(fw.client, "post", BOB) == entry
    with closing(sqlite3.connect(fw.folder / "data/audit.state.db")) as db:
        ((sealed,),) = db.execute("SELECT value FROM entries WHERE key LIKE 'holds:%'")
    await decide(fw, entry, "deny")
    assert not any(sealed[32:64] in path.read_bytes() for path in (fw.folder / "data").iterdir())


@on_both_stores
async def test_an_entry_has_the_released_form_and_opens_with_nothing_beside_it(fw):
    await fw.client.call("fetch")
    entry, firewall = await held(fw.client, "send", BOB), fw.daemon.firewall
    ((key, sealed),) = (await firewall.store.added("waiting:")).items()
    assert set(firewall.approvals.sealer.open(key, sealed)) == RELEASED_FIELDS | {"created_at", "expires_at"}
    for beside in (f"holds:1:{entry}", f"approval:1:asked:{entry}"):
        await firewall.store.delete(beside)
    assert (await waiting(fw))[0]["remember"]["scopes"] == []
    assert ((await remember(fw, entry)).status, (await status(fw, entry))["status"]) == (400, "waiting")
    assert await decide(fw, entry) == 200
    assert await passes(fw.client, "send", BOB)
    assert (await status(fw, entry))["status"] == "used"
