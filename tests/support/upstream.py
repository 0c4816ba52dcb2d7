"""A scriptable MCP server that records what reached it."""

import asyncio
import json
from contextlib import asynccontextmanager
from dataclasses import dataclass

from aiohttp import web

from tests.support.defaults import TOOLS
from tests.support.messages import LEGACY, MODERN, encode, event, result, text

FOREVER = object()  # A step of `Upstream.stream`: stay open until the firewall hangs up.
ABORT = object()  # A step of `Upstream.stream`: drop the connection with the body unfinished.
SERVER_INFO = {"name": "upstream", "version": "1"}


@dataclass
class Seen:
    """One HTTP request, as the upstream got it."""

    request: web.Request
    body: bytes
    hung_up: bool = False  # The firewall closed the connection before the reply was complete.

    @property
    def headers(self):
        return self.request.headers

    @property
    def json(self):
        return json.loads(self.body) if self.body else {}


class Upstream:
    """Lists `tools` and echoes calls, until `handler` (async, from `Seen` to a response) says otherwise.

    The firewall's own catalog checks are kept in `catalog_checks`, and never reach `handler`.
    """

    def __init__(self):
        self.url = None
        self.tools = TOOLS
        self.instructions = None
        self.seen = []
        self.catalog_checks = []
        self.handler = self.behave

    @property
    def last(self):
        return self.seen[-1]

    def reply(self, value):
        """Answer each request with this result, as JSON."""

        async def handler(seen):
            return web.json_response(result(value, seen.json["id"]))

        self.handler = handler

    def send(self, body=b"", *, status=200, content_type="application/json", headers=None):
        """Answer with exactly this message or these bytes."""

        async def handler(seen):
            return web.Response(
                body=encode(body), status=status, headers={"Content-Type": content_type, **(headers or {})}
            )

        self.handler = handler

    def stream(self, *steps, status=200, content_type="text/event-stream", headers=None):
        """Answer step by step.

        A message goes as an SSE event and bytes go as they are. An `asyncio.Event` is waited for, a number is a pause
        in seconds, and see `FOREVER` and `ABORT`.
        """

        async def handler(seen):
            response = web.StreamResponse(status=status, headers={"Content-Type": content_type, **(headers or {})})
            await response.prepare(seen.request)
            for step in steps:
                if step is FOREVER:
                    await asyncio.Event().wait()
                elif step is ABORT:
                    seen.request.transport.close()
                elif isinstance(step, asyncio.Event):
                    await step.wait()
                elif isinstance(step, int | float):
                    await asyncio.sleep(step)
                else:
                    await response.write(step if isinstance(step, bytes) else event(step))
            return response

        self.handler = handler

    async def behave(self, seen):
        """The default handler: an ordinary server of either era."""
        if seen.request.method != "POST":
            return web.Response(status=405)
        message = seen.json
        if "id" not in message or "method" not in message:
            return web.Response(status=202)
        value = self._result_of(message["method"], message.get("params", {}))
        if seen.headers.get("MCP-Protocol-Version") == MODERN:
            value = {"resultType": "complete", **value}
        return web.json_response(result(value, message["id"]))

    def _result_of(self, method, params):
        about = {"capabilities": {"tools": {}}, **({"instructions": self.instructions} if self.instructions else {})}
        match method:
            case "server/discover":
                return {"supportedVersions": [MODERN], **about}
            case "initialize":
                return {"protocolVersion": params.get("protocolVersion", LEGACY), "serverInfo": SERVER_INFO, **about}
            case "tools/list":
                return {"tools": self.tools}
            case "tools/call":
                return text(json.dumps(params.get("arguments", {})))
        return {}

    async def _handle(self, request):
        seen = Seen(request, await request.read())
        if request.headers.get("User-Agent", "").startswith("mcpfw-catalog/"):
            self.catalog_checks.append(seen)
            return await self.behave(seen)
        self.seen.append(seen)
        try:
            return await self.handler(seen)
        except asyncio.CancelledError:
            seen.hung_up = True
            raise
        except ConnectionError:
            seen.hung_up = True
            return web.Response()


@asynccontextmanager
async def serving_upstream(port=0, upstream=None):
    upstream = upstream or Upstream()
    app = web.Application(client_max_size=2**25)
    app.router.add_route("*", "/{path:.*}", upstream._handle)
    runner = web.AppRunner(app, handler_cancellation=True, access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", port).start()
        upstream.url = f"http://127.0.0.1:{runner.addresses[0][1]}/mcp"
        yield upstream
    finally:
        await runner.cleanup()
