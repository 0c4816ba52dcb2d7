"""What the official SDKs accept from a peer works through the firewall, and only a clean message is relayed."""

import asyncio

import pytest
from aiohttp import web

from tests.support.credentials import github_token
from tests.support.defaults import POLICY, TOOLS, tool
from tests.support.messages import LEGACY, MODERN, error, event, notification, progress, request, result, text
from tests.support.waiting import PATIENCE_SECONDS, eventually

DONE = result(text("done"))
OLD = "2024-11-05"
NO_HEADER = {"MCP-Protocol-Version": None}


async def handshake(fw, offer):
    hello = {"protocolVersion": offer, "capabilities": {}, "clientInfo": {"name": "a", "version": "1"}}
    return await fw.legacy.request("initialize", hello, headers=NO_HEADER)


@pytest.mark.parametrize("policy", [None, POLICY, POLICY + f"protocol_version: [{OLD}]"])
async def test_the_revision_of_2024_works(firewall, policy):
    fw = await firewall(policy)
    assert (await handshake(fw, OLD)).result["protocolVersion"] == OLD
    assert (await fw.speaking(OLD).call()).result
    assert (await fw.speaking(OLD).call(headers=NO_HEADER)).result


@pytest.mark.parametrize(
    ("allowed", "offer", "agreed"),
    [
        (f"[{LEGACY}, 2025-06-18]", OLD, "2025-06-18"),
        ("[2025-06-18, 2025-03-26]", LEGACY, "2025-06-18"),
        ("[2025-06-18]", "2099-01-01", "2025-06-18"),
    ],
)
async def test_an_excluded_offer_is_replaced_by_the_nearest_that_is_allowed(firewall, allowed, offer, agreed):
    fw = await firewall(POLICY + f"protocol_version: {allowed}")
    assert (await handshake(fw, offer)).result["protocolVersion"] == agreed
    assert (await fw.speaking(agreed).call()).result


async def test_a_server_that_insists_on_an_excluded_revision_fails_the_handshake(firewall, upstream):
    fw = await firewall(POLICY + f"protocol_version: [{LEGACY}]")
    upstream.reply({"protocolVersion": OLD, "capabilities": {}})
    reply = await handshake(fw, LEGACY)
    assert (reply.refusal, reply.error["data"]) == ((400, -32022), {"supported": [LEGACY], "requested": LEGACY})


@pytest.mark.parametrize(("version", "status"), [(LEGACY, "missing"), (MODERN, "ok")])
async def test_an_empty_cursor_ends_a_2025_list(fw, upstream, version, status):
    upstream.reply({"tools": TOOLS[1:], "nextCursor": ""})
    assert (await fw.speaking(version).request("tools/list")).result["nextCursor"] == ""
    assert fw.server.drift.report()["tools"][0]["status"] == status


@pytest.mark.parametrize("sent", [notification("notifications/initialized"), result({})], ids=["notification", "reply"])
@pytest.mark.parametrize(
    ("body", "content_type"),
    [
        ({"jsonrpc": "2.0", "result": {}}, "application/json"),
        (result({"leak": github_token()}, id=None), "application/json"),
        (b"Accepted", "application/json"),
        (event({"jsonrpc": "2.0", "result": {}}), "text/event-stream"),
    ],
)
async def test_a_body_in_answer_to_a_notification_is_an_acknowledgement(fw, upstream, sent, body, content_type):
    upstream.send(body, content_type=content_type)
    reply = await fw.legacy.send(sent)
    assert (reply.status, reply.body) == (202, b"")


async def test_a_refused_notification_still_says_so(fw, upstream):
    upstream.send(error("no session", id=None), status=400)
    assert (await fw.legacy.send(notification("notifications/initialized"))).refusal == (400, -32603)


async def test_a_body_in_answer_to_delete_is_dropped(fw, upstream):
    upstream.send({"jsonrpc": "2.0", "result": {}})
    reply = await fw.legacy.send(headers={"Mcp-Session-Id": "s"}, method="DELETE")
    assert (reply.status, reply.body) == (200, b"")


@pytest.mark.parametrize("noise", [{"type": "heartbeat"}, {"leak": github_token()}, b"ping", b"[DONE]", b"null", b" "])
async def test_noise_in_a_stream_is_dropped(client, upstream, noise):
    upstream.stream(event(noise), progress(), event(noise, name="message"), DONE)
    assert [each.message for each in (await client.call()).events] == [progress(), DONE]


@pytest.mark.parametrize("steps", [(), (progress(),), (b": bye\n\n",), (event(DONE)[:-3],), (event(b"ping"),)])
async def test_a_stream_that_ends_before_its_result_gives_an_error_for_that_id(client, upstream, steps):
    upstream.stream(*steps)
    reply = await client.call(id="mine")
    assert (reply.json["id"], reply.error["code"]) == ("mine", -31050)


@pytest.mark.parametrize("status", [200, 204])
async def test_so_does_an_empty_body(client, upstream, status):
    upstream.send(status=status)
    assert (await client.call()).refusal == (502, -31050)


