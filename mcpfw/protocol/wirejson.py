"""The one reader of JSON from the wire. Two parsers that disagree are a bypass, so what is ambiguous is refused."""

import hashlib
import io
import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import chain
from typing import Any

import orjson

from mcpfw.protocol.errors import DuplicateKey as DuplicateKey
from mcpfw.protocol.errors import JsonError as JsonError
from mcpfw.protocol.errors import TooComplex as TooComplex
from mcpfw.protocol.measuring import is_within
from mcpfw.protocol.piecewise import read_in_pieces
from mcpfw.util.patternset import PatternSet
from mcpfw.util.pieces import LARGE_BYTES, PIECE_BYTES, in_pieces

SEPARATOR = "\n\0\n"  # each string starts and ends a line, and the NUL keeps a phrase from running into the next
_WIDE_INTEGER = float(2**63)  # from here on, orjson may have read an integer as a float
_FEW_STRINGS = 16
_PARTS_AT_ONCE = 1024
_SPARSE = 4096  # with so many bytes to a member, counting the keys is cheaper than writing the value out


@dataclass(frozen=True, slots=True)
class JsonLimits:
    depth: int
    nodes: int


TRUSTED = JsonLimits(depth=250, nodes=2**62)


class Document:
    """A JSON value with the bytes that it came from, and what one walk over it found."""

    __slots__ = ("_text", "is_large", "keys", "members", "raw", "strings", "value", "wide")

    def __init__(self, raw: bytes, value: Any, limits: JsonLimits = TRUSTED) -> None:
        self.raw = raw
        self.is_large = len(raw) > LARGE_BYTES
        self.value = value
        self.keys: set[str] = set()
        self.strings: list[str] = []
        self.wide = False
        self._text: bytes | None = None
        self._survey(limits)

    @classmethod
    def of(cls, value: Any) -> "Document":
        """The document for a value that the firewall built or changed."""
        return parse(encode(value), TRUSTED)

    @property
    def text(self) -> bytes:
        """`parts` in UTF-8, with SEPARATOR between them."""
        if self._text is None:
            self._text = _joined_in_pieces(self.parts()) if self.is_large else utf8(SEPARATOR.join(self.parts()))
        return self._text

    def forget_text(self) -> None:
        """To save a large message's memory. The text is made again if it is asked for."""
        if self.is_large:
            self._text = None

    def parts(self) -> list[str]:
        """Every key, then every string. A text that `structuredContent` repeats is there once."""
        if "structuredContent" not in self.keys or len(self.strings) > _FEW_STRINGS:
            return [*self.keys, *self.strings]
        return [*self.keys, *(text for at, text in enumerate(self.strings) if self.strings.index(text) == at)]

    def _survey(self, limits: JsonLimits) -> None:
        keys, strings = self.keys, self.strings
        level, depth, nodes, items = [self.value], 0, 1, 0
        while level:
            below: list[Any] = []
            nested = False
            for node in level:
                kind = type(node)
                if kind is str:
                    strings.append(node)
                elif kind is dict:
                    keys.update(node)
                    below += node.values()
                    nested = True
                elif kind is list:
                    below += node
                    items += len(node)
                    nested = True
                elif kind is float and not -_WIDE_INTEGER < node < _WIDE_INTEGER:
                    self.wide = True
            depth += nested
            nodes += len(below)
            if depth > limits.depth or nodes > limits.nodes:
                raise TooComplex
            level = below
        self.members = nodes - 1 - items


def parse(raw: bytes, limits: JsonLimits) -> Document:
    return parse_in_pieces(raw, limits) if len(raw) > LARGE_BYTES else parse_whole(raw, limits)


def parse_in_pieces(raw: bytes, limits: JsonLimits) -> Document:
    _check_limits(raw, limits)
    return Document(raw, read_in_pieces(raw, _value_of_piece), limits)


def _value_of_piece(raw: bytes) -> Any:
    """Equal strings become one object. In a table, their copies would take more memory than all else."""
    document = parse_whole(raw, TRUSTED)
    distinct = {text: text for text in document.strings} if len(document.strings) > _FEW_STRINGS else {}
    pending = [document.value] if 0 < 2 * len(distinct) < len(document.strings) else []
    while pending:
        container = pending.pop()
        for step, item in container.items() if type(container) is dict else enumerate(container):
            if (kind := type(item)) is str:
                container[step] = distinct[item]
            elif kind is dict or kind is list:
                pending.append(item)
    return document.value


