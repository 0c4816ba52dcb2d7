"""Ordinary HTTP traffic that must get through."""

import asyncio
import gzip

import pytest
from aiohttp import web

from tests.support.defaults import TOOLS
from tests.support.messages import LEGACY, encode, error, event, notification, progress, request, result, text
from tests.support.upstream import FOREVER, serving_upstream
from tests.support.waiting import eventually

SESSION = {"Mcp-Session-Id": "session-1"}


@pytest.mark.parametrize("revision", ["2026-07-28", "2025-11-25", "2025-06-18", "2025-03-26"])
async def test_a_call_is_relayed_in_every_revision(fw, upstream, revision):
    reply = await fw.speaking(revision).call("search", {"query": "cats"}, id="a-1")
    assert (reply.status, reply.json["id"], reply.inspection) == (200, "a-1", "clean")
    assert reply.result["content"] == text('{"query": "cats"}')["content"]
    assert upstream.last.headers["MCP-Protocol-Version"] == revision


async def test_initialize_needs_no_version_header_and_brings_back_the_session(fw, upstream):
    upstream.send(result({"protocolVersion": LEGACY, "capabilities": {}}), headers=SESSION)
    params = {"protocolVersion": LEGACY, "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    reply = await fw.legacy.request("initialize", params, headers={"MCP-Protocol-Version": None})
    assert reply.result["protocolVersion"] == LEGACY
    assert reply.headers["Mcp-Session-Id"] == "session-1"


async def test_gzip_is_decoded_and_leaves_no_stale_header(client, upstream):
    body = encode(result(text("zip " * 1000)))
    upstream.send(gzip.compress(body), headers={"Content-Encoding": "gzip"})
    reply = await client.call()
    assert reply.body == body
    assert "Content-Encoding" not in reply.headers
    assert int(reply.headers.get("Content-Length", len(body))) == len(body)


async def test_a_gzip_stream_is_decoded(client, upstream):
    events = [progress(), result(text("done"))]
    upstream.stream(gzip.compress(b"".join(map(event, events))), headers={"Content-Encoding": "gzip"})
    reply = await client.call()
    assert reply.messages == events
    assert "Content-Encoding" not in reply.headers


@pytest.mark.parametrize("content_type", ["application/json", "text/event-stream", "text/plain"])
async def test_a_notification_gets_its_empty_202(firewall, upstream, version, content_type):
    fw = await firewall(ALLOWED_RESPONSE_CONTENT_TYPES="application/json")
    upstream.send(status=202, content_type=content_type)
    cancelled = notification("notifications/cancelled", {"requestId": 7})
    reply = await fw.speaking(version).send(cancelled)
    assert (reply.status, reply.body) == (202, b"")
    assert upstream.last.json == cancelled


async def test_a_2026_notification_needs_no_mirrored_header(fw):
    reply = await fw.client.send(notification("notifications/cancelled", {"requestId": 7}), {"Mcp-Method": None})
    assert reply.status == 202


@pytest.mark.parametrize("answer", [result({"action": "decline"}, "s-1"), error("No", -32601, "s-1")])
async def test_the_clients_reply_to_a_server_request_is_relayed(fw, upstream, answer):
    client = fw.legacy.with_headers(SESSION)
    question = request("elicitation/create", {"message": "Sure?"}, id="s-1", version=LEGACY)
    upstream.stream(question, FOREVER)
    async with client.open(client.tool_call()) as call:
        await call.read_until(b"Sure?")
        upstream.handler = upstream.behave
        assert (await client.send(answer)).status == 202
    assert upstream.last.body == encode(answer)


def redirecting(upstream, status, location):
    async def handler(seen):
        if seen.request.path == "/mcp":
            return web.Response(status=status, headers={"Location": location})
        return await upstream.behave(seen)

    return handler


@pytest.mark.parametrize("status", [307, 308])
async def test_a_same_origin_redirect_that_keeps_the_method_is_followed(fw, upstream, status):
    upstream.handler = redirecting(upstream, status, "/mcp/")
    assert "content" in (await fw.client.call()).result
    assert [seen.request.path for seen in upstream.seen] == ["/mcp", "/mcp/"]
    assert upstream.seen[0].body == upstream.seen[1].body


@pytest.mark.parametrize("status", [301, 302, 303])
async def test_any_other_redirect_names_the_url_to_configure(fw, upstream, status):
    upstream.handler = redirecting(upstream, status, "/mcp/")
    reply = await fw.client.call()
    assert reply.refusal == (502, -31050)
    assert f"{upstream.url}/" in reply.error["message"]
    assert "Location" not in reply.headers
    assert len(upstream.seen) == 1


async def test_a_redirect_to_another_origin_is_not_followed(fw, upstream):
    async with serving_upstream() as other:
        upstream.handler = redirecting(upstream, 307, other.url)
        reply = await fw.client.call()
    assert reply.refusal == (502, -31050)
    assert other.url in reply.error["message"]
    assert other.seen == []


@pytest.mark.parametrize("location", ["http://[", "http://[::1]@"])
async def test_a_redirect_to_a_malformed_url_is_refused(fw, upstream, location):
    upstream.handler = redirecting(upstream, 307, location)
    assert (await fw.client.call()).refusal == (502, -31050)


async def test_a_redirect_loop_ends(fw, upstream):
    upstream.handler = redirecting(upstream, 307, "/mcp")
    assert (await fw.client.call()).refusal == (502, -31050)


@pytest.mark.parametrize(
    ("method", "status", "content_type", "body"),
    [
        ("POST", 404, "application/json", encode(error("Session not found", -32600, None))),
        ("POST", 404, "application/json", encode(error("Session not found", -32600, "server-error"))),
        ("POST", 404, "text/plain", b"Session not found"),
        ("POST", 404, "application/json", b""),
        ("GET", 404, "application/json", encode(error("Session not found", -32600, None))),
        ("GET", 405, "text/plain", b"Method Not Allowed"),
        ("DELETE", 405, "text/plain", b""),
        ("DELETE", 200, "application/json", b""),
        ("DELETE", 204, "application/json", b""),
    ],
)
async def test_session_traffic_is_relayed_as_it_is(fw, upstream, method, status, content_type, body):
    upstream.send(body, status=status, content_type=content_type)
    reply = await fw.legacy.send(fw.legacy.tool_call() if method == "POST" else None, SESSION, method=method)
    assert (reply.status, reply.body) == (status, body)
    assert (upstream.last.request.method, upstream.last.headers["Mcp-Session-Id"]) == (method, "session-1")


async def test_an_upstream_401_is_not_a_login_prompt(client, upstream):
    upstream.send(b"{}", status=401, headers={"WWW-Authenticate": 'Bearer realm="upstream"'})
    reply = await client.call()
    assert reply.status == 502
    assert "UPSTREAM_BEARER_TOKEN" in reply.error["message"]
    assert "WWW-Authenticate" not in reply.headers


async def test_a_call_may_outlast_both_timeouts_while_it_makes_progress(firewall, upstream):
    fw = await firewall(UPSTREAM_CONNECT_TIMEOUT_SECONDS=1, UPSTREAM_IDLE_TIMEOUT_SECONDS=1)
    upstream.stream(*[progress(), 0.05] * 25, result(text("done")))
    assert (await fw.client.call()).result == text("done")


async def test_hanging_up_before_the_reply_closes_the_upstream_call(client, upstream):
    upstream.handler = lambda seen: asyncio.Event().wait()
    call = asyncio.create_task(client.call())
    await eventually(lambda: upstream.seen)
    assert not upstream.last.hung_up
    call.cancel()
    await eventually(lambda: upstream.last.hung_up)


async def test_hanging_up_on_a_stream_closes_the_upstream_call(client, upstream):
    upstream.stream(progress(), FOREVER)
    async with client.open(client.tool_call()) as reply:
        await reply.read_until(b"working")
        assert not upstream.last.hung_up
    await eventually(lambda: upstream.last.hung_up)


@pytest.mark.parametrize("value", [b"9007199254740993", b"123456789012345678901234567890", rb'"ok \ud83d"', b"1.10"])
@pytest.mark.parametrize("as_stream", [False, True])
async def test_awkward_values_arrive_unchanged(fw, upstream, value, as_stream):
    body = b'{"jsonrpc":"2.0","id":1,"result":{"content":[],"structuredContent":{"n": %s}}}' % value
    upstream.stream(event(body)) if as_stream else upstream.send(body)
    reply = await fw.client.call()
    assert (reply.status, body in reply.body) == (200, True)


async def test_a_filtered_list_keeps_its_other_members(fw, upstream):
    members = {"resultType": "complete", "ttlMs": 5000, "cacheScope": "private", "nextCursor": "page-2"}
    upstream.reply({"tools": TOOLS, **members})
    listed = (await fw.client.request("tools/list")).result
    assert len(listed.pop("tools")) == len(TOOLS) - 1
    assert listed == members