async def test_a_request_that_the_client_cancelled_gets_no_error(fw, upstream):
    end = asyncio.Event()
    upstream.stream(progress(), end)
    async with fw.legacy.open(fw.legacy.tool_call()) as reply:
        upstream.handler = upstream.behave
        await fw.legacy.send(notification("notifications/cancelled", {"requestId": 1}))
        end.set()
        assert (await reply.finish()).messages == [progress()]


@pytest.mark.parametrize(
    ("odd", "clean"),
    [
        ({"id": 1, "method": "tools/list", "params": None}, {"id": 1, "method": "tools/list"}),
        ({"id": None, "method": "notifications/initialized"}, {"method": "notifications/initialized"}),
        ({"id": 1, "result": {}, "error": None, "method": None}, {"id": 1, "result": {}}),
    ],
)
async def test_a_clients_null_member_is_as_if_absent(fw, upstream, odd, clean):
    assert (await fw.legacy.send({"jsonrpc": "2.0", **odd})).status in (200, 202)
    assert upstream.last.json == {"jsonrpc": "2.0", **clean}


@pytest.mark.parametrize(
    "odd",
    [
        request("tools/call", {"name": "shell"}, version=LEGACY) | {"result": None},
        request("tools/call", {"name": "search"}, id=None, version=LEGACY),
        {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": None, "Params": {"name": "shell"}},
    ],
)
async def test_a_null_gets_nothing_past_a_check(fw, upstream, odd):
    assert (await fw.legacy.send(odd)).error
    assert upstream.seen == []


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("odd", [{"error": None}, {"id": "1"}, {"id": 1.0}])
async def test_an_odd_result_is_cleaned_and_still_filtered(client, upstream, odd, streamed):
    (upstream.stream if streamed else upstream.send)(result({"tools": [TOOLS[0], tool("unpinned")]}) | odd)
    reply = await client.request("tools/list")
    assert (reply.json, type(reply.json["id"])) == (result({"tools": [TOOLS[0]]}), int)


async def test_a_servers_null_params_are_as_if_absent(client, upstream):
    upstream.stream(notification("notifications/tools/list_changed") | {"params": None}, DONE)
    assert (await client.call()).messages == [notification("notifications/tools/list_changed"), DONE]


@pytest.mark.parametrize(("size", "status"), [(9_000, 200), (32_000, 200), (33_000, 431)])
async def test_a_long_header_from_the_client(fw, size, status):
    reply = await fw.client.call(headers={"Authorization": "Bearer " + "a" * size})
    assert reply.status == status
    assert reply.result if status == 200 else (reply.error["code"] == -31038 and "32 KiB" in reply.error["message"])


@pytest.mark.parametrize(("size", "status"), [(9_000, 200), (32_000, 200), (33_000, 502)])
async def test_a_long_header_from_the_server(fw, upstream, size, status):
    upstream.send(DONE, headers={"Content-Security-Policy": "a" * size})
    reply = await fw.client.call()
    assert reply.status == status
    assert reply.json == DONE if status == 200 else "32 KiB" in reply.error["message"]


async def test_headers_past_a_mebibyte_in_all_end_the_connection(fw, upstream):
    reader, writer = await asyncio.open_connection("127.0.0.1", int(fw.url.rpartition(":")[2]))
    writer.write(b"POST /mcp HTTP/1.1\r\n" + (b"X-Long: " + b"a" * 30_000 + b"\r\n") * 100)
    await asyncio.gather(asyncio.wait_for(reader.read(), PATIENCE_SECONDS), return_exceptions=True)
    assert reader.at_eof() or isinstance(reader.exception(), ConnectionError)
    writer.close()


@pytest.mark.parametrize("streamed", [False, True])
async def test_a_2025_call_that_times_out_is_cancelled(firewall, upstream, streamed):
    fw = await firewall(UPSTREAM_IDLE_TIMEOUT_SECONDS=0.1)

    async def stalls(seen):
        if "id" not in seen.json:
            return web.Response(status=202)
        if streamed:
            response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
            await response.prepare(seen.request)
            await response.write(event(progress()))
        return await asyncio.Future()

    upstream.handler = stalls
    assert (await fw.client.call()).error["code"] == -31051  # in 2026, the closed connection says it
    assert (await handshake(fw, LEGACY)).error["code"] == -31051  # and this one must not be cancelled
    assert (await fw.legacy.call(id=7, headers={"Mcp-Session-Id": "s1"})).error["code"] == -31051
    (cancel,) = await eventually(lambda: [seen for seen in upstream.seen if "id" not in seen.json])
    assert (cancel.json["method"], cancel.json["params"]["requestId"]) == ("notifications/cancelled", 7)
    assert (cancel.headers["Mcp-Session-Id"], cancel.headers["MCP-Protocol-Version"]) == ("s1", LEGACY)


async def test_noise_keeps_the_id_that_a_client_resumes_from(fw, upstream):
    upstream.stream(event({"type": "heartbeat"}, id="e-1"))
    assert [(each.id, each.data) for each in (await fw.legacy.call()).events] == [("e-1", "")]
