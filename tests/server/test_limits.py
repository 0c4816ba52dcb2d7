"""Caps and deadlines."""

import asyncio
import contextlib
import socket

import pytest
from yarl import URL

from tests.support.messages import event, progress, request, result, text
from tests.support.upstream import FOREVER
from tests.support.waiting import eventually

OVERLOADED = (503, -31053)
LISTEN = request("subscriptions/listen", {"notifications": {"toolsListChanged": True}})
PROBE = b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n"


@contextlib.asynccontextmanager
async def connected(fw):
    reader, writer = await asyncio.open_connection("127.0.0.1", URL(fw.url).port)
    with contextlib.closing(writer):
        yield reader, writer


async def test_a_call_past_the_cap_is_turned_away_until_there_is_room(firewall, upstream):
    fw, go = await firewall(MAX_CALLS_IN_FLIGHT=1), asyncio.Event()
    upstream.stream(go, result(text("done")))
    first = asyncio.create_task(fw.client.call())
    await eventually(lambda: upstream.seen)
    refused = await fw.client.call()
    assert (refused.refusal, refused.headers["Retry-After"], len(upstream.seen)) == (OVERLOADED, "1", 1)
    assert (await fw.operator("/ready")).status == 200
    go.set()
    assert (await first).result
    assert (await fw.client.call()).result


async def test_streams_have_their_own_cap(firewall, upstream):
    fw = await firewall(MAX_CALLS_IN_FLIGHT=1, MAX_STREAMS=2)
    upstream.stream(progress(), FOREVER)
    async with fw.legacy.open(method="GET") as old, fw.client.open(LISTEN) as modern:
        assert old.is_stream
        assert modern.is_stream
        assert (await fw.client.send(LISTEN)).refusal == OVERLOADED
        upstream.handler = upstream.behave
        assert (await fw.client.call()).result
    await eventually(lambda: fw.daemon.firewall.load.streams == 0)


async def test_past_the_cap_on_connections_only_probes_are_served(firewall, upstream):
    fw = await firewall(MAX_CONNECTIONS=1)
    async with connected(fw) as (reader, writer):
        writer.write(PROBE)
        await reader.readuntil(b"}")
        assert (await fw.client.call()).refusal == OVERLOADED
        assert (await fw.operator("/ready")).status == 200
    assert not upstream.seen


@pytest.mark.parametrize("before", [b"", PROBE])
async def test_trickled_headers_are_cut_off(firewall, before):
    async with connected(await firewall(READ_TIMEOUT_SECONDS=0.2)) as (reader, writer):
        if before:
            writer.write(before)
            await reader.readuntil(b"}")
            await asyncio.sleep(0.3)
            assert not reader.at_eof()  # an idle connection is not a slow one
        writer.write(b"POST /mcp HTTP/1.1\r\nX-Slow: ")
        await eventually(lambda: reader.at_eof() or reader.exception() or writer.write(b"a"))


async def test_a_silent_connection_is_closed(firewall):
    async with connected(await firewall(READ_TIMEOUT_SECONDS=0.1)) as (reader, _):
        assert await reader.read() == b""


@pytest.mark.parametrize("form", ["json", "stream"])
async def test_a_client_that_does_not_read_is_dropped(firewall, upstream, capsys, monkeypatch, form):
    monkeypatch.setattr("mcpfw.util.log._last_warned", {})
    fw = await firewall(WRITE_TIMEOUT_SECONDS=0.1, MAX_RESPONSE_BYTES=2**24, MAX_STREAM_BYTES=2**26)
    if form == "json":
        upstream.reply(text("word " * 2**20))
    else:
        upstream.stream(*[event(progress("word " * 2**16))] * 24, FOREVER)
    async with fw.client.open(fw.client.tool_call()) as reply:
        assert reply.status == 200
        transport = reply._response.connection.transport
        transport.pause_reading()
        transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        await eventually(lambda: "slow_reader_dropped" in capsys.readouterr().err)
    await eventually(lambda: fw.daemon.firewall.load.calls == 0)
