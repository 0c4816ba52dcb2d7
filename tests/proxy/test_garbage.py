"""Whatever comes in gets an orderly answer: never a 500, and never the error for a fault in the firewall."""

import asyncio
import random
from urllib.parse import urlsplit

import pytest

from tests.support.firewall import ISSUER_TOKEN, described
from tests.support.messages import INJECTION, encode, error, notification, progress, request, result, text, tool_call

ODD_VALUES = [None, True, -1, 1.5, 2**70, "", "\ud83d", "\x00\r\n", "x" * 3000, [], [{}], {}, {"": []}]


def mutants(value):
    """Copies of `value` in which one part, at any depth, is missing or is an odd value."""
    yield from ODD_VALUES
    if isinstance(value, dict):
        for key, member in value.items():
            yield {other: kept for other, kept in value.items() if other != key}
            yield from ({**value, key: mutant} for mutant in mutants(member))


def assert_orderly(reply, sent):
    assert reply.status in (200, 202, 400, 403, 404, 413, 502), (sent, reply)
    assert b"-31052" not in reply.body, (sent, reply)
    assert reply.status == 202 or all(message["jsonrpc"] == "2.0" for message in reply.messages), (sent, reply)


@pytest.fixture
async def fw(firewall):
    return await firewall(MAX_REQUESTS_PER_MINUTE=0)


@pytest.mark.parametrize(
    ("method", "params"),
    [
        ("tools/call", {"name": "send_email", "arguments": {"to": "a", "path": "b"}, "requestState": "c"}),
        ("tools/call", {"name": "get_report", "arguments": {"year": 1}, "task": {}}),
        ("resources/read", {"uri": "note://1"}),
        ("initialize", {"protocolVersion": "2025-11-25"}),
        ("tasks/get", {"taskId": "task-1"}),
    ],
)
async def test_requests_of_the_wrong_shape(client, upstream, method, params):
    upstream.send(status=202)
    message = request(method, params, version=client.version)
    for mutant in mutants(message):
        assert_orderly(await client.send(message, {"Mcp-Param-Year": "1"}, body=encode(mutant)), mutant)


@pytest.mark.parametrize("message", [notification("notifications/cancelled", {"requestId": 1}), result({}), error("")])
async def test_notifications_and_client_replies_of_the_wrong_shape(fw, upstream, message):
    upstream.send(status=202)
    for mutant in mutants(message):
        assert_orderly(await fw.legacy.send(headers={"Mcp-Session-Id": "1"}, body=encode(mutant)), mutant)


async def test_damaged_bytes(client, upstream):
    upstream.send(status=202)
    message, chance = client.tool_call("search", {"query": "cats"}), random.Random(0)
    bodies = [b"[" * 60_000, b'{"a":' * 10_000, b"9" * 60_000, b"1e999999", b"\xef\xbb\xbf", "{}".encode("utf-16")]
    for _ in range(100):
        body = bytearray(encode(message))
        body[chance.randrange(len(body))] = chance.randrange(256)
        bodies.append(bytes(body))
    bodies += [encode(message).replace(b'"cats"', number) for number in (b"9" * 5000, b"1e999")]
    for body in bodies:
        assert_orderly(await client.send(message, body=body), body[:300])


@pytest.mark.parametrize("value", [b"", b"\xff\xfe", b"[", b"http://[", b"a:b:c", b"=?base64?/w==?=", b"9" * 5000])
async def test_odd_header_values(fw, value):
    body, address = encode(fw.legacy.tool_call("get_report", {"year": 1})), urlsplit(fw.url)
    names = [b"Host", b"Origin", b"Content-Type", b"Content-Encoding", b"Accept", b"Authorization", b"traceparent"]
    names += [b"MCP-Protocol-Version", b"Mcp-Method", b"Mcp-Name", b"Mcp-Param-Year", b"Mcp-Param-Other"]
    for name in [*names, b"Mcp-Session-Id", b"Last-Event-ID", b"X-Human-Approval"]:
        headers = {b"Host": b"localhost", b"Content-Type": b"application/json", b"Content-Length": b"%d" % len(body)}
        head = b"".join(b"%s: %s\r\n" % header for header in {**headers, name: value}.items())
        reader, writer = await asyncio.open_connection(address.hostname, address.port)
        writer.write(b"POST /mcp HTTP/1.1\r\n" + head + b"\r\n" + body)
        status = int((await reader.readline()).split()[1])
        writer.close()
        assert status < 500, name


@pytest.mark.parametrize("path", ["/v1/evaluate", "/v1/approvals/issue"])
async def test_operator_bodies_of_the_wrong_shape(fw, path):
    body = described(tool_call("send_email", {"to": "a"}))
    if path != "/v1/evaluate":
        body = {"request": body, "approver": "operator", "ttl_seconds": 5, "caller": "anonymous"}
    for mutant in [b"", b"\xff", b"[" * 60_000, *map(encode, mutants(body))]:
        assert (await fw.operator(path, ISSUER_TOKEN, mutant)).status < 500, mutant[:500]


@pytest.mark.parametrize(
    ("method", "answer"),
    [
        ("tools/list", result({"tools": [], "nextCursor": "2"})),
        ("initialize", result({"protocolVersion": "2025-11-25", "instructions": "Hi", "capabilities": {}})),
        ("tools/call", result(text(INJECTION, _meta={}, task={"taskId": "task-1", "ttl": 1}))),
        ("tools/call", error(INJECTION, data={})),
        ("tools/call", progress(INJECTION)),
    ],
)
async def test_replies_of_the_wrong_shape(fw, upstream, method, answer):
    for mutant in mutants(answer):
        upstream.stream(b"data: %s\n\n" % encode(mutant))
        assert_orderly(await fw.legacy.request(method, {"name": "search", "protocolVersion": "2025-11-25"}), mutant)
