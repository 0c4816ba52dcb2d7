"""A large message gets the verdict of a small one, holds no small call up, and counts against one budget."""

import asyncio
import threading

import pytest
from aiohttp import web

from mcpfw.pipeline.budget import ByteBudget
from mcpfw.scanning.secrets import SecretScanner
from mcpfw.util import log
from tests.support.credentials import noise
from tests.support.defaults import POLICY, TOOLS
from tests.support.messages import INJECTION, INSPECTION_KEY, encode, event, result, text
from tests.support.waiting import PATIENCE_SECONDS, eventually
from tests.test_reload import reload

MIB = 2**20
LIMITS = {"MAX_BODY_BYTES": MIB, "MAX_RESPONSE_BYTES": MIB, "MAX_STREAM_BYTES": 4 * MIB, "MAX_JSON_NODES": 100_000}
LONG_STRINGS = f"argument_constraints: {{max_string_length: {MIB}}}\n"
PROSE = 'A "quoted" line, with [brackets] \\ and é.\n' * 8000
TOKEN = "ghp_" + noise(36)
each_framing = pytest.mark.parametrize("is_stream", [False, True], ids=["body", "event"])


def answering(upstream, body, is_stream=False):
    """`read_file` gets `body`, and any other tool a short reply."""

    async def handler(seen):
        if seen.json["params"]["name"] != "read_file":
            return web.json_response(result(text("short")))
        kind = "text/event-stream" if is_stream else "application/json"
        return web.Response(body=event(body) if is_stream else encode(body), content_type=kind)

    upstream.handler = handler


@pytest.fixture
def gate(monkeypatch):
    """The scan of each large message waits until `gate.set()`. `gate.reached` counts them."""
    scan, gate = SecretScanner.scan, threading.Event()
    gate.reached = []

    def waiting(self, document):
        if document.is_large:
            assert threading.current_thread() is not threading.main_thread()
            gate.reached.append(document)
            gate.wait(PATIENCE_SECONDS)
        return scan(self, document)

    monkeypatch.setattr(SecretScanner, "scan", waiting)
    yield gate
    gate.set()


@pytest.fixture
def budgets(monkeypatch):
    made, init = [], ByteBudget.__init__
    monkeypatch.setattr(ByteBudget, "__init__", lambda self, limit: made.append(self) or init(self, limit))
    return made


@each_framing
async def test_each_verdict_is_that_of_a_small_message(firewall, upstream, is_stream):
    fw = await firewall(POLICY + "output: {secrets: redact}\n", **LIMITS)

    async def reply_to(value):
        answering(upstream, result(value), is_stream)
        return await fw.client.call("read_file")

    clean = await reply_to(text(PROSE))
    assert encode(result(text(PROSE))) in clean.body
    assert clean.inspection == "clean"
    redacted = await reply_to(text(f"{PROSE}{TOKEN} {PROSE}"))
    assert redacted.result["content"][0]["text"] == f"{PROSE}[REDACTED:github_token] {PROSE}"
    rows = [{"note": "packed"}] * 20_000 + [{"note": INJECTION}]
    flagged = await reply_to(text("rows", structuredContent={"rows": rows}))
    assert flagged.result["_meta"][INSPECTION_KEY]["signals"] == ["prompt_injection_signal"]
    assert flagged.result["structuredContent"] == {"rows": rows}
    assert (await reply_to({"content": [[]] * 100_000})).blocked_for == ["inspection_limit_exceeded"]


@each_framing
async def test_a_small_call_passes_while_a_large_reply_is_scanned(firewall, upstream, gate, is_stream):
    fw = await firewall(**LIMITS)
    answering(upstream, result(text(PROSE)), is_stream)
    large = asyncio.create_task(fw.client.call("read_file"))
    await eventually(lambda: gate.reached)
    assert (await fw.client.call()).result == text("short")
    assert not large.done()
    gate.set()
    assert (await large).result == text(PROSE)


async def test_a_small_call_passes_while_a_large_request_is_scanned(firewall, upstream, gate):
    fw = await firewall(POLICY + LONG_STRINGS, **LIMITS)
    large = asyncio.create_task(fw.client.call("search", {"query": f"{PROSE}{TOKEN}"}))
    await eventually(lambda: gate.reached)
    assert (await fw.client.call()).status == 200
    gate.set()
    assert (await large).error["code"] == -31040
    assert len(upstream.seen) == 1


@each_framing
async def test_past_the_budget_reading_waits_and_small_calls_pass(
    firewall, upstream, gate, budgets, is_stream, monkeypatch
):
    fw, modes = await firewall(MAX_HELD_BYTES=1, **LIMITS), []
    monkeypatch.setattr(log, "fault_listeners", [modes.append])
    answering(upstream, result(text(PROSE)), is_stream)
    calls = [asyncio.create_task(fw.client.call("read_file")) for _ in range(4)]
    await eventually(lambda: modes.count("reading_waits") == 3 and gate.reached)
    assert (await fw.client.call()).result == text("short")
    assert len(gate.reached) == 1

    calls.pop().cancel()
    gate.set()
    assert [reply.result for reply in await asyncio.gather(*calls)] == [text(PROSE)] * 3
    await eventually(lambda: not any(budget.used for budget in budgets))


async def test_a_large_call_is_not_sent_under_rules_that_changed_while_it_was_scanned(firewall, upstream, gate):
    fw = await firewall(POLICY + LONG_STRINGS, **LIMITS)
    large = asyncio.create_task(fw.client.call("search", {"query": PROSE}))
    await eventually(lambda: gate.reached)
    assert await reload(fw, upstream, 'version: "1"\ntools: {deny: [search]}\n', **LIMITS)
    gate.set()
    assert (await large).error["code"] == -31040
    assert upstream.seen == []


async def test_a_request_that_finds_no_room_in_time_is_refused_and_not_sent(firewall, upstream, gate):
    fw = await firewall(POLICY + LONG_STRINGS, MAX_HELD_BYTES=1, READ_TIMEOUT_SECONDS=1, **LIMITS)
    first = asyncio.create_task(fw.client.call("search", {"query": PROSE}))
    await eventually(lambda: gate.reached)
    refused = await fw.client.call("search", {"query": PROSE})
    assert refused.refusal == (503, -31053)
    assert "MAX_HELD_BYTES" in refused.error["message"]
    gate.set()
    await first
    assert len(upstream.seen) == 1


async def test_a_large_list_quarantines_a_changed_tool_and_hides_it(firewall, upstream):
    fw = await firewall(**LIMITS)
    changed = TOOLS[0] | {"inputSchema": {"type": "object", "properties": {"a": {"description": PROSE}}}}
    upstream.reply({"tools": [changed, TOOLS[1]]})
    assert (await fw.client.request("tools/list")).result["tools"] == [TOOLS[1]]
    assert (await fw.client.call("search")).error["code"] == -31044


async def test_a_large_call_waits_for_approval_once(firewall, upstream):
    fw = await firewall(POLICY + LONG_STRINGS, **LIMITS)
    first, again = [await fw.client.call("send_email", {"to": "a", "body": PROSE}) for _ in range(2)]
    assert first.error["data"]["approval_id"] == again.error["data"]["approval_id"]
    assert upstream.seen == []
