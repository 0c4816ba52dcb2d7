"""Writing a changed message so that each value which did not change keeps its bytes.

To encode the whole message again would round `0.123456789012345678901234`, and respell escapes.
"""

import io
from collections.abc import Iterable
from typing import Any

from mcpfw.protocol import wirejson
from mcpfw.protocol.skipping import end_of_value, start_of_token
from mcpfw.protocol.wirejson import Document
from mcpfw.util.pieces import in_pieces

_Parts = list[bytes | str | slice]  # new bytes, a string that is yet to be escaped, and stretches of the old text


def spliced(raw: bytes, old: Any, new: Any) -> bytes:
    """`new`, which is a changed copy of `old`, as JSON. `old` is the value of `raw`."""
    return _Splicer(raw).run(old, new)[0]


def with_places_filled(raw: bytes, values: Iterable[tuple[slice, Any]]) -> bytes:
    """`raw` with each value written over its place."""
    view, done = memoryview(raw), 0
    parts: list[bytes | memoryview] = []
    for place, value in sorted(values, key=lambda pair: pair[0].start):
        parts += [view[done : place.start], wirejson.encode(value)]
        done = place.stop
    return b"".join([*parts, view[done:]])


def changed(document: Document, value: Any) -> Document:
    document.forget_text()
    raw, as_read = _Splicer(document.raw).run(document.value, value)
    # A large one shares what did not change, unless that is a plugin's read-only view.
    may_share = document.is_large and type(document.value) is dict
    return Document(raw, as_read) if may_share else wirejson.parse(raw, wirejson.TRUSTED)


class _Splicer:
    """It reads the old text once, from left to right. With each text it gives the value that a parser would read."""

    def __init__(self, raw: bytes) -> None:
        self._raw, self._at = raw, 0

    def run(self, old: Any, new: Any) -> tuple[bytes, Any]:
        start, view = self._next_token(), memoryview(self._raw)
        parts, value = self._write(old, new)
        written = io.BytesIO()
        for part in parts or [slice(start, self._at)]:
            if isinstance(part, str):
                written.writelines(wirejson.encode(piece)[1:-1] for piece in in_pieces(part))
            else:
                written.write(view[part] if isinstance(part, slice) else part)
        return written.getvalue(), value

    def _write(self, old: Any, new: Any) -> tuple[_Parts | None, Any]:
        """For `new`, which takes the place of the next value in the old text. No parts means no change."""
        if new is not old and isinstance(old, dict) and isinstance(new, dict):
            return self._members(old, new)
        if new is not old and isinstance(old, list) and isinstance(new, list):
            return self._items(old, new)
        self._skip()
        return (None, old) if new is old or (type(new) is type(old) and new == old) else _encoded(new)

    def _members(self, old: dict[str, Any], new: dict[str, Any]) -> tuple[_Parts | None, Any]:
        self._at = self._next_token() + 1
        kept: dict[str, tuple[_Parts, Any]] = {}
        is_same = list(old) == list(new)
        for key, item in old.items():
            name = self._skip()
            if key in new:
                start = self._next_token()
                parts, value = self._write(item, new[key])
                kept[key], is_same = ([name, b":", *(parts or [slice(start, self._at)])], value), is_same and not parts
            else:
                self._skip()
        self._at = self._next_token() + 1
        if is_same:
            return None, old
        written: _Parts = []
        members = {}
        for key, item in new.items():
            if key in kept:
                parts, members[key] = kept[key]
            else:
                member = wirejson.encode({key: item})
                parts = [member[1:-1]]
                members.update(wirejson.parse(member, wirejson.TRUSTED).value)
            written += [b",", *parts]
        if len(members) != len(new):  # as with the keys 1 and "1"
            raise wirejson.DuplicateKey
        return [b"{", *written[1:], b"}"], members

    def _items(self, old: list[Any], new: list[Any]) -> tuple[_Parts | None, Any]:
        self._at = self._next_token() + 1
        written: _Parts = []
        items: list[Any] = []
        is_same = len(old) == len(new)

        def add(parts: _Parts, value: Any) -> None:
            written.extend([b",", *parts])
            items.append(value)

        for index, item in enumerate(old):
            # While one list has more left than the other, an item that differs was added or removed.
            while len(new) - len(items) > len(old) - index and new[len(items)] != item:
                add(*_encoded(new[len(items)]))
            if len(new) - len(items) < len(old) - index and new[len(items) : len(items) + 1] != [item]:
                self._skip()
                continue
            last_end, start = self._at, self._next_token()
            parts, value = self._write(item, new[len(items)])
            if not parts and written and isinstance(last := written[-1], slice) and last.stop == last_end:
                written[-1] = slice(last.start, self._at)  # or a long list would have a part for each item
                items.append(value)
            else:
                add(parts or [slice(start, self._at)], value)
            is_same = is_same and not parts
        self._at = self._next_token() + 1
        for item in new[len(items) :]:
            add(*_encoded(item))
        return (None, old) if is_same else ([b"[", *written[1:], b"]"], items)

    def _next_token(self) -> int:
        self._at = start_of_token(self._raw, self._at)
        return self._at

    def _skip(self) -> slice:
        """Pass over one key or value, and give its place."""
        start = self._next_token()
        self._at = end_of_value(self._raw, start)
        return slice(start, self._at)


def _encoded(value: Any) -> tuple[_Parts, Any]:
    if type(value) is str:
        return [b'"', value, b'"'], value
    raw = wirejson.encode(value)
    return [raw], wirejson.parse(raw, wirejson.TRUSTED).value
