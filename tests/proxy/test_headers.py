"""Which headers cross, and that the mirrored ones agree with the body."""

import pytest

from tests.support.client import base64_header
from tests.support.credentials import github_token, noise
from tests.support.messages import LEGACY, MODERN, progress, result, tool_call

TRACE = f"00-{'1a' * 16}-{'2b' * 8}-01"
PRIVATE = ["Authorization", "Proxy-Authorization", "Cookie", "X-Operator-Token", "X-Forwarded-For", "X-Made-Up"]


@pytest.mark.parametrize("own_token", [None, noise(30)], ids=["no credential", "own credential"])
async def test_the_callers_headers_stay_behind(firewall, upstream, version, own_token):
    fw = await firewall(UPSTREAM_BEARER_TOKEN=own_token)
    client = fw.speaking(version)
    call = client.tool_call("send_email")
    await client.send(call, dict.fromkeys(PRIVATE, "from-the-caller") | await fw.approve(call))
    assert "from-the-caller" not in str(upstream.last.headers)
    assert "X-Human-Approval" not in upstream.last.headers
    assert upstream.last.headers.get("Authorization") == (own_token and f"Bearer {own_token}")


async def test_the_protocols_headers_go_up(fw, upstream):
    await fw.client.call("get_report", {"region": "eu"}, headers={"Mcp-Param-Region": "eu", "Mcp-Param-Other": "x"})
    expected = {"MCP-Protocol-Version": MODERN, "Mcp-Method": "tools/call", "Mcp-Name": "get_report"}
    expected |= {"Mcp-Param-Region": "eu", "Mcp-Param-Other": "x", "Content-Type": "application/json"}
    assert {name: upstream.last.headers.get(name) for name in expected} == expected
    assert "text/event-stream" in upstream.last.headers["Accept"]


async def test_the_callers_trace_headers_do_not_go_up(client, upstream):
    await client.call(headers={"traceparent": TRACE, "tracestate": "a=from-the-caller", "baggage": "b=from-the-caller"})
    assert upstream.last.headers.get("traceparent") != TRACE
    assert "from-the-caller" not in str(upstream.last.headers)


@pytest.mark.parametrize("as_stream", [False, True])
async def test_the_upstreams_headers_stay_behind(client, upstream, as_stream):
    names = ["Set-Cookie", "Location", "Access-Control-Allow-Origin", "X-Made-Up", "Mcp-Firewall-Made-Up"]
    names += ["Mcp-Firewall-Untrusted-Content", "Mcp-Firewall-Output-Inspection", "Mcp-Firewall-Output-Signals"]
    headers = dict.fromkeys(names, "from=the-upstream")
    upstream.stream(progress(), result({}), headers=headers) if as_stream else upstream.send(
        result({}), headers=headers
    )
    reply = await client.call()
    assert reply.result == {}
    assert "the-upstream" not in str(reply.headers)


async def test_the_upstreams_cookies_are_not_kept(firewall, upstream):
    # By name, because aiohttp's cookie jar ignores IP addresses anyway.
    fw = await firewall(UPSTREAM_MCP_URL=upstream.url.replace("127.0.0.1", "localhost"))
    upstream.send(result({}), headers={"Set-Cookie": "user=first"})
    await fw.client.call()
    await fw.client.call()
    assert "Cookie" not in upstream.last.headers


async def test_a_secret_does_not_come_down_in_the_content_type(fw, upstream):
    upstream.send(result({}), content_type=f"application/json; note={github_token()}")
    assert github_token() not in str((await fw.client.call()).headers)


@pytest.mark.parametrize(
    "headers",
    [
        {"MCP-Protocol-Version": None},
        {"MCP-Protocol-Version": LEGACY},
        {"MCP-Protocol-Version": [MODERN, MODERN]},
        {"Mcp-Method": None},
        {"Mcp-Method": "tools/list"},
        {"Mcp-Method": "Tools/Call"},
        {"Mcp-Method": ["tools/call", "tools/call"]},
        {"Mcp-Name": None},
        {"Mcp-Name": "read_file"},
        {"Mcp-Name": ["search", "shell"]},
        {"Mcp-Name": base64_header("shell")},
        {"Mcp-Name": "=?base64?!!!?="},
    ],
    ids=str,
)
async def test_2026_headers_must_be_there_once_and_agree(fw, upstream, headers):
    assert (await fw.client.call(headers=headers)).refusal == (400, -32020)
    assert upstream.seen == []


@pytest.mark.parametrize(
    ("method", "params"), [("prompts/get", {"name": "résumé"}), ("resources/read", {"uri": "note://世界"})]
)
async def test_prompts_and_resources_are_named_in_base64(fw, method, params):
    assert "result" in (await fw.client.request(method, params)).json
    for name in (None, "other"):
        assert (await fw.client.request(method, params, headers={"Mcp-Name": name})).refusal == (400, -32020)


@pytest.mark.parametrize(
    "headers", [{"Mcp-Method": "ping"}, {"Mcp-Name": "search"}, {"Mcp-Param-Region": "us"}], ids=str
)
async def test_2025_headers_are_optional_but_must_agree(fw, headers):
    assert "result" in (await fw.legacy.call("get_report", {"region": "eu"})).json
    assert (await fw.legacy.call("get_report", {"region": "eu"}, headers=headers)).refusal == (400, -32020)


@pytest.mark.parametrize(
    ("arguments", "mirrored", "agrees"),
    [
        ({"region": "eu", "year": 2026, "draft": True}, {"Region": "eu", "Year": "2026", "Draft": "true"}, True),
        ({"region": " 世界\n"}, {"Region": base64_header(" 世界\n")}, True),
        ({"region": "eu"}, {"region": "eu"}, True),
        ({"year": 42}, {"Year": "42.0"}, True),
        ({}, {}, True),
        ({"region": "eu"}, {}, False),
        ({"region": "eu"}, {"Region": "EU"}, False),
        ({"region": "eu"}, {"Region": ["eu", "us"]}, False),
        ({"region": "eu"}, {"Region": base64_header("us")}, False),
        ({"region": base64_header("eu")}, {"Region": base64_header("eu")}, False),
        ({"year": 42}, {"Year": "43"}, False),
        ({"draft": True}, {"Draft": "1"}, False),
        ({}, {"Region": "eu"}, False),
    ],
    ids=ascii,
)
async def test_mirrored_parameters(fw, upstream, arguments, mirrored, agrees):
    headers = {f"Mcp-Param-{name}": value for name, value in mirrored.items()}
    reply = await fw.client.send(tool_call("get_report", arguments), headers)
    assert len(upstream.seen) == agrees, reply
    assert agrees or reply.refusal == (400, -32020)