def parse_whole(raw: bytes, limits: JsonLimits) -> Document:
    """Read `raw` with orjson, and again with the exact parser wherever orjson may have lost something."""
    try:
        document = Document(raw, orjson.loads(raw), limits)
        if not document.wide and _no_member_lost(document):
            return document
    except orjson.JSONDecodeError:
        pass  # it also rejects a lone surrogate, which is ordinary text here
    return parse_exactly(raw, limits)


def parse_exactly(raw: bytes, limits: JsonLimits) -> Document:
    _check_limits(raw, limits)
    try:
        value = json.loads(raw.decode(), object_pairs_hook=_unique, parse_float=_finite, parse_constant=_finite)
    except RecursionError:
        raise TooComplex from None
    except JsonError:
        raise
    except ValueError as error:
        raise JsonError from error
    return Document(raw, value, limits)


def _check_limits(raw: bytes, limits: JsonLimits) -> None:
    if not is_within(raw, limits.depth, limits.nodes):
        raise TooComplex


def _joined_in_pieces(parts: list[str]) -> bytes:
    """One wide character would make a whole joined string take four bytes for each."""
    joined, separator = io.BytesIO(), SEPARATOR.encode()
    for start in range(0, len(parts), _PARTS_AT_ONCE):
        some = parts[start : start + _PARTS_AT_ONCE]
        for part in some if sum(map(len, some)) > PIECE_BYTES else [SEPARATOR.join(some)]:
            joined.writelines(map(utf8, in_pieces(part)))
            joined.write(separator)
    joined.truncate(max(0, joined.tell() - len(separator)))
    return joined.getvalue()


def _no_member_lost(document: Document) -> bool:
    raw, members = document.raw, document.members
    if len(raw) > _SPARSE * members and len(_key_ends().hits(raw, members + 1)) == members:
        return True
    again = orjson.dumps(document.value)
    # Each member has a colon, so one dropped as a duplicate lowers their count; only an escaped colon raises it.
    return raw == again or (raw.count(b":") == again.count(b":") and not _escaped_colon().found_in(raw))


@cache
def _key_ends() -> PatternSet:
    """Matches at the colon of every member, and seldom elsewhere. Each pattern ends in a rare literal, for speed."""
    return PatternSet([rb'[^\\](?:\\\\)*":', rb'"[ \t\r\n]* :', rb"[\t\r\n]:"])


@cache
def _escaped_colon() -> PatternSet:
    return PatternSet([rb"[^\\](?:\\\\)*\\u003[aA]"])


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) != len(pairs):
        raise DuplicateKey
    return members


def _finite(text: str) -> float:
    number = float(text)
    if not math.isfinite(number):
        raise JsonError
    return number


def encode(value: Any) -> bytes:
    try:
        return orjson.dumps(value)
    except orjson.JSONEncodeError:  # a wide integer or a lone surrogate
        return json.dumps(value, separators=(",", ":"), allow_nan=False).encode()


def canonical(value: Any) -> bytes:
    """The form that is hashed: sorted keys, no spaces, non-ASCII unescaped."""
    return utf8(json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False))


def digest(value: Any) -> str:
    return hashlib.sha256(canonical(value)).hexdigest()


def digest_in_pieces(value: Any) -> str:
    """`digest`, for a large value."""
    state = hashlib.sha256()
    for piece in _canonical_pieces(value):
        state.update(piece)
    return state.hexdigest()


def _canonical_pieces(value: Any) -> Iterator[bytes]:
    if isinstance(value, str) and len(value) > PIECE_BYTES:
        yield from chain([b'"'], (canonical(piece)[1:-1] for piece in in_pieces(value)), [b'"'])
    elif isinstance(value, dict) and value:
        for at, key in enumerate(sorted(value)):
            yield from chain([b"," if at else b"{", canonical(key), b":"], _canonical_pieces(value[key]))
        yield b"}"
    elif isinstance(value, list) and value:
        step = _PARTS_AT_ONCE if len(value) > _PARTS_AT_ONCE else 1
        for at in range(0, len(value), step):
            yield b"," if at else b"["
            yield from _canonical_pieces(value[at]) if step == 1 else [canonical(value[at : at + step])[1:-1]]
        yield b"]"
    else:
        yield canonical(value)


def utf8(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")
