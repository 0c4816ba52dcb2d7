"""Changing values in a YAML file that a person keeps. Its comments, layout, line endings and BOM stay."""

import codecs
import copy
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from mcpfw.config.files import Place, YamlFile, read_text
from mcpfw.policy.drafting.draft import DESCRIPTION_MARK
from mcpfw.policy.editing.yaml_nodes import Item, Node, read_nodes
from mcpfw.util.errors import ConfigError
from mcpfw.util.text import quoted

_Splice = tuple[int, int, str]
_COMMA = re.compile(r"(?:\s|#.*)*+(,[ \t]*)")


class YamlEditor:
    """Each edit is made twice, in the text and in the values. If the two disagree, it raises `ConfigError`."""

    def __init__(self, name: str, text: str, newline: str = "\n", encoding: str = "utf-8") -> None:
        self._newline, self._encoding = newline, encoding
        self.text = text
        self.file = YamlFile(name, text)

    @classmethod
    def read(cls, path: Path) -> Self:
        text, raw = read_text(path), path.read_bytes()
        newline = "\r\n" if b"\r\n" in raw else "\n"
        return cls(str(path), text, newline, "utf-8-sig" if raw.startswith(codecs.BOM_UTF8) else "utf-8")

    @property
    def content(self) -> bytes:
        return self.text.replace("\n", self._newline).encode(self._encoding)

    def add(self, place: Place, lines: Sequence[str], *, first: bool = False) -> None:
        """Put keys or list items, written as lines of block YAML, in the collection at `place`. It need not exist."""
        path = self._path(place)
        for key in reversed(place[len(path) - 1 :]):
            lines = [f"{key}:", *_indented(lines, 2)]
        place = place[: len(path) - 1]
        added, expected = YamlFile("", "\n".join(lines)).value, {"": copy.deepcopy(self.file.value)}
        holder, step = _holder(expected, ("", *place))
        old = holder.get(step) if isinstance(holder, dict) else holder[step]
        holder[step] = (old or {}) | added if isinstance(added, dict) else _joined(old or [], added, first)
        self._apply(self._insertion(path, lines, added, first and isinstance(added, list)), expected[""], place)

    def replace(self, texts: Mapping[tuple[str | int, ...], str]) -> None:
        expected, root, splices = copy.deepcopy(self.file.value), read_nodes(self.text), []
        for place, text in texts.items():
            holder, step = _holder(expected, place)
            holder[step] = text
            if len(path := self._path(place, root)) > len(place):  # or else it lies behind an alias
                splices.append((path[-1].node.start, path[-1].node.end, quoted(text)))
        self._apply(splices, expected, next(iter(texts), ()))

    def remove(self, places: Iterable[Place]) -> None:
        expected, root = copy.deepcopy(self.file.value), read_nodes(self.text)
        splices: list[_Splice] = []
        steps_by_parent: dict[tuple[str | int, ...], list[Any]] = {}
        for *parent, step in places:
            steps_by_parent.setdefault(tuple(parent), []).append(step)
        for parent_place in sorted(steps_by_parent, key=len, reverse=True):  # so that no index has moved yet
            steps = steps_by_parent[parent_place]
            for step in sorted(steps, reverse=True):
                del _holder(expected, (*parent_place, step))[0][step]
            node = (path := self._path(parent_place, root))[-1].node
            if len(path) > len(parent_place) and node.items.keys() >= set(steps):
                splices += self._flow_cuts(node, steps) if node.is_flow else self._block_cuts(node, steps)
        self._apply(splices, expected, next(iter(steps_by_parent), ()))

    def _path(self, place: Place, root: Node | None = None) -> list[Item]:
        """From the document down, as far as `place` exists."""
        path = [Item(0, root or read_nodes(self.text))]
        for step in place:
            if step not in path[-1].node.items:
                break
            path.append(path[-1].node.items[step])
        return path

    def _insertion(self, path: list[Item], lines: Sequence[str], added: Any, first: bool) -> list[_Splice]:
        node, items = path[-1].node, list(path[-1].node.items.values())
        if items and node.is_flow:
            at, inner = items[0].start if first else items[-1].node.end, _flow(added)[1:-1]
            return [(at, at, f"{inner}, " if first else f", {inner}")]
        if not items and (len(path) == 1 or path[-2].node.is_flow):
            return [(node.start, node.end, " " * (node.start == node.end) + _flow(added))]
        if not items:  # `key:`, `key: null` or `key: []`
            at, cut = self._line_end(node.end), len(self.text[: node.start].rstrip(" \t"))
            return [(cut, node.end, ""), (at, at, "\n" + _block(lines, self._column(path[-1]) + 2))]
        if first:
            at = self._line_start(items[0].start)
            return [(at, at, _block(lines, self._column(items[0])) + "\n")]
        at = self._block_end(items[-1])
        return [(at, at, "\n" + _block(lines, self._column(items[0])))]

    def _block_cuts(self, parent: Node, steps: list[Any]) -> Iterable[_Splice]:
        for item in (parent.items[step] for step in steps):
            start, end = self._line_start(item.start), self._block_end(item)
            above = self._line_start(max(start - 1, 0))
            is_spaced = start - above == 1 and self.text[end + 1 : end + 2] in ("", "\n")
            if is_spaced or self.text[above:start].lstrip().startswith(DESCRIPTION_MARK):
                start = above
            yield max(start - 1, 0), end, ""

    def _flow_cuts(self, parent: Node, steps: list[Any]) -> Iterable[_Splice]:
        kept = [item for step, item in parent.items.items() if step not in steps]
        for item in (parent.items[step] for step in steps):
            yield item.start, item.node.end, ""
            comma = _COMMA.match(self.text, item.node.end)
            if not comma and kept:  # it was the last, so the comma that goes is the one before it
                comma = _COMMA.match(self.text, kept[-1].node.end)
            if comma:
                yield *comma.span(1), ""

    def _block_end(self, item: Item) -> int:
        """The end of its last line. Comments that follow it and are indented more belong to it."""
        comments = re.compile(rf"(?:\n {{{self._column(item) + 1},}}#.*)*")
        return found.end() if (found := comments.match(self.text, self._line_end(item.node.end))) else item.node.end

    def _line_start(self, at: int) -> int:
        return self.text.rfind("\n", 0, at) + 1

    def _line_end(self, at: int) -> int:
        return len(self.text) if (end := self.text.find("\n", at)) < 0 else end

    def _column(self, item: Item) -> int:
        return item.start - self._line_start(item.start)

    def _apply(self, splices: Iterable[_Splice], expected: Any, place: Place) -> None:
        parts, done = [], 0
        for start, end, new in sorted(splices):
            parts += [self.text[done:start], new]
            done = max(done, end)
        text = "".join(parts) + self.text[done:]
        try:
            file = YamlFile(self.file.name, text)
        except ConfigError:
            file = None
        if file is None or _without_empties(file.value) != _without_empties(expected):
            raise self.file.error(place, "cannot be changed by itself; write out the anchors and aliases that it uses")
        self.text, self.file = text, file


def _holder(document: Any, place: Place) -> tuple[Any, Any]:
    for step in place[:-1]:
        document = document[step]
    return document, place[-1]


def _joined(old: list[Any], added: list[Any], first: bool) -> list[Any]:
    return added + old if first else old + added


def _without_empties(value: Any) -> Any:
    """A block that loses its last item reads as no value."""
    if isinstance(value, dict):
        return {key: _without_empties(item) for key, item in value.items()} or None
    return (list(map(_without_empties, value)) or None) if isinstance(value, list) else value


def _indented(lines: Iterable[str], columns: int) -> list[str]:
    return [line and " " * columns + line for line in lines]


def _block(lines: Iterable[str], columns: int) -> str:
    return "\n".join(_indented(lines, columns))


def _flow(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{quoted(key)}: {_flow(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_flow, value))}]"
    return quoted(value) if isinstance(value, str) else str(value).lower()
