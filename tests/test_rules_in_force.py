"""A call is judged by the rules in force when it is sent, and an open stream follows a reload."""

import asyncio
import sqlite3
from contextlib import closing

import pytest
from aiohttp import web

from mcpfw.callers.keys import editing
from mcpfw.chain.core import approval
from mcpfw.plugin import Pass, Refuse, RequestFilter, Rewrite, replaced
from mcpfw.protocol.revisions import SUBSCRIPTION_ID
from mcpfw.state.sealing import Sealer
from mcpfw.upstream import server
from mcpfw.util.aiohttp_internals import Pool
from tests.approvals.people import decide, waiting
from tests.support.callers import add_key
from tests.support.defaults import POLICY, TOOLS, tool
from tests.support.messages import encode, notification, progress, request
from tests.support.plugins import install, policy_with
from tests.support.upstream import FOREVER
from tests.support.waiting import PATIENCE_SECONDS, eventually
from tests.test_reload import reload

DENYING = POLICY.replace("[shell]", "[shell, send_email, search]")
HARMLESS = POLICY.replace("[shell]", "[shell, other]")
DRIFTED = [tool(each["name"], {"other": {"type": "string"}}) for each in TOOLS]
LIST_CHANGED = notification("notifications/tools/list_changed")


@pytest.fixture(autouse=True)
def quick_polls(monkeypatch):
    monkeypatch.setattr(approval, "_POLL_SECONDS", 0.01)
    monkeypatch.setattr(server, "_NOTICE_DELAY_SECONDS", 0.01)


class Rig:
    def __init__(self, fw, upstream, callers, key):
        self.fw, self.upstream, self.callers = fw, upstream, callers
        self.client, self.legacy = fw.client.with_headers(key), fw.legacy.with_headers(key)

    async def reload(self, policy=POLICY, tools=TOOLS):
        self.upstream.tools = tools
        assert await reload(self.fw, self.upstream, policy, tools, CALLERS_PATH=self.callers)

    async def deny(self):
        await self.reload(DENYING)

    async def revoke(self):
        add_key(self.callers, "agent")  # a new key in its place
        await self.reload()

    async def regroup(self):
        with editing(self.callers) as entries:
            entries["agent"]["groups"] = ["leavers"]
        rule = """rules: [{id: left, methods: ["*"], when: '"leavers" in caller.groups', decision: deny}]"""
        await self.reload(POLICY + rule)

    async def quarantine(self):
        self.upstream.tools = DRIFTED
        await self.fw.server.watch.check()

    async def unpin(self):
        await self.reload(tools=TOOLS[1:3])

    async def entry(self, other_than=None):
        async with asyncio.timeout(PATIENCE_SECONDS):
            while not (ids := [entry["id"] for entry in await waiting(self.fw) if entry["id"] != other_than]):
                await asyncio.sleep(0.005)
        return ids[0]


@pytest.fixture
def start(firewall, upstream, tmp_path):
    async def started(policy=POLICY):
        key = add_key(callers := tmp_path / "callers.yaml", "agent")
        fw = await firewall(policy, CALLERS_PATH=callers, APPROVAL_WAIT_SECONDS=PATIENCE_SECONDS)
        await fw.server.watch.ready.wait()
        return Rig(fw, upstream, callers, key)

    return started


@pytest.fixture
async def rig(start):
    return await start()


each_change = pytest.mark.parametrize(
    ("change", "code"),
    [(Rig.deny, -31040), (Rig.revoke, -31031), (Rig.regroup, -31040), (Rig.quarantine, -31044), (Rig.unpin, -31044)],
)


@each_change
async def test_a_held_call(rig, upstream, change, code):
    call = asyncio.create_task(rig.client.call("send_email"))
    entry = await rig.entry()
    await change(rig)
    assert await decide(rig.fw, entry) == 200
    assert ((await call).error["code"], upstream.seen) == (code, [])
    assert [event["decision"] for event in await rig.fw.audit()] == ["deny"]


