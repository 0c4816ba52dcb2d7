"""The two servers beside the firewall: `python -m bench.servers upstream PORT` and `... proxy PORT UPSTREAM_URL`."""

from collections.abc import AsyncIterator

import aiohttp
import click
import uvloop
from aiohttp import web

from bench import workload

_CLIENT = web.AppKey("client", aiohttp.ClientSession)


@click.group()
def main() -> None:
    pass


@main.command()
@click.argument("port", type=int)
def upstream(port: int) -> None:
    """Answer each POST with the same bytes."""
    reply = workload.reply_body()

    async def answer(request: web.Request) -> web.Response:
        await request.read()
        return web.Response(body=reply, content_type="application/json")

    app = web.Application()
    app.router.add_post("/mcp", answer)
    _run(app, port)


@main.command()
@click.argument("port", type=int)
@click.argument("upstream_url")
def proxy(port: int, upstream_url: str) -> None:
    """Relay each POST over pooled connections. It parses, checks and records nothing."""

    async def pooled_client(app: web.Application) -> AsyncIterator[None]:
        async with aiohttp.ClientSession(cookie_jar=aiohttp.DummyCookieJar()) as app[_CLIENT]:
            yield

    async def relay(request: web.Request) -> web.Response:
        headers = {name: request.headers[name] for name in workload.HEADERS}
        async with app[_CLIENT].post(upstream_url, data=await request.read(), headers=headers) as reply:
            return web.Response(status=reply.status, body=await reply.read(), content_type=reply.content_type)

    app = web.Application()
    app.cleanup_ctx.append(pooled_client)
    app.router.add_post("/mcp", relay)
    _run(app, port)


def _run(app: web.Application, port: int) -> None:
    web.run_app(app, host="127.0.0.1", port=port, access_log=None, print=None, loop=uvloop.new_event_loop())


if __name__ == "__main__":
    main()
