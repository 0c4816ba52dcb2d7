"""Messages that come one to a line, as on stdio, and what can be told about a line that cannot be parsed."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import orjson

from mcpfw.protocol.jsonrpc import RequestId
from mcpfw.protocol.sse import BOM

EDGE_BYTES = 512

# SDKs put a message's own members before or after its body, so both ends of a line are searched.
_MEMBER = rb'\s*"(?:jsonrpc|id|method)"\s*:\s*(?:-?\d{1,40}|"(?:[^"\\]|\\.){0,200}")\s*'
_FIRST_MEMBERS = re.compile(rb'\{((?:%b,){0,3})\s*(?:"(result|error|params)"\s*:)?' % _MEMBER)
_LAST_MEMBERS = re.compile(rb"(?:,%b){1,3}\}[\s\]]*\Z" % _MEMBER)

_VERSION, _ID = rb'"jsonrpc": ?"2\.0"', rb'"id": ?([0-9]{1,18}|"[\w-]{0,64}")'
_RESULT_START = re.compile(rb'\{(?:%b, ?)?(?:%b, ?)?(?:%b, ?)?"result": ?\{' % (_VERSION, _ID, _VERSION))
_RESULT_END = re.compile(rb", ?%b(?:, ?%b)?\}\Z" % (_ID, _VERSION))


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


def place_of_result_id(line: bytes) -> slice | None:
    """For a result in the form that the SDKs write. It reads only the two ends of the line."""
    if not (head := _RESULT_START.match(line, 0, EDGE_BYTES)):
        return None
    found = head if head[1] else _RESULT_END.search(line, max(0, len(line) - EDGE_BYTES))
    return slice(*found.span(1)) if found else None


def skim(head: bytes, tail: bytes) -> Envelope:
    """What the two ends of a line say about its message. Other text may stand before the message."""
    head, tail = head[:EDGE_BYTES], tail[-EDGE_BYTES:]
    if b'"jsonrpc"' not in head + tail and b'"result"' not in head:
        return Envelope(None, has_method=False, may_be_answer=False)
    start = max(head.find(b"{"), 0)
    first, last = _FIRST_MEMBERS.match(head, start), _LAST_MEMBERS.search(tail)
    found = (first[1] if first else b"") + (last[0][1:].rstrip(b" \t\r]")[:-1] if last else b"")
    members = loose_object(b"{%b}" % found.rstrip(b",")) or {}
    body = first[2] if first else None
    has_method = "method" in members or body == b"params"
    is_message = "jsonrpc" in members or body == b"result"
    return Envelope(members.get("id"), has_method, is_message and not has_method)
