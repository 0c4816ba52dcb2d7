"""Messages that come one to a line, as on stdio, and what can be told about a line that cannot be parsed."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import orjson

from mcpfw.protocol.jsonrpc import RequestId
from mcpfw.protocol.sse import BOM
from mcpfw.util.pieces import LARGE_BYTES

EDGE_BYTES = 512

# SDKs put a message's own members before or after its body, so both ends of a line are searched.
_VALUE = rb'\s*:\s*(?:-?\d{1,40}(?:\.0)?|"(?:[^"\\]|\\.){0,200}"|null)'
_MEMBER = rb'\s*"(?:jsonrpc|id|method)"%b\s*' % _VALUE
_NAME_OF_A_CALL = re.compile(rb'"(?:progressToken|requestId|io\.modelcontextprotocol/subscriptionId)"%b' % _VALUE)
_FIRST_MEMBERS = re.compile(rb'\{((?:%b,){0,3})\s*(?:"(result|error|params)"\s*:)?' % _MEMBER)
_LAST_MEMBERS = re.compile(rb"(?:,%b){1,3}\}[\s\]]*\Z" % _MEMBER)


class CutLine(NamedTuple):
    """The two ends of a line that is past the limit."""

    head: bytes
    tail: bytes | None  # None: the line has not ended yet


class TextLines(NamedTuple):
    """A run of lines with no `{`. It is passed over in one step, however many they are."""

    number: int
    size: int


Line = bytes | CutLine | TextLines


class Envelope(NamedTuple):
    id: RequestId | None
    has_method: bool
    may_be_answer: bool


class LineSplitter:
    """It holds one unfinished line, of `limit()` bytes at most. It gives a longer one when it is cut and at its end."""

    def __init__(self, limit: Callable[[], int]) -> None:
        self._limit = limit
        self._held = bytearray()
        self._cut: CutLine | None = None

    def feed(self, chunk: bytes) -> Iterator[Line]:
        start = 0
        while (end := chunk.find(b"\n", start)) >= 0:
            if not (self._held or self._cut) and not 0 <= (brace := chunk.find(b"{", start)) < end:
                end = chunk.rfind(b"\n", start, brace if brace >= 0 else None)
                text, start = chunk[start : end + 1], end + 1
                yield TextLines(0 if text.isspace() else text.count(b"\n"), len(text))
                continue
            line, start = chunk[start:end], end + 1
            if self._held or self._cut:
                self._keep(line)
                line, cut = bytes(self._held), self._cut
                self._held, self._cut = bytearray(), None
                if cut:
                    yield cut
                    continue
            yield line.removeprefix(BOM).strip()
        if start < len(chunk):
            was_cut = self._cut is not None
            self._keep(chunk[start:])
            if self._cut and not was_cut:
                yield CutLine(self._cut.head, None)

    def _keep(self, part: bytes) -> None:
        if self._cut:
            self._cut = CutLine(self._cut.head, ((self._cut.tail or b"") + part[-EDGE_BYTES:])[-EDGE_BYTES:])
        elif len(self._held) + len(part) > self._limit():
            head = bytes(self._held[:EDGE_BYTES] + part[:EDGE_BYTES])[:EDGE_BYTES]
            tail = bytes(self._held[-EDGE_BYTES:] + part[-EDGE_BYTES:])[-EDGE_BYTES:]
            self._held, self._cut = bytearray(), CutLine(head.removeprefix(BOM).lstrip(), tail)
        else:
            self._held += part


def as_line(message: bytes) -> bytes:
    """In valid JSON, a line break can only be white space."""
    return message.replace(b"\n", b" ").replace(b"\r", b" ") + b"\n"


def loose_object(line: bytes) -> dict[str, Any] | None:
    """Good enough to find whose message it is. The inspector does the strict reading."""
    if not line.startswith(b"{"):
        return None
    with suppress(orjson.JSONDecodeError):
        return dict(orjson.loads(line))
    with suppress(ValueError, RecursionError):
        return dict(json.loads(line.decode()))  # it accepts a lone surrogate
    return None


def outline(line: bytes) -> dict[str, Any] | None:
    """As `loose_object`. Of a large line it reads only the two ends, so most of its body is left out."""
    if len(line) <= LARGE_BYTES or not line.startswith(b"{"):
        return loose_object(line)
    head, tail = line[:EDGE_BYTES], line[-EDGE_BYTES:]
    members, body = _outer_members(head, tail)
    if body is None or not (members.keys() & {"id", "method"}):
        return None
    names = loose_object(b"{%b}" % b",".join(_NAME_OF_A_CALL.findall(head + b" " + tail))) or {}
    return {**members, body.decode(): {**names, "_meta": names} if body == b"params" else {}}


def with_ends_changed(line: bytes, old: bytes, new: bytes) -> bytes:
    """For a large line, in which `outline` has found `old`."""
    head, tail = line[:EDGE_BYTES].replace(old, new), line[-EDGE_BYTES:].replace(old, new)
    return b"".join([head, memoryview(line)[EDGE_BYTES:-EDGE_BYTES], tail])


def skim(head: bytes, tail: bytes) -> Envelope:
    """What the two ends of a line say about its message. Other text may stand before the message."""
    head, tail = head[:EDGE_BYTES], tail[-EDGE_BYTES:]
    if b'"jsonrpc"' not in head + tail and b'"result"' not in head:
        return Envelope(None, has_method=False, may_be_answer=False)
    members, body = _outer_members(head, tail)
    has_method = "method" in members or body == b"params"
    is_message = "jsonrpc" in members or body == b"result"
    return Envelope(members.get("id"), has_method, is_message and not has_method)


def _outer_members(head: bytes, tail: bytes) -> tuple[dict[str, Any], bytes | None]:
    """Those of the envelope that stand at either end, and the name of the body."""
    start = max(head.find(b"{"), 0)
    first, last = _FIRST_MEMBERS.match(head, start), _LAST_MEMBERS.search(tail)
    found = (first[1] if first else b"") + (last[0][1:].rstrip(b" \t\r]")[:-1] if last else b"")
    return loose_object(b"{%b}" % found.rstrip(b",")) or {}, first[2] if first else None
