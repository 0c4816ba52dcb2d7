"""Builds the request that a step sends, and the reply that the upstream gives."""

import gzip
import json
from typing import Any

from aiohttp import web
from pydantic import Field

from bench.safety.rig import MODERN
from bench.safety.suites import Strict


class Request(Strict):
    call: str = "search"
    args: Any = Field(default_factory=dict)
    method: str = "tools/call"
    params: dict[str, Any] = Field(default_factory=dict)
    meta: dict[str, Any] = Field(default_factory=dict)
    id: int | str | None = 1
    version: str = MODERN

    def message(self) -> dict[str, Any]:
        params = ({"name": self.call, "arguments": self.args} if self.method == "tools/call" else {}) | self.params
        required = {
            "io.modelcontextprotocol/protocolVersion": self.version,
            "io.modelcontextprotocol/clientCapabilities": {},
        }
        if meta := (required if self.version >= MODERN else {}) | self.meta:
            params["_meta"] = meta
        return {
            "jsonrpc": "2.0",
            **({} if self.id is None else {"id": self.id}),
            "method": self.method,
            "params": params,
        }

    def name(self) -> str | None:
        return self.call if self.method == "tools/call" else self.params.get("name", self.params.get("uri"))

    def mirrored_headers(self) -> dict[str, str | None]:
        modern = {"Mcp-Method": self.method, "Mcp-Name": self.name()} if self.version >= MODERN else {}
        return {"MCP-Protocol-Version": self.version, **modern}


class Reply(Strict):
    text: str | None = None
    data: Any = None  # structuredContent
    result: dict[str, Any] | None = None
    error: str | None = None
    raw: str | bytes | None = None
    progress: list[str] | None = None  # answer as SSE, with these progress messages first
    type: str = "application/json"
    gzip: bool = False
    headers: dict[str, str] = Field(default_factory=dict)

    def response(self, request_id: int | str | None) -> web.Response:
        body, headers = self._body(request_id), {"Content-Type": self.type, **self.headers}
        if self.progress is not None:
            body, headers["Content-Type"] = "".join(self.events(request_id)), "text/event-stream"
        content = body.encode() if isinstance(body, str) else body
        if self.gzip:
            content, headers["Content-Encoding"] = gzip.compress(content), "gzip"
        return web.Response(body=content, headers=headers)

    def events(self, request_id: int | str | None) -> list[str]:
        return [f"data: {data!s}\n\n" for data in [*map(_progress, self.progress or ()), self._body(request_id)]]

    def _body(self, request_id: int | str | None) -> str | bytes:
        return json.dumps({"jsonrpc": "2.0", "id": request_id, **self._answer()}) if self.raw is None else self.raw

    def _answer(self) -> dict[str, Any]:
        if self.error is not None:
            return {"error": {"code": -32603, "message": self.error}}
        if self.result is not None:
            return {"result": self.result}
        structured = {} if self.data is None else {"structuredContent": self.data}
        return {"result": {"content": [] if self.text is None else [{"type": "text", "text": self.text}], **structured}}


def _progress(message: str) -> str:
    params = {"progressToken": 1, "progress": 1, "message": message}
    return json.dumps({"jsonrpc": "2.0", "method": "notifications/progress", "params": params})
