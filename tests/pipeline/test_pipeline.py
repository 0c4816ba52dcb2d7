"""The pipeline with no HTTP at all: two servers, a transport in memory, and a sink that is a list."""

import asyncio
import json
from types import SimpleNamespace

import pytest

from mcpfw.app.offline import offline_approvals
from mcpfw.catalog.model import Catalog
from mcpfw.chain.ruleset import RulesetBuilder
from mcpfw.config.files import YamlFile
from mcpfw.config.servers import ServerConfig
from mcpfw.config.settings import LimitSettings, UpstreamSettings
from mcpfw.flow.state import FlowState
from mcpfw.pipeline.admission import Admission
from mcpfw.pipeline.budget import ByteBudget
from mcpfw.pipeline.exchange import Observer
from mcpfw.pipeline.limits import Limits
from mcpfw.pipeline.pipeline import Pipeline
from mcpfw.pipeline.rates import RateLimits
from mcpfw.pipeline.recording import Recorder
from mcpfw.pipeline.relay import Relay
from mcpfw.pipeline.screening import Screening
from mcpfw.policy.load import policy_from
from mcpfw.protocol.messages import Caller
from mcpfw.protocol.refusals import Refusal
from mcpfw.protocol.requests import build_request
from mcpfw.protocol.wirejson import TRUSTED
from mcpfw.sessions import cancellations
from mcpfw.state.memory import MemoryStore
from mcpfw.upstream.server import Server
from mcpfw.util.shutdown import Shutdown
from tests.support.credentials import github_token
from tests.support.defaults import POLICY, TOOLS, tool
from tests.support.messages import LEGACY, MODERN, result, text
from tests.support.waiting import eventually

CALLER = Caller("agent")
SEARCH, EMAIL = {"name": "search"}, {"name": "send_email"}


class InMemory:
    """A transport, and its own response."""

    fetched_tokens, sign_ins, status, content_length = (), None, 200, None

    def __init__(self):
        self.result, self.headers, self.sent = text("hello"), {"Content-Type": "application/json"}, []

    async def send(self, message):
        message.before_write()
        message.on_written()
        self.sent.append(json.loads(message.body))
        self.chunks = [json.dumps(result(self.result)).encode(), b""]
        return self

    async def read(self):
        return self.chunks.pop(0)

    def close(self):
        pass

    close_soon = close


class Request:
    """An agent's request, and its own sink."""

    verb, address, traceparent, status, refusal = "POST", "nowhere", None, None, None

    def __init__(self, method, params, revision=MODERN, receipt=None, **headers):
        self.message, self.headers = build_request(method, params, revision)
        self.headers |= headers
        self.receipt, self.released = receipt, []

    async def identify(self):
        return CALLER

    def confirm(self, caller):
        return caller

    def key_expiry(self, caller):
        return None

    def forwarded_headers(self):
        return self.headers

    async def read_body(self, make_room):
        return json.dumps(self.message).encode()

    def open_reply(self, status, headers):
        return self

    def add(self, message, inspection):
        self.released.append(json.loads(message))

    def refuse(self, refused, request_id):
        self.refusal = refused.refusal


class Audit(list):
    note, is_behind = list.append, False

    async def commit(self, record):
        self.append(record)
        await asyncio.sleep(0)


class Points(Observer):
    """Notes the name of each point that the pipeline reaches."""

    def __init__(self, reached):
        self.reached = reached

    def __getattribute__(self, name):
        if callable(getattr(Observer, name, None)):
            self.reached.append(name)
        return super().__getattribute__(name)


@pytest.fixture
def rig():
    store, audit, approvals, points = MemoryStore(), Audit(), offline_approvals(), []
    policy = policy_from(YamlFile("policy.yaml", POLICY + "rate_limits: [{tools: [read_file], per_minute: 1}]"))
    recorder = Recorder(audit)
    relay = Relay(Limits(LimitSettings()), Screening(recorder, approvals.rounds), Shutdown())
    admission = Admission(TRUSTED, RateLimits(0, store), approvals.sealer)
    pipeline = Pipeline(admission, recorder, relay, ByteBudget(0), lambda is_dry_run: Points(points))

    def builder_for(name):
        return RulesetBuilder(name, store, approvals, FlowState(store, approvals.keyring))

    def server(name):
        builder = builder_for(name)
        config, ruleset = ServerConfig(name, UpstreamSettings()), builder.build(policy, Catalog({"tools": TOOLS}))
        built = Server(config, InMemory(), store, ruleset, builder.drift)
        built.watch.ready.set()
        return built

    async def run(target, *arguments, **options):
        await pipeline.run(target, request := Request(*arguments, **options))
        return request

    parts = {"pipeline": pipeline, "audit": audit, "approvals": approvals, "points": points, "builder_for": builder_for}
    return SimpleNamespace(run=run, files=server("files"), mail=server("mail"), **parts)


