"""The table of refusals: each case has its status and code, and the upstream sees none of them."""

import asyncio
import socket

import pytest

from tests.support.defaults import POLICY, TOOLS, tool
from tests.support.messages import CAPABILITIES_KEY, LEGACY, MODERN, VERSION_KEY, encode, notification, tool_call

CALL = encode(tool_call(version=LEGACY))


@pytest.mark.parametrize(
    ("body", "code"),
    [
        (b"", -32700),
        (b"hello", -32700),
        (CALL[:-1], -32700),
        (CALL.replace(b"search", b"\xff"), -32700),
        (CALL.replace(b"{}", b'{"limit": NaN}'), -32700),
        (b"42", -32600),
        (b"{}", -32600),
        (b"[%s]" % CALL, -32600),
        (CALL.replace(b'"2.0"', b'"1.0"'), -32600),
        (CALL.replace(b'"id": 1', b'"id": {}'), -32600),
        (CALL.replace(b'"id": 1', b'"id": true'), -32600),
        (CALL.replace(b'"tools/call"', b"7"), -32600),
        (CALL.replace(b'"name"', b'"name": "shell", "name"'), -32600),
        (CALL.replace(b'"name"', rb'"n\u0061me": "shell", "name"'), -32600),
        (CALL.replace(b'"name"', b'"Name": "shell", "name"'), -32600),
        (CALL.replace(b'"method"', b'"METHOD": "ping", "method"'), -32600),
        (CALL.replace(b"{}", b'{"Query": 7}'), -32600),
        (CALL.replace(b"{}", b'{"a":' * 40 + b"1" + b"}" * 40), -32600),
    ],
)
async def test_a_malformed_body(fw, upstream, body, code):
    assert (await fw.legacy.send(body=body)).refusal == (400, code)
    assert upstream.seen == []


@pytest.mark.parametrize(
    ("name", "arguments", "code"),
    [
        ("shell", {"command": "ls"}, -31040),
        ("read_file", {"path": "/etc/shadow"}, -31040),
        ("read_file", {"path": "../../etc/shadow"}, -31040),
        ("search", {"options": [{"Password": "x"}]}, -31040),
        ("search", {"query": "x" * 30_000}, -31040),
        ("send_email", {"to": "a@example.com"}, -31041),
        ("get_unpinned", {}, -31044),
        ("search", {"query": 7}, -32602),
    ],
    ids=["denied", "path", "relative path", "secret key", "long string", "approval", "unpinned", "schema"],
)
async def test_a_well_formed_call_is_refused_with_200(client, upstream, name, arguments, code):
    reply = await client.call(name, arguments, id="call-7")
    assert (reply.refusal, reply.json["id"]) == ((200, code), "call-7")
    assert upstream.seen == []


async def test_a_pinned_tool_that_the_policy_does_not_name_is_denied(firewall):
    fw = await firewall(tools=[tool("translate")])
    assert (await fw.client.call("translate")).refusal == (200, -31040)


async def test_the_built_in_policy_knows_how_servers_spell_names(firewall, upstream):
    codes = {"git_create_branch": -31041, "API-delete-a-block": -31041, "sendEmail": -31041, "run_command": -31040}
    fw = await firewall(None, [tool(name) for name in [*codes, "get_time"]])
    assert {name: (await fw.client.call(name)).error["code"] for name in codes} == codes
    assert upstream.seen == []
    assert "content" in (await fw.client.call("get_time")).result


async def test_path_rules_cover_resources(client, upstream):
    assert (await client.request("resources/read", {"uri": "file:///etc/shadow"})).refusal == (200, -31040)
    assert (await client.request("resources/read", {"uri": "file:///notes.txt"})).status == 200
    assert [seen.json["params"]["uri"] for seen in upstream.seen] == ["file:///notes.txt"]


async def test_an_unknown_method(client, upstream):
    assert (await client.request("made/up")).refusal == (404 if client.version == MODERN else 200, -32601)
    assert upstream.seen == []


async def test_a_known_method_that_the_policy_leaves_out(firewall, upstream):
    fw = await firewall(POLICY + "allowed_methods: [tools/list]\n")
    assert (await fw.client.call()).refusal == (200, -31040)
    assert (await fw.legacy.send(notification("notifications/roots/list_changed"))).refusal == (400, -31040)
    assert upstream.seen == []