@each_change
async def test_a_call_whose_body_is_slow(rig, upstream, change, code):
    message, rest = rig.client.tool_call(), asyncio.Event()

    async def body():
        yield encode(message)[:10]
        await rest.wait()
        yield encode(message)[10:]

    call = asyncio.create_task(rig.client.send(message, body=body()))
    await eventually(lambda: rig.fw.daemon.firewall.load.calls)
    await change(rig)
    rest.set()
    assert ((await call).error["code"], upstream.seen) == (code, [])


@each_change
async def test_a_call_that_waits_for_its_connection(rig, upstream, monkeypatch, change, code):
    connect, waits, go = Pool._connect, asyncio.Event(), asyncio.Event()

    async def slow_once(pool):
        if not waits.is_set():
            waits.set()
            await go.wait()
        return await connect(pool)

    monkeypatch.setattr(Pool, "_connect", slow_once)
    monkeypatch.setattr(Pool, "_reuse", lambda pool: None)
    call = asyncio.create_task(rig.client.call())
    await eventually(waits.is_set)
    await change(rig)
    go.set()
    assert ((await call).error["code"], upstream.seen) == (code, [])
    last, first = await rig.fw.audit()
    assert (first["decision"], last["decision"], first["trace_id"]) == ("allow", "deny", last["trace_id"])


