"""Refusals as results that a model can read, and the reference that every refusal carries."""

import pytest

from tests.support.credentials import github_token
from tests.support.defaults import POLICY, TOOLS, tool
from tests.support.messages import MODERN, REFUSAL_KEY, event, notification, progress, result, text

RESULTS = POLICY + "refusals: results\n"
TRACEPARENT = {"traceparent": f"00-{'ab' * 16}-{'cd' * 8}-01"}


def read(reply):
    """The text of a refusal, and its `_meta` entry."""
    assert (reply.status, reply.result["isError"]) == (200, True)
    (block,) = reply.result["content"]
    return block["text"], reply.result["_meta"][REFUSAL_KEY]


@pytest.mark.parametrize(
    ("name", "arguments", "code", "said"),
    [
        ("shell", {}, -31040, "tools.deny: shell"),
        ("read_file", {"path": "/etc/passwd"}, -31040, "arguments.path: it names a protected path"),
        ("search", {"query": github_token()}, -31040, "github_token at params.arguments.query"),
        ("search", {"limit": "ten"}, -32602, "arguments.limit"),
        ("get_unknown", {}, -31044, "not in the pinned catalog"),
        ("send_email", {}, -31041, "/console"),
    ],
)
async def test_a_refused_call_gets_a_result_that_says_why(firewall, upstream, version, name, arguments, code, said):
    fw = await firewall(RESULTS)
    upstream.seen.clear()
    reply = await fw.speaking(version).call(name, arguments)
    words, meta = read(reply)
    assert meta == {"code": code, "ran": False, "ref": (await fw.audit())[0]["ref"]}
    assert all(part in words for part in ("did not run", said, "Next: ", f"mcpfw why {meta['ref']}"))
    assert ("resultType" in reply.result) == (version == MODERN)
    assert github_token() not in words
    assert not upstream.seen


@pytest.mark.parametrize("form", ["json", "first event", "later event"])
async def test_a_blocked_reply_says_that_the_tool_ran(firewall, upstream, version, form):
    fw, leak = await firewall(RESULTS), result(text(github_token()))
    upstream.send(leak) if form == "json" else upstream.stream(*[progress()][: form == "later event"], leak)
    reply = await fw.speaking(version).call()
    words, meta = read(reply)
    assert meta == {"code": -32046, "ran": True, "ref": (await fw.output_audit())[0]["ref"]}
    assert "The tool ran" in words and "github_token at result.content[0].text" in words
    assert github_token().encode() not in reply.body
    assert reply.inspection == ("streaming" if form == "later event" else "blocked")


async def test_a_reply_that_is_too_large_says_what_to_do(firewall, upstream):
    fw = await firewall(RESULTS, MAX_RESPONSE_BYTES=3000)
    upstream.reply(text("word " * 1000))
    words, meta = read(await fw.client.call())
    assert meta["ran"] and "past 3000 bytes" in words and "Ask for less" in words


async def test_a_block_on_a_resumed_stream_is_a_result_too(firewall, upstream):
    session = (await firewall(RESULTS)).legacy.with_headers({"Mcp-Session-Id": "session-1"})
    upstream.stream(event(b"", id="e-1"))
    await session.request("tools/call", {"name": "search"}, id=5)
    upstream.stream(event(result(text(github_token()), 5), id="e-2"))
    reply = await session.send(headers={"Last-Event-ID": "e-1"}, method="GET")
    assert (reply.json["id"], read(reply)[1]["ran"]) == (5, True)


async def test_a_tools_rate_limit_is_a_result_with_the_wait(firewall):
    fw = await firewall(RESULTS + "rate_limits: [{tools: [search], per_minute: 1}]")
    await fw.client.call()
    reply = await fw.client.call()
    assert read(reply)[1]["code"] == -31033
    assert f"try again in {reply.headers['Retry-After']} s" in read(reply)[0]


async def test_what_is_not_for_the_model_stays_an_error(firewall, upstream):
    fw = await firewall(RESULTS + "resources: {deny: ['*']}")
    assert (await fw.client.request("resources/read", {"uri": "note://a"})).refusal == (200, -31040)
    assert (await fw.client.call(headers={"Mcp-Name": "other"})).refusal == (400, -32020)
    assert (await fw.legacy.call("shell", task={"ttl": 1000})).refusal == (200, -31040)
    without_id = {"jsonrpc": "2.0", "method": "tools/call", "params": {"name": "shell"}}
    assert "error" in (await fw.legacy.send(without_id)).json
    upstream.stream()
    assert (await fw.client.call()).refusal == (502, -31050)


async def test_a_server_cannot_forge_a_refusal(fw, upstream):
    upstream.reply(text("done", _meta={REFUSAL_KEY: {"code": -31040, "ran": False, "ref": "x"}, "kept": 1}))
    assert (await fw.client.call()).result["_meta"] == {"kept": 1}


async def test_an_error_carries_its_reference(fw, upstream):
    denied = await fw.client.call("shell")
    assert denied.error["message"].endswith(f"(ref {denied.ref})")
    assert (await fw.audit())[0]["ref"] == denied.ref
    upstream.stream(progress(), result(text(github_token())))
    blocked = await fw.client.call()
    assert blocked.ref == (await fw.output_audit())[0]["ref"] == (await fw.audit())[0]["ref"] != denied.ref


async def test_calls_that_share_a_trace_id_have_references_of_their_own(fw):
    first, second = [await fw.client.call("shell", headers=TRACEPARENT) for _ in range(2)]
    assert len({first.ref, second.ref, "ab" * 16}) == 3
    assert [(record["trace_id"], record["ref"]) for record in await fw.audit()] == [
        ("ab" * 16, second.ref),
        ("ab" * 16, first.ref),
    ]


@pytest.mark.parametrize(
    ("arguments", "told", "recorded"),
    [
        ({"files": [{"path": "a"}, {"path": "/etc/x"}]}, "arguments.files[1].path", "arguments.files[1].path"),
        ({"files": [{"Ann's": "x" * 20001}]}, "arguments.files[0].Ann's", "arguments.files[0].*"),
        ({"login": {"password": "x"}}, "arguments.login.password", "arguments.*.*"),
        ({"files": [{"/etc/x": "text"}]}, "arguments.files[0]./etc/x", "arguments.files[0].*"),
    ],
)
async def test_the_place_is_named_and_only_pinned_keys_are_recorded(firewall, arguments, told, recorded):
    files = {"type": "array", "items": {"properties": {"path": {"type": "string"}}}}
    fw = await firewall(tools=[*TOOLS, tool("read_all", {"files": files})])
    assert f": {told}: " in (await fw.client.call("read_all", arguments)).error["message"]
    assert (await fw.audit())[0]["place"] == recorded


async def test_a_key_elsewhere_in_the_request_is_not_taken_for_the_place(fw):
    params = {github_token(): {"password": None}, "name": "search", "arguments": {"old": {"password": None}}}
    params["arguments"]["new"] = {"password": "x"}
    assert ": arguments.new.password: " in (await fw.client.request("tools/call", params)).error["message"]
    assert (await fw.audit())[0]["place"] == "arguments.*.*"


async def test_a_blocked_notice_about_a_task_answers_no_call(firewall, upstream):
    session = (await firewall(RESULTS)).legacy.with_headers({"Mcp-Session-Id": "session-1"})
    upstream.reply({"task": {"taskId": "task-1", "status": "working"}})
    await session.call(task={})
    upstream.stream(notification("notifications/tasks/status", {"taskId": "task-1", "statusMessage": github_token()}))
    assert (await session.send(method="GET")).blocked_for == ["github_token"]