@pytest.mark.parametrize("name", ["shell", "search"])
async def test_a_call_without_an_id_is_not_relayed(fw, upstream, name):
    reply = await fw.legacy.send(notification("tools/call", {"name": name, "arguments": {}}))
    assert (reply.status, upstream.seen) == (400, [])


async def test_an_unsupported_revision(firewall, upstream):
    fw = await firewall(POLICY + f'protocol_version: "{MODERN}"\n', TOOLS)
    future = tool_call(_meta={VERSION_KEY: "2099-01-01"})
    for reply in (await fw.legacy.call(), await fw.client.send(future, {"MCP-Protocol-Version": "2099-01-01"})):
        assert reply.refusal == (400, -32022)
        assert reply.error["data"]["supported"] == [MODERN]
    assert upstream.seen == []


@pytest.mark.parametrize("key", [VERSION_KEY, CAPABILITIES_KEY])
async def test_required_meta_is_missing(fw, upstream, key):
    call = tool_call()
    del call["params"]["_meta"][key]
    assert (await fw.client.send(call)).refusal == (400, -32602)
    assert upstream.seen == []


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://other.example"},
        {"Origin": "null"},
        {"Origin": "http://localhost.other.example"},
        {"Host": "other.example"},
        {"Host": "127.0.0.1.other.example"},
        {"Host": "[::1]@"},
        {"Origin": "http://[::1]@"},
    ],
    ids=str,
)
async def test_a_foreign_origin_or_host(fw, upstream, headers):
    assert (await fw.client.call(headers=headers)).refusal[0] == 403
    assert (await fw.legacy.send(headers=headers, method="GET")).status == 403
    assert upstream.seen == []


async def test_listed_origins_and_hosts_pass(firewall):
    fw = await firewall(ALLOWED_HOSTS="a.example, b.example", ALLOWED_ORIGINS="https://app.example")
    assert (await fw.client.call(headers={"Host": "b.example", "Origin": "https://app.example"})).status == 200
    assert (await fw.client.call(headers={"Host": "b.example", "Origin": "http://app.example"})).status == 403


@pytest.mark.parametrize("chunked", [False, True])
async def test_the_body_limit_is_exact(firewall, upstream, chunked):
    async def in_chunks(body):
        yield body

    fw = await firewall(MAX_BODY_BYTES=1024)
    wrap = in_chunks if chunked else bytes
    assert (await fw.legacy.send(body=wrap(CALL.ljust(1024)))).status == 200
    assert (await fw.legacy.send(body=wrap(CALL.ljust(1025)))).refusal[0] == 413
    assert len(upstream.seen) == 1


async def test_the_rate_limit(firewall, upstream):
    fw = await firewall(MAX_REQUESTS_PER_MINUTE=2)
    replies = [await fw.client.call() for _ in range(3)]
    assert [reply.status for reply in replies] == [200, 200, 429]
    assert int(replies[-1].headers["Retry-After"]) > 0
    assert len(upstream.seen) == 2


async def test_an_unreachable_upstream(firewall):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))  # Bound, so that nobody else has the port, but not listening.
        fw = await firewall(UPSTREAM_MCP_URL=f"http://127.0.0.1:{deaf.getsockname()[1]}/mcp")
        reply = await fw.client.call()
    assert (reply.refusal, reply.json["id"]) == ((502, -31050), 1)


async def test_an_upstream_that_never_answers(firewall, upstream):
    fw = await firewall(UPSTREAM_IDLE_TIMEOUT_SECONDS=0.2)
    upstream.handler = lambda seen: asyncio.Event().wait()
    assert (await fw.client.call()).refusal == (504, -31051)


async def test_a_later_revision_is_offered_only_those_without_a_handshake(fw):
    reply = await fw.client.send(tool_call(_meta={VERSION_KEY: "2099-01-01"}), {"MCP-Protocol-Version": "2099-01-01"})
    assert reply.error["data"] == {"supported": [MODERN], "requested": "2099-01-01"}
