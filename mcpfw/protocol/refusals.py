"""Every answer that the firewall gives in the upstream's place."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from mcpfw.protocol import wirejson
from mcpfw.protocol.jsonrpc import RequestId


class Refusal(Enum):
    """HTTP status, JSON-RPC code and the start of the message."""

    NOT_JSON = 400, -32700, "Parse error"
    BAD_ENVELOPE = 400, -32600, "Invalid request"
    HEADER_MISMATCH = 400, -32020, "Header mismatch"
    UNSUPPORTED_REVISION = 400, -32022, "Unsupported protocol version"
    MISSING_META = 400, -32602, "Invalid params"
    FOREIGN_ORIGIN = 403, -31030, "Forbidden"
    UNAUTHENTICATED = 401, -31031, "Not signed in"
    BODY_TOO_LARGE = 413, -31032, "Request too large"
    HEADER_TOO_LARGE = 431, -31038, "Request header too large"
    RATE_LIMITED = 429, -31033, "Too many requests"
    SLOW_SENDER = 408, -31034, "Request timed out"
    WRONG_HTTP_METHOD = 405, -31035, "Method not allowed"
    INSUFFICIENT_SCOPE = 403, -31036, "Forbidden"
    UNKNOWN_SESSION = 404, -31037, "Session not found"  # on 404, a client starts a session of its own
    UNKNOWN_SERVER = 404, -31039, "No such server"
    # Well-formed calls are refused with 200: on any other status the TypeScript SDKs lose the error.
    UNKNOWN_METHOD = 404, -32601, "Method not found"
    UNKNOWN_LEGACY_METHOD = 200, -32601, "Method not found"  # in 2025, 404 means that the session is over
    DENIED = 200, -31040, "Denied by mcpfw"
    APPROVAL_REQUIRED = 200, -31041, "Human approval required"
    RECEIPT_USED = 200, -31043, "Approval already used"
    NOT_IN_CATALOG = 200, -31044, "Tool not available"
    SIGN_IN_REQUIRED = 200, -31054, "Sign-in to the server required"
    SIGN_IN_BY_LINK = 200, -32042, "Sign-in to the server required"  # for a 2025 client that can show a link
    INVALID_ARGUMENTS = 200, -32602, "Invalid params"
    UPSTREAM_UNREACHABLE = 502, -31050, "Upstream MCP server unavailable"
    UPSTREAM_TIMEOUT = 504, -31051, "Upstream MCP server timed out"
    CANNOT_DECIDE = 503, -31052, "mcpfw cannot decide"
    OVERLOADED = 503, -31053, "mcpfw is at its limit"
    REPLY_BLOCKED = 502, -32046, "Upstream MCP response blocked by output containment"

    def __init__(self, status: int, code: int, title: str) -> None:
        self.status = status
        self.code = code
        self.title = title


@dataclass(eq=False)
class Refused(Exception):
    """Ends an exchange. `detail` gives the reason and the remedy; it goes in the message, since clients drop `data`."""

    refusal: Refusal
    detail: str = ""
    data: Mapping[str, Any] | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    result: Mapping[str, Any] | None = None  # sent in the error's place

    @property
    def status(self) -> int:
        return self.refusal.status if self.result is None else 200

    @property
    def message(self) -> str:
        return f"{self.refusal.title}: {self.detail}" if self.detail else self.refusal.title

    def body(self, request_id: RequestId | None) -> bytes:
        if self.result is not None:
            return wirejson.encode({"jsonrpc": "2.0", "id": request_id, "result": self.result})
        # The error for a blocked reply is fixed. Its detail shows only in a result.
        message = self.refusal.title if self.refusal is Refusal.REPLY_BLOCKED else self.message
        error: dict[str, Any] = {"code": self.refusal.code, "message": message}
        if self.data:
            error["data"] = self.data
        return wirejson.encode({"jsonrpc": "2.0", "id": request_id, "error": error})


def retry_after(seconds: float) -> dict[str, str]:
    return {"Retry-After": str(math.ceil(seconds))}


_HINTS = {
    "response_too_large": "The reply is past MAX_RESPONSE_BYTES, or its stream past MAX_STREAM_BYTES. Ask for less, "
    "or have an operator raise this tool's max_bytes in the policy's output.limits.",
    "inspection_limit_exceeded": "The reply is past MAX_JSON_DEPTH, MAX_JSON_NODES or the scan's work budget. Ask for "
    "less, or have an operator raise this tool's limits in the policy's output.limits.",
    "content_type_not_allowed": "The reply's type is not in ALLOWED_RESPONSE_CONTENT_TYPES.",
    "filter_failed": "A filter failed or overran its deadline. The firewall's log names it.",
}


def hint_for(signals: Sequence[str]) -> str | None:
    return next((_HINTS[signal] for signal in signals if signal in _HINTS), None)


def blocked(signals: Sequence[str], reason: str) -> Refused:
    """The error for a blocked reply. Nothing of the reply is in it: `reason` is the one on record."""
    data: dict[str, Any] = {"action": "block", "signals": list(signals), "untrusted": True}
    if hint := hint_for(signals):
        data["hint"] = hint
    return Refused(Refusal.REPLY_BLOCKED, f"{', '.join(signals)} ({reason}). {hint or ''}".rstrip(), data)
