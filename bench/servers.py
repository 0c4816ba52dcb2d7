"""The two servers beside the firewall: `python -m bench.servers upstream PORT` and `... proxy PORT UPSTREAM_URL`."""

import re
from collections.abc import AsyncIterator
from contextlib import suppress

import aiohttp
import click
import uvloop
from aiohttp import web

from bench import workload

_CLIENT = web.AppKey("client", aiohttp.ClientSession)
_INITIALIZE = b'{"method": "initialize"'
_REQUEST_SPAN = b"\x14mcp.firewall.request"  # in protobuf, a name follows its length


@click.group()
def main() -> None:
    pass


@main.command()
@click.argument("port", type=int)
def upstream(port: int) -> None:
    """Answer each POST with the bytes last PUT at /mcp. It is also a sink for OTLP, and counts the requests' spans."""
    pieces, content_type, spans = [b""], workload.JSON, 0

    async def set_reply(request: web.Request) -> web.Response:
        nonlocal pieces, content_type
        reply, content_type = await request.read(), request.content_type
        pieces = re.findall(rb".*?\n\n", reply, re.DOTALL) if content_type == workload.SSE else [reply]
        return web.Response()

    async def answer(request: web.Request) -> web.StreamResponse:
        if (await request.read()).startswith(_INITIALIZE):
            return web.Response(body=pieces[0], content_type=content_type, headers={"Mcp-Session-Id": "bench"})
        if content_type != workload.SSE:
            return web.Response(body=pieces[0], content_type=content_type)
        stream = web.StreamResponse(headers={"Content-Type": content_type})
        with suppress(ConnectionError):  # wrk hangs up when its time is over
            await stream.prepare(request)
            for event in pieces:
                await stream.write(event)
        return stream

    async def collect(request: web.Request) -> web.Response:
        nonlocal spans
        found = (await request.read()).count(_REQUEST_SPAN)
        spans += found
        return web.Response()

    async def count_spans(request: web.Request) -> web.Response:
        return web.json_response(spans)

    app = web.Application(client_max_size=2**26)
    app.router.add_post("/mcp", answer)
    app.router.add_put("/mcp", set_reply)
    app.router.add_post("/v1/{signal}", collect)
    app.router.add_get("/spans", count_spans)
    _run(app, port)


@main.command()
@click.argument("port", type=int)
@click.argument("upstream_url")
def proxy(port: int, upstream_url: str) -> None:
    """Relay each POST over pooled connections. It parses, checks and records nothing."""

    async def pooled_client(app: web.Application) -> AsyncIterator[None]:
        async with aiohttp.ClientSession(cookie_jar=aiohttp.DummyCookieJar()) as app[_CLIENT]:
            yield

    async def relay(request: web.Request) -> web.StreamResponse:
        headers = {name: value for name in workload.HEADERS if (value := request.headers.get(name))}
        async with app[_CLIENT].post(upstream_url, data=await request.read(), headers=headers) as reply:
            content_type = reply.headers["Content-Type"]
            if content_type != workload.SSE:
                return web.Response(status=reply.status, body=await reply.read(), content_type=content_type)
            stream = web.StreamResponse(status=reply.status, headers={"Content-Type": content_type})
            with suppress(ConnectionError):
                await stream.prepare(request)
                async for piece in reply.content.iter_any():
                    await stream.write(piece)
            return stream

    app = web.Application()
    app.cleanup_ctx.append(pooled_client)
    app.router.add_post("/mcp", relay)
    _run(app, port)


def _run(app: web.Application, port: int) -> None:
    web.run_app(app, host="127.0.0.1", port=port, access_log=None, print=None, loop=uvloop.new_event_loop())


if __name__ == "__main__":
    main()
