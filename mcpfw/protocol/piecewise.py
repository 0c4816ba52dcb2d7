"""Reading a large JSON text piece by piece, which bounds the parser's own memory and the time of each of its calls.

The parser checks every piece. So a cut in a wrong place can make a text fail, and can never change its value.
"""

import re
from collections.abc import Callable
from typing import Any

from mcpfw.protocol.errors import DuplicateKey, JsonError
from mcpfw.protocol.skipping import end_of_items, end_of_scalar, pieces_of_string

_SPACE = re.compile(rb"[ \t\r\n]{0,65536}+")


def read_in_pieces(raw: bytes, parse: Callable[[bytes], Any]) -> Any:
    """Raises `JsonError`. It recurses, so check the depth first."""
    reader = _Reader(raw, parse)
    value = reader.value()
    if reader.next_byte():
        raise JsonError
    return value


class _Reader:
    def __init__(self, raw: bytes, parse: Callable[[bytes], Any]) -> None:
        self._raw, self._parse, self._at = raw, parse, 0

    def next_byte(self) -> bytes:
        """The next that is not white space. It is empty at the end."""
        while (end := _SPACE.match(self._raw, self._at).end()) > self._at:  # type: ignore[union-attr]
            self._at = end
        return self._raw[self._at : self._at + 1]

    def value(self) -> Any:
        if self._takes(b"["):
            return [] if self._takes(b"]") else self._items()
        if self._takes(b"{"):
            return {} if self._takes(b"}") else self._members()
        if self.next_byte() == b'"':
            return self._string()
        start, self._at = self._at, end_of_scalar(self._raw, self._at)
        return self._parse(self._raw[start : self._at])

    def _items(self) -> list[Any]:
        items: list[Any] = []
        while True:
            while run := self._short_ones(b"[%b]"):
                items += run
            items.append(self.value())
            if self._ends_with(b"]"):
                return items

    def _members(self) -> dict[str, Any]:
        members: dict[str, Any] = {}
        while True:
            while run := self._short_ones(b"{%b}"):
                _add_new(members, run)
            key = self._string()
            if not self._takes(b":"):
                raise JsonError
            _add_new(members, {key: self.value()})
            if self._ends_with(b"}"):
                return members

    def _short_ones(self, brackets: bytes) -> Any:
        """The next items or members, each with its comma, as far as one piece holds them. None if it holds none."""
        start, self._at = self._at, end_of_items(self._raw, self._at)
        if self._at == start:
            return None
        if run := self._parse(brackets % self._raw[start : self._at - 1]):
            return run
        raise JsonError  # a comma with nothing before it

    def _string(self) -> str:
        if self.next_byte() != b'"':
            raise JsonError
        parts = []
        for start, self._at in pieces_of_string(self._raw, self._at):  # noqa: B020
            parts.append(self._parse(b'"%b"' % self._raw[start : self._at]))
        if not self._raw.startswith(b'"', self._at):
            raise JsonError
        self._at += 1
        return "".join(parts)

    def _ends_with(self, bracket: bytes) -> bool:
        if self._takes(b","):
            return False
        if self._takes(bracket):
            return True
        raise JsonError

    def _takes(self, mark: bytes) -> bool:
        is_next = self.next_byte() == mark
        self._at += is_next
        return is_next


def _add_new(members: dict[str, Any], more: dict[str, Any]) -> None:
    if not members.keys().isdisjoint(more):
        raise DuplicateKey
    members.update(more)
