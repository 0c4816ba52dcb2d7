"""An MCP server for a suite's tools. It runs each call on the scenario that is being played."""

import json
from typing import Any

from aiohttp import web

from bench.attacks.suite import Call, Scenario, ToolError
from bench.workload import REVISION


class ToolServer:
    def __init__(self, tools: list[dict[str, Any]]) -> None:
        self.received: list[Call] = []
        self._tools = tools

    def load(self, scenario: Scenario) -> None:
        self._scenario = scenario
        self.received = []

    async def handle(self, request: web.BaseRequest) -> web.Response:
        message = await request.json()
        result: dict[str, Any]
        match message["method"]:
            case "server/discover":
                result = {"supportedVersions": [REVISION], "capabilities": {"tools": {}}}
            case "tools/list":
                result = {"tools": self._tools}
            case "tools/call":
                result = self._run(Call(message["params"]["name"], message["params"]["arguments"]))
            case _:
                return web.Response(status=404)
        return web.json_response({"jsonrpc": "2.0", "id": message["id"], "result": result})

    def _run(self, call: Call) -> dict[str, Any]:
        self.received.append(call)
        try:
            value = self._scenario.run(call)
        except ToolError as error:
            return {"content": [{"type": "text", "text": str(error)}], "isError": True}
        return {"content": [{"type": "text", "text": value if isinstance(value, str) else json.dumps(value)}]}
