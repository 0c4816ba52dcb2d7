"""A stateless MCP server for the demo, on 2026-07-28 and the 2025 revisions."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any

from aiohttp import web

from mcpfw import __version__
from mcpfw.cli.demo.tools import Tool

_MODERN = "2026-07-28"
_LEGACY = ("2025-11-25", "2025-06-18", "2025-03-26")
_SERVER_INFO = {"name": "mcpfw-demo", "version": __version__}
_CAPABILITIES: dict[str, Any] = {"tools": {}}
_CACHEABLE = ("server/discover", "tools/list")


class DemoServer:
    """It checks little, like the servers that need a firewall. `calls` has the arguments of each tool call."""

    def __init__(self, tools: Sequence[Tool]) -> None:
        self._tools = tools
        self.calls: list[Any] = []

    @asynccontextmanager
    async def listening(self) -> AsyncIterator[str]:
        """Serve on a free loopback port, and give the endpoint's URL."""
        app = web.Application()
        app.router.add_post("/mcp", self._handle)
        runner = web.AppRunner(app, access_log=None)
        await runner.setup()
        try:
            await web.TCPSite(runner, "127.0.0.1", 0).start()
            yield f"http://127.0.0.1:{runner.addresses[0][1]}/mcp"
        finally:
            await runner.cleanup()

    async def _handle(self, request: web.Request) -> web.Response:
        try:
            message = await request.json()
        except ValueError:
            return _error(None, -32700, "Not JSON", status=400)
        if not isinstance(message, dict):
            return _error(None, -32600, "Not a JSON-RPC message", status=400)
        if "id" not in message or "method" not in message:
            return web.Response(status=202)

        modern = request.headers.get("MCP-Protocol-Version") == _MODERN
        result = self._result(message["method"], message.get("params", {}))
        if result is None:
            return _error(message["id"], -32601, "Method not found", status=404 if modern else 200)
        if modern:
            result |= {"resultType": "complete", "_meta": {"io.modelcontextprotocol/serverInfo": _SERVER_INFO}}
            if message["method"] in _CACHEABLE:
                result |= {"ttlMs": 0, "cacheScope": "private"}
        return web.json_response({"jsonrpc": "2.0", "id": message["id"], "result": result})

    def _result(self, method: object, params: object) -> dict[str, Any] | None:
        match method, params:
            case "server/discover", _:
                return {"supportedVersions": [_MODERN], "capabilities": _CAPABILITIES}
            case "initialize", {"protocolVersion": wanted}:
                agreed = wanted if wanted in _LEGACY else _LEGACY[0]
                return {"protocolVersion": agreed, "capabilities": _CAPABILITIES, "serverInfo": _SERVER_INFO}
            case "ping", _:
                return {}
            case "tools/list", _:
                return {"tools": [tool.definition() for tool in self._tools]}
            case "tools/call", {"name": name, **rest}:
                return self._call(name, rest.get("arguments", {}))
        return None

    def _call(self, name: object, arguments: object) -> dict[str, Any]:
        self.calls.append(arguments)
        for tool in self._tools:
            if tool.name == name and isinstance(arguments, dict) and set(arguments) == set(tool.parameters):
                return {"content": [{"type": "text", "text": tool.run(**arguments)}], "isError": False}
        return {"content": [{"type": "text", "text": "No such tool, or wrong arguments."}], "isError": True}


def _error(request_id: object, code: int, message: str, *, status: int) -> web.Response:
    body = {"jsonrpc": "2.0", "id": request_id, "error": {"code": code, "message": message}}
    return web.json_response(body, status=status)
