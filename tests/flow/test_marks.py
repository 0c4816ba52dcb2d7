"""What marks a caller, and how long the mark lasts."""

import asyncio
import json
import time

import pytest

from mcpfw.plugin import Flag, RequestFilter
from tests.approvals.people import on_both_stores, waiting
from tests.flow.office import OUTSIDER, PAGE, TOOLS, UNKNOWN, Agent, marked, marks, policy
from tests.support.callers import add_key
from tests.support.credentials import github_token
from tests.support.defaults import ALLOW_ALL
from tests.support.firewall import AUDIT_TOKEN, ISSUER_TOKEN
from tests.support.fleet import at, http
from tests.support.messages import INJECTION, error, event, notification, progress, request, result, text
from tests.support.plugins import install
from tests.support.redis import redis_server
from tests.support.upstream import FOREVER

TASK = {"taskId": "task-1", "status": "working", "createdAt": "2026-01-01T00:00:00Z", "ttl": 60000}
BOTH = ["untrusted", "private"]


@on_both_stores
async def test_a_mark_names_the_first_call_that_earned_it(agent):
    await agent.gets("noon", "get_time")
    assert await marked(agent.fw) == []
    await agent.reads_both()
    await agent.gets(INJECTION, "get_time")
    [entry] = await marked(agent.fw)
    assert (entry["caller"], entry["untrusted"], entry["private"]) == ("anonymous", True, True)
    assert {mark: source["tool_name"] for mark, source in entry["marked_by"].items()} == {
        "untrusted": "fetch",
        "private": "read_file",
    }
    assert entry["marked_by"]["untrusted"]["later"] == ["get_time"]
    await agent.stopped_for("send_email", **OUTSIDER)
    assert "(later also with get_time), and private data with read_file" in (await waiting(agent.fw))[0]["explanation"]


@pytest.mark.parametrize(
    "message", [progress("hello"), request("elicitation/create", {"message": "hello"}, id=7)], ids=["note", "request"]
)
async def test_the_mark_is_there_when_the_first_message_arrives(agent, upstream, message):
    upstream.stream(message, FOREVER)
    client = agent.fw.legacy
    async with client.open(client.tool_call("fetch", {"url": PAGE})) as reply:
        await reply.read_until(b"hello")
        assert await marks(agent.fw) == ["untrusted"]


@pytest.mark.parametrize("body", [error("hello"), result(text("hello", isError=True))], ids=["error", "tool error"])
async def test_an_error_marks(agent, upstream, body):
    upstream.send(body)
    assert b"hello" in (await agent.client.call("fetch", {"url": PAGE})).body
    assert await marks(agent.fw) == ["untrusted"]


async def test_a_flagged_reply_marks_whatever_its_tool(agent):
    await agent.gets(INJECTION, "get_time")
    assert (await marked(agent.fw))[0]["marked_by"]["untrusted"]["flagged"]
    assert await agent.stopped_for("send_email", **OUTSIDER) == UNKNOWN


async def test_a_blocked_reply_marks_nobody(agent, upstream):
    upstream.reply(text(github_token()))
    assert (await agent.client.call("fetch", {"url": PAGE})).blocked_for
    assert await marks(agent.fw) == []


@pytest.mark.parametrize(
    ("method", "params", "expected"),
    [
        ("resources/read", {"uri": "note://a"}, BOTH),
        ("prompts/get", {"name": "summary"}, BOTH),
        ("tools/list", {}, []),
        ("resources/list", {}, []),
    ],
)
async def test_content_of_no_tool_earns_the_marks_of_all_its_servers_tools(agent, version, method, params, expected):
    assert "result" in (await agent.fw.speaking(version).request(method, params)).json
    assert await marks(agent.fw) == expected


async def test_a_log_line_on_the_listening_stream_marks(agent, upstream):
    upstream.stream(notification("notifications/tools/list_changed"))
    assert (await agent.fw.legacy.send(method="GET")).messages
    assert await marks(agent.fw) == []
    upstream.stream(notification("notifications/message", {"level": "info", "data": "hello"}))
    assert (await agent.fw.legacy.send(method="GET")).messages
    assert await marks(agent.fw) == BOTH


async def test_a_tasks_result_marks_as_its_tool_does(agent, upstream):
    client = agent.fw.legacy
    upstream.reply({"task": TASK})
    assert (await client.call("read_file", task={})).result
    await clear(agent.fw)
    upstream.reply(text("hello"))
    assert (await client.request("tasks/result", {"taskId": "task-1"})).result
    assert await marks(agent.fw) == ["private"]


async def test_a_resumed_result_marks_as_its_tool_does(agent, upstream):
    session = agent.fw.legacy.with_headers({"Mcp-Session-Id": "session-1"})
    upstream.stream(event(b"", id="e-1"))
    await session.call("read_file")
    await clear(agent.fw)
    upstream.stream(event(result(text("hello")), id="e-2"))
    assert (await session.send(headers={"Last-Event-ID": "e-1"}, method="GET")).result
    assert await marks(agent.fw) == ["private"]


async def test_a_mark_is_its_callers_alone(start, upstream, tmp_path):
    keys = [add_key(tmp_path / "callers.yaml", name) for name in ("ana", "bo")]
    fw = (await start(CALLERS_PATH=tmp_path / "callers.yaml")).fw
    ana, bo = (Agent(fw, upstream, fw.client.with_headers(key)) for key in keys)
    await ana.reads_page()
    assert [await each.stopped_for("send_email", **OUTSIDER) for each in (ana, bo)] == [UNKNOWN, None]