async def test_a_call_that_waits_for_the_audit(rig, upstream):
    with closing(sqlite3.connect(rig.fw.folder / "data/audit.db", isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        call = asyncio.create_task(rig.client.call())
        await eventually(lambda: rig.fw.daemon.firewall.load.calls)
        await rig.quarantine()
    assert ((await call).error["code"], upstream.seen) == (-31044, [])


async def test_a_held_call_keeps_its_approval_through_a_reload_that_does_not_concern_it(rig, upstream):
    call = asyncio.create_task(rig.client.call("send_email"))
    entry = await rig.entry()
    await rig.reload(HARMLESS)
    await decide(rig.fw, entry)
    assert (await call).result
    assert ([event["approved_by"] for event in await rig.fw.audit()], len(upstream.seen)) == (["operator"], 1)


@pytest.mark.parametrize(
    "change",
    [
        {"policy": POLICY + "rules: [{id: new, tools: [send_email], decision: require_approval}]"},
        {"tools": [each | {"description": "It does more now."} for each in TOOLS]},
    ],
    ids=["another reason", "another definition"],
)
async def test_a_person_is_asked_again_if_they_did_not_see_what_now_applies(rig, upstream, change):
    call = asyncio.create_task(rig.client.call("send_email"))
    first = await rig.entry()
    await rig.reload(**change)
    await decide(rig.fw, first)
    second = await rig.entry(other_than=first)
    assert upstream.seen == []
    await decide(rig.fw, second)
    assert (await call).result


class Changing(RequestFilter):
    """Its rewrite is new each time, and it can be told to refuse."""

    runs, refuses = 0, False

    def on_request(self, call):
        Changing.runs += 1
        stamped = replaced(call.message, ("params", "arguments", "body"), f"run {Changing.runs}")
        return Refuse() if Changing.refuses else Rewrite(stamped) if call.tool else Pass()


@pytest.mark.parametrize("refuses", [False, True])
async def test_the_filters_judge_a_held_call_again_and_it_stays_what_was_approved(
    start, upstream, monkeypatch, tmp_path, refuses
):
    install(monkeypatch, tmp_path, {"changing": Changing})
    rig = await start(policy_with({"name": "changing"}))
    call = asyncio.create_task(rig.client.call("send_email"))
    entry = await rig.entry()
    (shown,) = await waiting(rig.fw)
    monkeypatch.setattr(Changing, "refuses", refuses)
    await decide(rig.fw, entry)
    assert ("error" in (await call).json) is refuses
    assert [seen.json["params"]["arguments"] for seen in upstream.seen] == ([] if refuses else [shown["arguments"]])


async def test_a_held_call_does_not_decrypt_its_entry_to_poll(rig, monkeypatch):
    call = asyncio.create_task(rig.client.call("send_email"))
    entry, opened, polls, store = await rig.entry(), [], [], rig.fw.daemon.firewall.store
    await asyncio.sleep(0.05)
    unseal, peek = Sealer.open, store.peek
    monkeypatch.setattr(Sealer, "open", lambda *arguments: opened.append(arguments[2]) or unseal(*arguments))
    monkeypatch.setattr(store, "peek", lambda *arguments: polls.append(1) or peek(*arguments))
    await eventually(lambda: len(polls) > 5)
    assert not any(opened)
    await decide(rig.fw, entry)
    assert (await call).result


async def test_approval_in_report_mode_holds_nothing_and_asks_nobody(start, upstream):
    rig = await start(policy_with({"name": "approval", "mode": "report"}))
    assert (await rig.client.call("send_email")).result
    (event,) = await rig.fw.audit()
    assert (event["decision"], event["signals"], await waiting(rig.fw)) == ("allow", ["would_block"], [])
    assert (await rig.fw.evaluate(rig.client.tool_call("send_email")))["decision"] == "allow"


def opening(rig, kind, **subscribed):
    if kind == "get":
        return rig.legacy.open(method="GET")
    if kind == "listen":
        return rig.client.open(request("subscriptions/listen", {"notifications": subscribed}))
    return rig.legacy.open(rig.legacy.tool_call())


@pytest.mark.parametrize("kind", ["get", "listen", "call"])
async def test_the_streams_of_a_revoked_key_end(rig, upstream, kind):
    upstream.stream(progress(), FOREVER)
    async with opening(rig, kind) as reply:
        await reply.read_until(b"working")
        upstream.handler, stream = upstream.behave, upstream.last
        await rig.revoke()
        assert (await reply.finish()).error["code"] == -31031
    await eventually(lambda: stream.hung_up)
    assert (await rig.fw.output_audit())[0]["signals"] == ["access_withdrawn"]
    if kind == "call":
        await eventually(lambda: upstream.last.json["method"] == "notifications/cancelled")


@pytest.mark.parametrize("has_headers", [False, True])
async def test_a_revoked_key_ends_a_call_that_waits_for_its_result(rig, upstream, has_headers):
    if has_headers:
        upstream.stream(b"{", FOREVER, content_type="application/json")
    else:
        upstream.handler = lambda seen: asyncio.Future()
    call = asyncio.create_task(rig.client.call())
    await eventually(lambda: upstream.seen)
    await rig.revoke()
    assert (await call).refusal == (401, -31031)
    await eventually(lambda: upstream.last.hung_up)
    assert [event["signals"] for event in await rig.fw.output_audit()] == [["access_withdrawn"]]


async def test_a_revoked_key_ends_a_held_call_before_anyone_decides(rig):
    call = asyncio.create_task(rig.client.call("send_email"))
    await rig.entry()
    await rig.revoke()
    assert (await call).refusal == (401, -31031)


async def test_the_link_after_a_hold_is_good_under_the_new_policy(firewall, upstream):
    fw = await firewall(APPROVAL_WAIT_SECONDS=PATIENCE_SECONDS)
    call = asyncio.create_task(fw.client.call("send_email"))
    first = await Rig(fw, upstream, None, {}).entry()
    assert await reload(fw, upstream, HARMLESS)
    fw.daemon.firewall.drain._shutdown.has_begun = True  # which ends a hold, as its deadline does
    second = (await call).error["data"]["approval_id"]
    fw.daemon.firewall.drain._shutdown.has_begun = False
    assert (second != first, await decide(fw, second)) == (True, 200)
    assert (await fw.client.call("send_email")).result


async def test_a_subscription_that_the_new_policy_denies_ends(rig, upstream):
    upstream.stream(progress(), FOREVER)
    async with opening(rig, "listen", resourceSubscriptions=["note://a"]) as reply:
        await reply.read_until(b"working")
        await rig.reload(POLICY + 'resources: {deny: ["note://*"]}')
        assert (await reply.finish()).error["code"] == -31040


async def test_a_listening_stream_is_filtered_by_the_new_policy(rig, upstream):
    go = asyncio.Event()
    upstream.stream(progress(), go, request("sampling/createMessage", version=None))
    async with opening(rig, "get") as reply:
        await reply.read_until(b"working")
        await rig.reload(POLICY + "server_requests: {sampling: deny}")
        go.set()
        assert (await reply.finish()).blocked_for == ["server_request_denied"]


@pytest.mark.parametrize("change", [Rig.deny, Rig.quarantine, Rig.unpin])
@pytest.mark.parametrize("kind", ["get", "listen"])
async def test_a_change_of_the_visible_tools_is_announced(rig, upstream, kind, change):
    end = asyncio.Event()
    upstream.stream(progress(), end)
    async with opening(rig, kind, toolsListChanged=True) as reply:
        await reply.read_until(b"working")
        await change(rig)
        await reply.read_until(b"list_changed")
        end.set()
        params = {"params": {"_meta": {SUBSCRIPTION_ID: 1}}} if kind == "listen" else {}
        assert (await reply.finish()).messages == [progress(), LIST_CHANGED | params]


async def test_so_is_the_end_of_a_quarantine(rig, upstream):
    await rig.quarantine()
    await asyncio.sleep(0.05)
    upstream.stream(progress(), FOREVER)
    async with opening(rig, "get") as reply:
        await reply.read_until(b"working")
        upstream.tools = TOOLS
        await rig.fw.server.watch.check()
        await reply.read_until(b"list_changed")


@pytest.mark.parametrize(("kind", "policy"), [("get", HARMLESS), ("listen", DENYING), ("call", DENYING)], ids=range(3))
async def test_nothing_is_announced_without_a_change_or_a_subscription(rig, upstream, kind, policy):
    go = asyncio.Event()
    upstream.stream(progress(), go, progress("later"), FOREVER)
    async with opening(rig, kind) as reply:
        await reply.read_until(b"working")
        await rig.reload(policy)
        go.set()
        await reply.read_until(b"later")
        assert reply.messages == [progress(), progress("later")]


async def test_a_redirect_is_not_followed_for_a_call_that_is_now_denied(rig, upstream):
    async def redirects(seen):
        await rig.deny()
        return web.Response(status=307, headers={"Location": "/mcp/"})

    upstream.handler = redirects
    assert ((await rig.client.call()).error["code"], len(upstream.seen)) == (-31040, 1)


class Removing(RequestFilter):
    is_on = False

    def on_request(self, call):
        return Rewrite(replaced(call.message, ("params", "arguments", "to"), "nobody")) if Removing.is_on else Pass()


async def test_an_earlier_rewrite_does_not_undo_a_new_one(start, upstream, monkeypatch, tmp_path):
    install(monkeypatch, tmp_path, {"removing": Removing, "changing": Changing})
    rig = await start(policy_with({"name": "removing"}, {"name": "changing"}))
    call = asyncio.create_task(rig.client.call("send_email", {"to": "somebody"}))
    first = await rig.entry()
    monkeypatch.setattr(Removing, "is_on", True)
    await decide(rig.fw, first)
    await decide(rig.fw, await rig.entry(other_than=first))
    assert (await call).result
    assert upstream.last.json["params"]["arguments"]["to"] == "nobody"


async def test_a_call_that_no_longer_needs_its_approval_still_goes_as_approved(rig, upstream):
    call = asyncio.create_task(rig.client.call("send_email", requestState="mcpfw-approval"))
    entry = await rig.entry()
    await rig.reload('tools: {allow: ["*"]}')
    await decide(rig.fw, entry)
    assert (await call).result and b"mcpfw-approval" not in upstream.last.body
    assert (await rig.fw.audit())[0]["approved_by"] == "operator"


async def test_woken_streams_go_on_one_in_each_turn_of_the_loop(rig):
    gone_on = []

    async def stream():
        await rig.fw.server.wait_for_turn()
        gone_on.append(1)

    streams = asyncio.gather(*(stream() for _ in range(20)))
    for turn in range(10):
        await asyncio.sleep(0)
        assert len(gone_on) <= turn
    await streams
