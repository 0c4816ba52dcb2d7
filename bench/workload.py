"""The one call that is measured, and its fixed reply."""

import json
from typing import Any

REVISION = "2026-07-28"
REPLY_BYTES = 1024

TOOL: dict[str, Any] = {
    "name": "read_note",
    "description": "Read a note.",
    "inputSchema": {
        "type": "object",
        "properties": {"title": {"type": "string", "maxLength": 200}, "lines": {"type": "integer", "minimum": 1}},
        "required": ["title"],
        "additionalProperties": False,
    },
}

HEADERS = {
    "Content-Type": "application/json",
    "Accept": "application/json, text/event-stream",
    "MCP-Protocol-Version": REVISION,
    "Mcp-Method": "tools/call",
    "Mcp-Name": TOOL["name"],
}


def request_body() -> bytes:
    params = {
        "name": TOOL["name"],
        "arguments": {"title": "Minutes of the planning meeting", "lines": 40},
        "_meta": {
            "io.modelcontextprotocol/protocolVersion": REVISION,
            "io.modelcontextprotocol/clientInfo": {"name": "bench", "version": "1"},
            "io.modelcontextprotocol/clientCapabilities": {},
        },
    }
    return _compact({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})


def reply_body() -> bytes:
    """A result of exactly REPLY_BYTES: lines of prose, so the JSON has escapes as real text does."""
    line = "The team agreed to move the release by one week, and to review the open reports on Monday.\n"
    text = line * 9
    return _reply(text + line[: REPLY_BYTES - len(_reply(text))])


def _reply(text: str) -> bytes:
    result = {"resultType": "complete", "content": [{"type": "text", "text": text}], "isError": False}
    return _compact({"jsonrpc": "2.0", "id": 1, "result": result})


def _compact(message: dict[str, Any]) -> bytes:
    return json.dumps(message, separators=(",", ":")).encode()
