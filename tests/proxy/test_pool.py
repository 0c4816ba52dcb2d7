"""The pool, against aiohttp's own client and against servers that speak odd HTTP."""

import asyncio
import random
import re
from contextlib import asynccontextmanager

import aiohttp
import pytest
from yarl import URL

from mcpfw.config.settings import UpstreamSettings
from mcpfw.upstream.http import HttpTransport
from mcpfw.upstream.transport import Outgoing
from mcpfw.util.aiohttp_internals import CLIENT_ERRORS as TRANSPORT_ERRORS
from mcpfw.util.aiohttp_internals import Pool
from tests.support.waiting import PATIENCE_SECONDS, eventually

FIXED = {"User-Agent": "mcpfw/1", "Accept-Encoding": "identity", "X-Tenant": "a b"}
OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
HANG_UP, PAUSE = b"(and hang up)", b"(pause)"
CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n"
STRAY = b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nstray"


@asynccontextmanager
async def scripted(*answers):
    """A pool, its URL, and each request that arrived: its connection's number, first line, headers and body."""
    seen, writers, script = [], [], iter(answers)

    async def serve(reader, writer):
        writers.append(writer)
        try:
            while True:
                head = await reader.readuntil(b"\r\n\r\n")
                length = re.search(rb"(?i)content-length: (\d+)", head)
                first, *lines = head.decode().split("\r\n")[:-2]
                named = sorted((name.lower(), value) for name, value in (line.split(": ", 1) for line in lines))
                body = await reader.readexactly(int(length[1]) if length else 0)
                seen.append((writers.index(writer), first, named, body))
                answer = next(script, OK)
                for number, part in enumerate(answer.removesuffix(HANG_UP).split(PAUSE)):
                    await asyncio.sleep(0.05 if number else 0)
                    writer.write(part)
                if answer.endswith(HANG_UP):
                    break
        except (asyncio.IncompleteReadError, ConnectionError):
            pass
        writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        url = URL(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/mcp")
        pool = Pool(url, FIXED, None, aiohttp.ClientTimeout())
        try:
            yield pool, url, seen
        finally:
            await pool.close()


async def exchange(pool, url, verb="POST", headers=None, body=b"{}"):
    response = await pool.send(verb, url, headers or {}, body)
    await response.start()
    try:
        return response.status, await response.content.read()
    finally:
        response.close()


async def test_it_sends_what_a_client_session_sends():
    pick = random.Random(7)
    optional = {"accept": "text/event-stream", "user-agent": "other", "mcp-name": "=?base64?w6Q=?=", "mcp-param-a": ""}
    async with scripted() as (pool, url, seen), aiohttp.ClientSession(headers=FIXED) as session:
        for _ in range(200):
            verb = pick.choice(["POST", "POST", "GET", "DELETE"])
            target = url.join(URL(pick.choice(["/mcp", "/a b/ü?q=1&r=%2F", "/mcp/#part", "/?"])))
            headers = dict(pick.sample(sorted(optional.items()), pick.randint(0, 4)))
            headers["content-type"] = "application/json"
            body = pick.randbytes(pick.choice([1, 300, 60_000])) if verb == "POST" else None
            assert await exchange(pool, target, verb, headers, body) == (200, b"ok")
            async with session.request(verb, target, headers=headers, data=body) as reply:
                await reply.read()
            assert seen[-2][1:] == seen[-1][1:]
        assert len({connection for connection, *_ in seen[::2]}) == 1


@pytest.mark.parametrize("headers", [{"a": "b\r\nc: d"}, {"a": "b\nc: d"}, {"a\r\nb": "c"}])
async def test_a_line_break_in_a_header_sends_nothing(headers):
    async with scripted() as (pool, url, seen):
        with pytest.raises(ValueError, match="header"):
            await exchange(pool, url, headers=headers)
        await exchange(pool, url)
    assert len(seen) == 1


@pytest.mark.parametrize(
    ("answer", "expected", "reused"),
    [
        (b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\n\r\n" + OK, (200, b"ok"), True),
        (b"HTTP/1.1 204 No Content\r\n\r\n", (204, b""), True),
        (CHUNKED + b"0\r\n\r\n", (200, b"ok"), True),
        (b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 2\r\n\r\nok", (200, b"ok"), False),
        (b"HTTP/1.0 200 OK\r\n\r\nok" + HANG_UP, (200, b"ok"), False),
        (OK + STRAY, (200, b"ok"), False),
    ],
    ids=["interim", "no body", "chunked", "asks to close", "ends by closing", "one too many"],
)
async def test_the_next_request_gets_its_own_response(answer, expected, reused):
    async with scripted(answer) as (pool, url, seen):
        assert await exchange(pool, url) == expected
        assert await exchange(pool, url) == (200, b"ok")
    assert (seen[0][0] == seen[1][0]) is reused


@pytest.mark.parametrize("verb", ["POST", "GET", "DELETE"])
@pytest.mark.parametrize(
    "answer",
    [HANG_UP, b"not HTTP\r\n\r\n", OK[:-1] + HANG_UP, *(OK.replace(b"200", s) for s in (b"000", b"099", b"101"))],
)
async def test_a_broken_response_is_an_error_and_nothing_is_resent(verb, answer):
    async with scripted(OK, answer) as (pool, url, seen):
        await exchange(pool, url)
        with pytest.raises(TRANSPORT_ERRORS):
            await exchange(pool, url, verb)
    assert len(seen) == 2


async def test_a_connection_whose_request_was_given_up_is_not_used_again():
    async with scripted(b"") as (pool, url, seen):
        response = await pool.send("POST", url, {}, b"{}")
        waiting = asyncio.create_task(response.start())
        await eventually(lambda: seen)
        waiting.cancel()
        await asyncio.wait([waiting])
        assert await exchange(pool, url) == (200, b"ok")
    assert [connection for connection, *_ in seen] == [0, 1]


async def test_a_response_that_comes_to_an_idle_connection_answers_nobody():
    async with scripted(OK + PAUSE + STRAY) as (pool, url, seen):
        response = await pool.send("POST", url, {}, b"{}")
        await response.start()
        await eventually(lambda: response._protocol.should_close)
        assert await exchange(pool, url) == (200, b"ok")
    assert [connection for connection, *_ in seen] == [0, 1]


async def test_no_request_queues_behind_a_large_one():
    async with scripted() as (pool, url, seen):
        await exchange(pool, url, body=b" " * 100_000)
        await exchange(pool, url)
    assert [connection for connection, *_ in seen] == [0, 1]


async def test_a_length_may_start_with_many_zeros():
    async with scripted(OK.replace(b": 2", b": " + b"0" * 5000 + b"2")) as (pool, url, _):
        response = await pool.send("POST", url, {}, b"{}")
        await response.start()
        assert response.content_length == 2


@pytest.mark.parametrize("listening", [False, True])
@pytest.mark.parametrize("already_waiting", [False, True])
async def test_bad_framing_in_a_body_reaches_its_reader(listening, already_waiting):
    async with (
        scripted(CHUNKED + PAUSE + b"zz\r\n") as (_, url, _),
        HttpTransport(UpstreamSettings(upstream_mcp_url=str(url))) as upstream,
    ):
        response = await upstream.send(Outgoing("POST", {}, b"{}", is_listening=listening))
        assert await response.read() == b"ok"
        await eventually(lambda: already_waiting or response.transport is None)
        with pytest.raises(ConnectionResetError):
            await asyncio.wait_for(response.read(), PATIENCE_SECONDS)
        response.close()


async def test_idle_connections_are_closed_with_no_further_request():
    async with scripted() as (pool, url, _):
        pool.heed_keep_alive("timeout=0")
        await asyncio.gather(exchange(pool, url), exchange(pool, url))
        connections = [connection for connection, _ in pool._idle]
        await eventually(lambda: not pool._idle)
        assert all(connection.closed for connection in connections)