async def test_a_call_goes_to_its_own_server_and_both_records_name_it(rig):
    assert (await rig.run(rig.mail, "tools/call", SEARCH)).released == [result(text("hello"))]
    assert (len(rig.mail.transport.sent), rig.files.transport.sent) == (1, [])
    assert [(record.kind, record.server, record.caller) for record in rig.audit] == [
        ("request", "mail", "agent"),
        ("output", "mail", "agent"),
    ]
    assert rig.points == ["judging", "judged", "decided", "sending", "inspecting", "inspected", "finished"]


async def test_the_last_step_runs_after_a_refusal_a_block_and_a_fault(rig):
    rig.mail.transport.result, rig.files.transport.send = text(github_token()), None
    for server, params, refusal in [
        (rig.mail, {"name": "shell"}, Refusal.DENIED),
        (rig.mail, SEARCH, Refusal.REPLY_BLOCKED),
        (rig.files, SEARCH, Refusal.CANNOT_DECIDE),
    ]:
        rig.points.clear()
        request = await rig.run(server, "tools/call", params)
        assert (request.refusal, request.released) == (refusal, [])
        assert (rig.points.count("decided"), rig.points[-1]) == (1, "finished")


async def test_a_dry_run_counts_holds_records_and_sends_nothing(rig):
    for params, decision in [(EMAIL, "approval_required"), *[({"name": "read_file"}, "allow")] * 2]:
        exchange = await rig.pipeline.dry_run(rig.mail, CALLER, Request("tools/call", params))
        assert exchange.ruling.decision == decision
    assert (rig.audit, rig.mail.transport.sent, await rig.approvals.queue.listed()) == ([], [], [])


async def test_a_task_belongs_to_its_server(rig):
    rig.mail.transport.result = {"resultType": "task", "taskId": "t1"}
    await rig.run(rig.mail, "tools/call", SEARCH)
    assert (await rig.run(rig.files, "tasks/get", {"taskId": "t1"})).refusal is Refusal.INVALID_ARGUMENTS
    assert (await rig.run(rig.mail, "tasks/get", {"taskId": "t1"})).released


async def test_a_session_belongs_to_its_server(rig):
    rig.mail.transport.headers["Mcp-Session-Id"] = "s1"
    await rig.run(rig.mail, "initialize", {}, LEGACY)
    in_session = {"mcp-session-id": "s1"}
    assert (await rig.run(rig.files, "ping", {}, LEGACY, **in_session)).refusal is Refusal.UNKNOWN_SESSION
    assert (await rig.run(rig.mail, "ping", {}, LEGACY, **in_session)).released


async def test_a_tools_rate_limit_belongs_to_its_server(rig):
    runs = [await rig.run(server, "tools/call", {"name": "read_file"}) for server in (rig.mail, rig.files, rig.mail)]
    assert [request.refusal for request in runs] == [None, None, Refusal.RATE_LIMITED]


async def test_a_quarantine_belongs_to_its_server(rig):
    rig.mail.transport.result = {"tools": [tool("search", {"also": {"type": "string"}})]}
    await rig.run(rig.mail, "tools/list", {})
    runs = [await rig.run(server, "tools/call", SEARCH) for server in (rig.mail, rig.files)]
    assert [request.refusal for request in runs] == [Refusal.NOT_IN_CATALOG, None]


async def test_a_receipt_belongs_to_its_server(rig):
    judged = await rig.pipeline.dry_run(rig.mail, CALLER, Request("tools/call", EMAIL))
    issued = await rig.approvals.receipts.issue(judged.ruleset.scope.bind(judged.call), "on-call", 60)
    runs = [await rig.run(server, "tools/call", EMAIL, receipt=issued.receipt) for server in (rig.files, rig.mail)]
    assert [request.refusal for request in runs] == [Refusal.APPROVAL_REQUIRED, None]


async def paused_call(rig, turns, params=SEARCH, **options):
    """A call to a busy server, after so many turns of the event loop."""
    rig.mail.open_calls.update(range(8))
    task = asyncio.create_task(rig.run(rig.mail, "tools/call", params, **options))
    for _ in range(turns):
        await asyncio.sleep(0)
    assert not task.done()
    return task


