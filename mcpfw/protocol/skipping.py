"""Finding where JSON values end, without building them. It checks nothing, and reads one piece at a time."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import cache

from mcpfw.util import pieces
from mcpfw.util.patternset import PatternSet

_STRING = rb'"(?:[^"\\]++|\\.)*+"'
_LONGEST_ESCAPE = 6
_LEVELS = 64  # that one match can pass over


def _container(levels: int) -> bytes:
    inner = b"|" + _container(levels - 1) if levels > 1 else b""
    return rb'[\[{](?:[^"\[\]{}]++|%b%b)*+[\]}]' % (_STRING, inner)


_WHOLE = b"%b|%b" % (_STRING, _container(_LEVELS))
_SHORT_VALUE = re.compile(_WHOLE)
_CONTENT = re.compile(rb'(?:[^"\[\]{}]++|%b)*+' % _WHOLE)
_ITEMS = re.compile(rb'(?:(?:[^"\[\]{},]++|%b)*+,)*+' % _WHOLE)
_PUNCTUATION = re.compile(rb"[ \t\r\n,:]*")
_SCALAR = re.compile(rb"[\w.+-]*+")
_CHARACTERS = re.compile(rb'(?:[^"\\]++|\\u....|\\[^u])*+')
_REST_OF_CHARACTER = re.compile(rb"\\u[dD][c-fC-F]..|[\x80-\xbf]{0,3}")


def end_of_value(raw: bytes, at: int) -> int:
    """For the value that starts at `at`, in valid JSON."""
    if short := _SHORT_VALUE.match(raw, at, at + pieces.PIECE_BYTES):
        return short.end()
    if raw[at] not in b'"[{':
        return end_of_scalar(raw, at)
    depth = 0
    while True:
        if raw[at] == ord('"'):
            *_, (_, at) = pieces_of_string(raw, at)
        else:
            depth += (raw[at] in b"[{") - (raw[at] in b"]}")
        if not depth:
            return at + 1
        at = _end(_CONTENT, raw, at + 1)


def start_of_token(raw: bytes, at: int) -> int:
    return _PUNCTUATION.match(raw, at).end()  # type: ignore[union-attr]


def place_of(raw: bytes, keys: Iterable[str]) -> slice:
    """Where the value under these keys stands. `raw` must be valid JSON, and have such a value."""
    at = start_of_token(raw, 0)
    for key in keys:
        at += 1
        while True:
            start = start_of_token(raw, at)
            end = end_of_value(raw, start)
            at = start_of_token(raw, end)
            if _text_of(raw[start:end]) == key:
                break
            at = end_of_value(raw, at)
    return slice(at, end_of_value(raw, at))


def _text_of(string: bytes) -> str:
    return str(json.loads(string)) if b"\\" in string else string[1:-1].decode()


def end_of_scalar(raw: bytes, at: int) -> int:
    return _SCALAR.match(raw, at).end()  # type: ignore[union-attr]


def end_of_items(raw: bytes, at: int) -> int:
    """Past the comma of the last item or member that ends within one piece. If none does, it is `at`."""
    return _end(_ITEMS, raw, at)


def pieces_of_string(raw: bytes, at: int) -> Iterator[tuple[int, int]]:
    """For the string that opens at `at`. None splits a character. The last ends at the quote, or at a fault."""
    start = at + 1
    while True:
        piece = raw[start : start + pieces.PIECE_BYTES]
        if (quote := closing_quote_in(piece)) is not None:
            end = start + quote
        else:  # only the last escape can be unfinished
            last = start + len(piece[:-_LONGEST_ESCAPE].rstrip(b"\\"))
            end = _end(_REST_OF_CHARACTER, raw, last + _end(_CHARACTERS, piece[last - start :], 0))
        yield start, end
        if end == start or raw.startswith(b'"', end):
            return
        start = end


def closing_quote_in(piece: bytes) -> int | None:
    """For a piece that starts between two characters of a string."""
    found = _closing_quote().hits(piece, 1)
    return found[0][1] - 1 if found else None


@cache
def _closing_quote() -> PatternSet:
    return PatternSet([rb'(?:^|[^\\])(?:\\\\)*"'], is_built_in=True)


def _end(pattern: re.Pattern[bytes], raw: bytes, at: int) -> int:
    return pattern.match(raw, at, at + pieces.PIECE_BYTES).end()  # type: ignore[union-attr]
