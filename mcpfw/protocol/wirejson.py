"""The one reader of JSON from the wire. Two parsers that disagree are a bypass, so what is ambiguous is refused."""

import hashlib
import json
import math
from dataclasses import dataclass
from functools import cache
from typing import Any

import orjson

from mcpfw.util.patternset import PatternSet

SEPARATOR = "\n\0\n"  # each string starts and ends a line, and the NUL keeps a phrase from running into the next
_WIDE_INTEGER = float(2**63)  # from here on, orjson may have read an integer as a float
_SPARSE = 4096  # with so many bytes to a member, counting the keys is cheaper than writing the value out


class JsonError(ValueError):
    """The bytes are not JSON."""


class DuplicateKey(JsonError):
    """An object names one key twice."""


class TooComplex(JsonError):
    """The value is past the depth or node limit."""


@dataclass(frozen=True, slots=True)
class JsonLimits:
    depth: int
    nodes: int


TRUSTED = JsonLimits(depth=250, nodes=2**62)


class Document:
    """A JSON value with the bytes that it came from, and what one walk over it found."""

    __slots__ = ("_text", "keys", "members", "raw", "strings", "value", "wide")

    def __init__(self, raw: bytes, value: Any, limits: JsonLimits = TRUSTED) -> None:
        self.raw = raw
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
        """Every key, then every string, decoded, with SEPARATOR between them."""
        if self._text is None:
            self._text = utf8(SEPARATOR.join([*self.keys, *self.strings]))
        return self._text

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
    """Read `raw` with orjson, and again with the exact parser wherever orjson may have lost something."""
    try:
        document = Document(raw, orjson.loads(raw), limits)
        if not document.wide and _no_member_lost(document):
            return document
    except orjson.JSONDecodeError:
        pass  # it also rejects a lone surrogate, which is ordinary text here
    except TooComplex:
        pass  # the exact parser decides, so that a duplicate key gives one answer whatever it hides
    return parse_exactly(raw, limits)


def parse_exactly(raw: bytes, limits: JsonLimits) -> Document:
    try:
        value = json.loads(raw.decode(), object_pairs_hook=_unique, parse_float=_finite, parse_constant=_finite)
    except RecursionError:
        raise TooComplex from None
    except JsonError:
        raise
    except ValueError as error:
        raise JsonError from error
    return Document(raw, value, limits)


def _no_member_lost(document: Document) -> bool:
    raw, members = document.raw, document.members
    if len(raw) > _SPARSE * members and len(_key_ends().hits(raw, members + 1)) == members:
        return True
    again = orjson.dumps(document.value)
    # Each member has a colon, so one dropped as a duplicate lowers their count; only an escaped colon raises it.
    return raw == again or (raw.count(b":") == again.count(b":") and not _escaped_colon().found_in(raw))


@cache
def _key_ends() -> PatternSet:
    """Matches at the colon of every member, and seldom elsewhere."""
    return PatternSet([rb'[^\\](?:\\\\)*":', rb'"[ \t\r\n]+:'])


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


def utf8(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")