async def test_calls_to_a_busy_server_take_each_step_together(rig):
    rig.mail.open_calls.update(range(8))
    runs = await asyncio.gather(*(rig.run(rig.mail, "tools/call", SEARCH) for _ in range(3)))
    assert [request.released for request in runs] == [[result(text("hello"))]] * 3
    steps = [["judging", "judged"], ["decided"], ["sending", "inspecting", "inspected"], ["finished"]]
    assert rig.points == [point for step in steps for point in step * 3]


async def test_a_call_to_a_quiet_server_waits_only_for_the_audit(rig):
    rig.files.open_calls.update(range(8))
    task = asyncio.create_task(rig.run(rig.mail, "tools/call", SEARCH))
    for _ in range(2):
        await asyncio.sleep(0)
    assert task.result().released


@pytest.mark.parametrize("turns", [1, 2, 3])
async def test_a_reload_between_two_steps_decides_the_call(rig, turns):
    task = await paused_call(rig, turns)
    denying = policy_from(YamlFile("policy.yaml", "tools: {deny: [search]}"))
    rig.mail.use_ruleset(rig.builder_for("mail").build(denying, rig.mail.ruleset.catalog))
    assert ((await task).refusal, rig.mail.transport.sent) == (Refusal.DENIED, [])
    assert rig.audit[-1].verdict == "deny"


@pytest.mark.parametrize(
    ("turns", "params", "verdicts"),
    [
        *((turns, {"name": "shell"}, ["deny"]) for turns in (1, 2)),
        *((turns, SEARCH, ["allow"]) for turns in (1, 2, 3)),
        (5, SEARCH, ["allow", "clean"]),
    ],
)
async def test_a_disconnection_between_two_steps_changes_no_record_and_sends_nothing(rig, turns, params, verdicts):
    task = await paused_call(rig, turns, params)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert [record.verdict for record in rig.audit] == verdicts
    assert "hung up" not in rig.audit[0].reasons
    assert len(rig.mail.transport.sent) == verdicts.count("clean")
    assert (rig.points[-1], task.cancelling(), len(rig.mail.open_calls)) == ("finished", 1, 8)


@pytest.mark.parametrize("hangs_up", [False, True])
async def test_on_a_busy_server_a_reply_gets_its_mark_and_its_record(rig, hangs_up):
    marking = policy_from(YamlFile("policy.yaml", POLICY + "flow: {untrusted: [search]}"))
    rig.mail.use_ruleset(rig.builder_for("mail").build(marking, rig.mail.ruleset.catalog))
    rig.mail.open_calls.update(range(8))
    request = Request("tools/call", SEARCH)
    task = asyncio.create_task(rig.pipeline.run(rig.mail, request))
    while "inspecting" not in rig.points and not task.done():
        await asyncio.sleep(0)
    assert not request.released
    if hangs_up:
        task.cancel()
    await asyncio.wait([task])
    marks = await rig.mail.ruleset.flow.marks(SimpleNamespace(caller=CALLER))
    assert (task.cancelled(), marks.untrusted) == (hangs_up, True)
    assert [record.verdict for record in rig.audit] == ["allow", "clean"]


@pytest.mark.parametrize("turns", [1, 2])
async def test_a_client_that_has_gone_keeps_its_receipt(rig, turns):
    judged = await rig.pipeline.dry_run(rig.mail, CALLER, Request("tools/call", EMAIL))
    issued = await rig.approvals.receipts.issue(judged.ruleset.scope.bind(judged.call), "on-call", 60)
    task = await paused_call(rig, turns, EMAIL, receipt=issued.receipt)
    task.cancel()
    await asyncio.wait([task])
    assert (await rig.run(rig.mail, "tools/call", EMAIL, receipt=issued.receipt)).released


async def test_a_stalled_store_does_not_collect_cancellations_whose_clients_have_gone(rig, monkeypatch):
    given_up = []

    async def stall(*arguments):
        try:
            await asyncio.Event().wait()
        finally:
            given_up.append(True)

    monkeypatch.setattr(rig.mail.store, "put", stall)
    monkeypatch.setattr(cancellations, "_AFTER_HANG_UP_SECONDS", 0.01)
    task = asyncio.create_task(rig.run(rig.mail, "notifications/cancelled", {"requestId": 7}, LEGACY))
    await asyncio.sleep(0)
    task.cancel()
    await eventually(lambda: given_up)
    assert task.cancelled()
