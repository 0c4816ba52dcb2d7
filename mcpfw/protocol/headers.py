"""The headers that mirror a request's body."""

import base64
import re
from typing import Any

from mcpfw.protocol.wirejson import utf8

VERSION = "MCP-Protocol-Version"
METHOD = "Mcp-Method"
NAME = "Mcp-Name"
PARAM_PREFIX = "Mcp-Param-"
SESSION = "Mcp-Session-Id"
LAST_EVENT = "Last-Event-ID"
REF = "Mcp-Firewall-Ref"
RECEIPT = "X-Human-Approval"

# As keys of `Call.headers`.
VERSION_KEY, METHOD_KEY, NAME_KEY, PARAM_KEY_PREFIX, SESSION_KEY, LAST_EVENT_KEY = map(
    str.lower, (VERSION, METHOD, NAME, PARAM_PREFIX, SESSION, LAST_EVENT)
)

TOKEN = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")

_OPEN, _CLOSE = "=?base64?", "?="
_WHOLE_NUMBER = re.compile(r"(-?[0-9]{1,40})(?:\.0+)?")


def is_plain(text: str) -> bool:
    """Whether `text` can stand in a header as it is."""
    return text.isascii() and (text.isprintable() or text.replace("\t", " ").isprintable())


def decode_value(header: str) -> str | None:
    """What a mirrored header says; None if it is malformed."""
    if not is_plain(header):
        return None
    if not _is_wrapped(header):
        return header
    try:
        return base64.b64decode(header[len(_OPEN) : -len(_CLOSE)], validate=True).decode()
    except ValueError:
        return None


def encode_value(value: Any) -> str:
    text = str(value).lower() if isinstance(value, bool) else str(value)
    if is_plain(text) and text == text.strip() and not _is_wrapped(text):
        return text
    return f"{_OPEN}{base64.b64encode(utf8(text)).decode()}{_CLOSE}"


def agrees(header: str, value: Any) -> bool:
    text = decode_value(header)
    if text is None:
        return False
    if isinstance(value, str):
        return text == value
    if isinstance(value, bool):
        return text == str(value).lower()
    if number := _WHOLE_NUMBER.fullmatch(text):
        return bool(int(number[1]) == value)
    return isinstance(value, int | float) and text == str(value)


def _is_wrapped(text: str) -> bool:
    return text.startswith(_OPEN) and text.endswith(_CLOSE) and len(text) >= len(_OPEN) + len(_CLOSE)