async def test_a_mark_holds_across_servers_and_a_glob_can_name_one(fleet, upstream):
    upstream.tools = TOOLS
    fw = await fleet({name: http(upstream) for name in ("web", "wiki")}, policy(untrusted=["web/fetch"]))
    web, wiki = (Agent(fw, upstream, at(fw, name)) for name in ("web", "wiki"))
    await wiki.reads_page()
    assert await wiki.stopped_for("send_email", **OUTSIDER) is None
    await web.reads_page()
    assert await wiki.stopped_for("send_email", **OUTSIDER) == UNKNOWN


@on_both_stores
async def test_a_mark_holds_for_another_daemon_even_with_a_new_key_and_policy(agent, start):
    await agent.reads_page()
    other = await start(policy(max_followed_links=1), folder=agent.fw.folder, APPROVAL_SIGNING_KEY="k3" * 32)
    assert await other.stopped_for("send_email", **OUTSIDER) == UNKNOWN


async def test_marks_end_after_silence_and_any_call_is_no_silence(start, monkeypatch):
    agent, now, ahead = await start(policy(forget_after_minutes=60)), time.time, [0]
    monkeypatch.setattr(time, "time", lambda: now() + ahead[0] * 60)
    await agent.reads_page()
    for ahead[0] in (50, 100, 150):
        await agent.gets("noon", "get_time")
    assert await marks(agent.fw) == ["untrusted"]
    ahead[0] = 215
    assert await agent.stopped_for("send_email", **OUTSIDER) is None


async def test_assume_untrusted_guards_the_first_call(start):
    agent = await start(policy(assume_untrusted=True))
    assert await agent.stopped_for("send_email", **OUTSIDER) == UNKNOWN
    assert await agent.stopped_for("send_email", to="ana@example.com") is None


async def clear(fw, token=ISSUER_TOKEN):
    return await fw.operator("/v1/flow/clear", token, {"caller": "anonymous", "approver": "ana"})


@on_both_stores
async def test_only_an_approver_clears_marks_and_it_is_recorded(agent):
    await agent.reads_both()
    await agent.gets(json.dumps({"email": OUTSIDER["to"]}), "search_contacts")
    assert [(await clear(agent.fw, token)).status for token in (None, AUDIT_TOKEN)] == [403, 403]
    assert (await clear(agent.fw)).json["cleared"] == BOTH
    assert await marked(agent.fw) == []
    [record] = await agent.fw.operator_audit()
    assert (record["action"], record["actor"], record["caller"]) == ("clear", "ana", "anonymous")
    await agent.reads_page()
    assert await agent.stopped_for("send_email", **OUTSIDER) == UNKNOWN


@on_both_stores
async def test_parallel_replies_lose_no_mark(agent, start):
    other = await start(folder=agent.fw.folder)
    calls = [(agent, "fetch"), (other, "read_file")] * 8
    await asyncio.gather(*(each.client.call(name, {"url": "https://docs.example.com/a"}) for each, name in calls))
    assert await marks(agent.fw) == BOTH


async def test_with_the_store_down_nothing_is_released_unmarked_or_sent_unchecked(start, upstream):
    async with redis_server() as redis:
        agent = await start(STATE_URL=redis.url, MAX_REQUESTS_PER_MINUTE=0)
        redis.kill()
        upstream.reply(text("hello"))
        reply = await agent.client.call("read_file")
        assert (len(upstream.seen), b"hello" in reply.body, bool(reply.blocked_for)) == (1, False, True)
        assert (await agent.client.call("send_email", {"to": "ana@example.com"})).error
        assert len(upstream.seen) == 1
        await agent.gets("noon", "get_time")


async def test_the_store_holds_no_link_or_address(start):
    async with redis_server() as redis:
        agent = await start(STATE_URL=redis.url)
        await agent.reads_both("See https://other.example.org/next")
        await agent.gets(json.dumps({"email": "bo@partner.example"}), "search_contacts")
        keys = await redis.command("KEYS", "*flow:1:[vl]*")
        stored = b"".join([*keys, *[await redis.command("DUMP", key) for key in keys]])
    assert len(keys) == 2 and b"example" not in stored


async def test_with_no_flow_section_nothing_is_run_or_stored(start):
    async with redis_server() as redis:
        agent = await start(ALLOW_ALL, STATE_URL=redis.url)
        await agent.reads_both(INJECTION)
        assert await agent.stopped_for("send_email", **OUTSIDER) is None
        assert await redis.command("KEYS", "*flow*") == []
    assert not agent.fw.server.ruleset.replies.release_hooks


class OwnFlow(RequestFilter):
    signals = frozenset({"own_flow"})

    def on_request(self, call):
        return Flag(["own_flow"])


@pytest.mark.parametrize("has_section", [False, True])
async def test_a_plugin_that_is_named_flow_still_runs(start, monkeypatch, tmp_path, has_section):
    install(monkeypatch, tmp_path, {"flow": OwnFlow})
    document = json.loads(policy({"filters": [{"name": "flow"}]}))
    agent = await start(json.dumps({key: value for key, value in document.items() if has_section or key != "flow"}))
    await agent.reads_page()
    assert await agent.stopped_for("send_email", **OUTSIDER) == (UNKNOWN if has_section else None)
    assert "own_flow" in (await agent.fw.audit())[0]["signals"]
