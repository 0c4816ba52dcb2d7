"""The calls that are measured, and the upstream's fixed reply to each. `workloads()` gives them by name."""

import json
import random
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

REVISION, LEGACY_REVISION = "2026-07-28", "2025-11-25"
JSON, SSE = "application/json", "text/event-stream"
DENIED, BLOCKED = -31040, -32046
KIB = 1024

_SOURCE = Path(__file__).parent.parent / "mcpfw"
# The other packages spell out credentials and attacks, which the firewall would rightly notice.
_PLAIN_PACKAGES = ("audit", "chain", "protocol", "front", "catalog", "policy", "pipeline", "state", "upstream")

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
_DENIED_TOOL = TOOL | {"name": "run_command", "description": "Run a command."}


def _tool(name: str, description: str, **properties: Any) -> dict[str, Any]:
    return {"name": name, "description": description, "inputSchema": {"type": "object", "properties": properties}}


_TEXT = {"type": "string"}
DAY_TOOLS = [
    TOOL,
    _tool("search_notes", "Search notes.", query=_TEXT, paths={"type": "array", "items": _TEXT}),
    _tool("fetch", "Fetch a web page.", url=_TEXT),
    _tool("send_email", "Send an email.", to=_TEXT, body=_TEXT),
]
"""Enough for the work profile to draft flow control."""

_COMMON_HEADERS = {"Content-Type": JSON, "Accept": f"{JSON}, {SSE}", "MCP-Protocol-Version": REVISION}
HEADERS = _COMMON_HEADERS | {"Mcp-Method": "tools/call", "Mcp-Name": TOOL["name"]}
_META = {
    "io.modelcontextprotocol/protocolVersion": REVISION,
    "io.modelcontextprotocol/clientInfo": {"name": "bench", "version": "1"},
    "io.modelcontextprotocol/clientCapabilities": {},
}


def request_body(tool: str = TOOL["name"], **meta: str) -> bytes:
    arguments = {"title": "Minutes of the planning meeting", "lines": 40}
    return _message(id=1, method="tools/call", params={"name": tool, "arguments": arguments, "_meta": _META | meta})


@dataclass(frozen=True)
class Workload:
    reply: bytes
    content_type: str = JSON
    request: bytes = field(default_factory=request_body)
    headers: dict[str, str] = field(default_factory=HEADERS.copy)
    refusal: int | None = None  # the JSON-RPC error that the firewall must give in place of the reply
    is_numbered: bool = False  # under load, each request gets an id of its own


def call_of(tool: str, arguments: dict[str, Any]) -> Workload:
    request = _message(id=1, method="tools/call", params={"name": tool, "arguments": arguments, "_meta": _META})
    return Workload(source_reply(KIB), request=request, headers=HEADERS | {"Mcp-Name": tool})


def leaked_token() -> str:
    return "ghp" + "_" + "".join(random.Random(0).choices("abcdefghijkmnpqrstuvwxyzABCDEFGHJKLMN0123456789", k=36))


@cache
def workloads() -> dict[str, Workload]:
    """For a firewall with the built-in policy and `catalog()`."""
    small = source_reply(KIB)
    listing = {"resultType": "complete", "tools": tools(100), "ttlMs": 0, "cacheScope": "public"}
    return {
        "1k": Workload(small),
        "16k": Workload(source_reply(16 * KIB)),
        "200k": Workload(source_reply(200 * KIB)),
        "rows": Workload(rows_reply(250)),
        "sse": Workload(_events(small), SSE, request_body(progressToken="step")),
        "list": Workload(
            _message(id=1, result=listing),
            request=_message(id=1, method="tools/list", params={"_meta": _META}),
            headers=_COMMON_HEADERS | {"Mcp-Method": "tools/list"},
        ),
        "denied": Workload(
            small,
            request=request_body(_DENIED_TOOL["name"]),
            headers=HEADERS | {"Mcp-Name": _DENIED_TOOL["name"]},
            refusal=DENIED,
        ),
        "blocked": Workload(text_reply(f"{source_text()[:800]}\n{leaked_token()}\n"), refusal=BLOCKED),
    }


def tools(count: int) -> list[dict[str, Any]]:
    """TOOL, and others that the built-in policy allows."""
    about = "Read one record of shelf {}, by its title. Gives the first lines, or all if no count is set."
    return [TOOL, *(TOOL | {"name": f"read_shelf_{n}", "description": about.format(n)} for n in range(1, count))]


def catalog(count: int = 100) -> dict[str, Any]:
    """Pins `tools(count)`, and one that the built-in policy denies."""
    return {"format": 1, "catalog_version": "1", "protocol_version": REVISION, "tools": [*tools(count), _DENIED_TOOL]}


@cache
def source_text() -> str:
    files = [file for package in _PLAIN_PACKAGES for file in sorted((_SOURCE / package).glob("*.py"))]
    return "".join(file.read_text(encoding="utf-8") for file in files)


def source_reply(size: int) -> bytes:
    """A result of exactly `size` bytes. The source starts again if it is too short."""
    return filled_reply(source_text(), size)


def filled_reply(piece: str, size: int) -> bytes:
    """A result of exactly `size` bytes, whose text is `piece`, repeated or cut."""
    text = (piece * (size // len(piece) + 1))[:size]
    while (excess := len(text_reply(text)) - size) > 0:
        text = text[: len(text) * size // (size + excess)]
    return text_reply(text + " " * -excess)


def rows_reply(count: int) -> bytes:
    """A query's rows, both as text and as `structuredContent`."""
    pick = random.Random(0)
    rows = [
        {
            "id": 10_000 + n,
            "item": f"{pick.choice(['Oak', 'Steel', 'Glass'])} {pick.choice(['desk', 'shelf', 'lamp', 'stool'])}",
            "city": pick.choice(["Lisbon", "Zürich", "Osaka", "Nairobi", "Toronto"]),
            "status": pick.choice(["packed", "shipped", "delivered"]),
            "quantity": pick.randint(1, 40),
            "price": pick.randint(500, 90_000) / 100,
            "paid": pick.random() < 0.8,
            "placed": f"2026-{pick.randint(1, 12):02}-{pick.randint(1, 28):02}T{pick.randint(0, 23):02}:30:00Z",
        }
        for n in range(count)
    ]
    return text_reply(json.dumps({"rows": rows}, ensure_ascii=False), structuredContent={"rows": rows})


def text_reply(text: str, **more: Any) -> bytes:
    return result_reply(content=[{"type": "text", "text": text}], **more)


def result_reply(**members: Any) -> bytes:
    return _message(id=1, result={"resultType": "complete", **members, "isError": False})


def _events(result: bytes) -> bytes:
    steps = [{"progressToken": "step", "progress": n, "total": 5, "message": f"Read part {n}"} for n in range(1, 6)]
    messages = [*(_message(method="notifications/progress", params=step) for step in steps), result]
    return b"".join(b"event: message\ndata: " + message + b"\n\n" for message in messages)


def _message(**members: Any) -> bytes:
    text = json.dumps({"jsonrpc": "2.0", **members}, separators=(",", ":"), ensure_ascii=False)
    return text.encode(errors="backslashreplace")  # which gives a lone surrogate its JSON escape
