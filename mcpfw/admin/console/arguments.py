"""A call's arguments, laid out for the person who decides."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

from mcpfw.admin.console import listings, markup
from mcpfw.admin.console.characters import has_hidden
from mcpfw.admin.console.comparing import Effort
from mcpfw.admin.console.lookalikes import OddName, odd_names
from mcpfw.admin.console.markup import MAX_CHARACTERS, MAX_PARTS, Html
from mcpfw.protocol.wirejson import Document

MAX_DEPTH = 6
_MAX_INDENTED_DEPTH = 16
_PARTS_FOR_A_VALUE = 4
_SHORT = 100
_MAX_NAMED = 5

_PLAIN_KEY = re.compile(r"[A-Za-z0-9_$@./-]{1,64}").fullmatch
_KEY_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_NEWER = {
    "old": ("new",),
    "before": ("after",),
    "search": ("replace", "replacement"),
    "find": ("replace", "replacement"),
    "original": ("new", "modified", "updated", "replacement"),
    "previous": ("new", "updated"),
}
_EMPTY: dict[type, str] = {str: "empty text", list: "empty list", dict: "empty object"}
_COMMAND_WORDS = {"command", "commands", "cmd", "script", "shell", "args", "argv", "code", "sql"}


class Value(NamedTuple):
    kind: str  # the template has a branch for each
    content: Any
    label: str = ""


class Field(NamedTuple):
    names: list[Html]  # two for a diff
    value: Value


@dataclass
class Section:
    """The arguments, or the other parameters."""

    json: Html
    value: Value | None = None
    left_out: int = 0  # how many members are only in `json`
    left_out_names: list[Html] = field(default_factory=list)


@dataclass
class Reading:
    sections: list[Section]
    has_hidden: bool
    odd_names: list[OddName]


class _Size(NamedTuple):
    characters: int
    parts: int
    depth: int


def exact_json(value: Any) -> Html:
    """The whole value as JSON. What would not show is a marked escape; a typed backslash is doubled, and unmarked."""
    size = _size(value)
    # Indenting costs time and space for each level of each value.
    indent = 2 if size.parts <= MAX_PARTS and size.depth <= _MAX_INDENTED_DEPTH else None
    return markup.block(json.dumps(value, indent=indent, ensure_ascii=False), exact=True)


def reading(*values: Any) -> Reading:
    layout = _Layout()
    sections = [layout.section(value) for value in values]
    return Reading(sections, has_hidden("\n".join(_texts(list(values)))), odd_names(_texts(layout.shown)))


def key_words(key: str) -> tuple[str, ...]:
    return tuple(word.lower() for word in _KEY_WORDS.findall(key)) if _PLAIN_KEY(key) else ()


def is_command(key: str) -> bool:
    return not _COMMAND_WORDS.isdisjoint(key_words(key))


def key_name(key: str) -> Html:
    """Any but a plain name is quoted, so that it cannot pass for another name or for the page's own words."""
    return markup.line(key if _PLAIN_KEY(key) else json.dumps(key, ensure_ascii=False))


class _Layout:
    """Lays out as much as the limits allow, the smallest members first."""

    def __init__(self) -> None:
        self.shown: list[Any] = []
        self._characters, self._parts = MAX_CHARACTERS, MAX_PARTS
        self._effort = Effort()

    def section(self, value: Any) -> Section:
        section = Section(exact_json(value))
        if not isinstance(value, dict) or len(value) > MAX_PARTS // _PARTS_FOR_A_VALUE:
            if self._admit(value, _size(value)):
                section.value = self._value(value, 0, False)
            return section
        sizes = {key: _size({key: member}) for key, member in value.items()}
        admitted = {key for key in sorted(sizes, key=sizes.__getitem__) if self._admit({key: value[key]}, sizes[key])}
        if admitted or not value:
            section.value = self._value({key: value[key] for key in value if key in admitted}, 0, False)
        section.left_out = len(value) - len(admitted)
        left_out = islice((key for key in value if key not in admitted), _MAX_NAMED)
        section.left_out_names = [key_name(key if len(key) <= _SHORT else key[:_SHORT] + "…") for key in left_out]
        return section

    def _admit(self, value: Any, size: _Size) -> bool:
        if size.characters > self._characters or size.parts > self._parts:
            return False
        self._characters -= size.characters
        self._parts -= size.parts
        self.shown.append(value)
        return True

    def _value(self, value: Any, depth: int, by_word: bool) -> Value:
        if isinstance(value, str) and value:
            if "\n" in value:
                return Value("lines", listings.listing(value, by_word))
            return Value("text", markup.line(value, by_word=by_word))
        if not value or not isinstance(value, dict | list):
            return Value("literal", json.dumps(value), _label(value))
        if depth >= MAX_DEPTH:
            return Value("json", exact_json(value))
        if isinstance(value, list):
            return Value("list", [self._value(item, depth + 1, by_word) for item in value])
        return Value("object", list(self._fields(value, depth + 1, by_word)))

    def _fields(self, members: dict[str, Any], depth: int, by_word: bool) -> Iterator[Field]:
        pairs = _pairs(members)
        newer = set(pairs.values())
        for key in sorted(members, key=lambda key: _SHORT + 1 if key in pairs else _bulk(members[key])):
            if key in pairs:
                diff = listings.diff(members[key], members[pairs[key]], self._effort, by_word or is_command(key))
                yield Field([key_name(key), key_name(pairs[key])], Value("diff", diff))
            elif key not in newer:
                yield Field([key_name(key)], self._value(members[key], depth, by_word or is_command(key)))


def _pairs(members: dict[str, Any]) -> dict[str, str]:
    """The key of each old text, with the key of its new text. No key is in two pairs."""
    unpaired = {key_words(key): key for key, value in members.items() if isinstance(value, str)}
    pairs = {}
    for words in list(unpaired):
        newer = ((*words[:at], new, *words[at + 1 :]) for at, word in enumerate(words) for new in _NEWER.get(word, ()))
        if words in unpaired and (partner := next((each for each in newer if each in unpaired), None)):
            old_key = unpaired.pop(words)
            pairs[old_key] = unpaired.pop(partner)
    return pairs


def _label(value: Any) -> str:
    if value is None or isinstance(value, bool):
        return ""
    if isinstance(value, float):  # the queue holds the nearest double, but the server gets the agent's own digits
        return "number, to 15 digits"
    return _EMPTY.get(type(value), "number")


def _bulk(value: Any) -> int:
    """For sorting. Short values count as equal, and so keep their order."""
    size = _size(value)
    bulk = size.characters + (_SHORT if isinstance(value, str) and "\n" in value else size.parts)
    return bulk if bulk > _SHORT else 0


def _size(value: Any) -> _Size:
    """Stops counting once it is past a limit."""
    characters = parts = depth = 0
    level = [value]
    while level and (parts := parts + _PARTS_FOR_A_VALUE * len(level)) <= MAX_PARTS:
        texts, below = list[str](), list[Any]()
        for each in level:
            if isinstance(each, dict):
                texts += each
                below += each.values()
            elif isinstance(each, list | tuple):
                below += each
            else:
                texts.append(str(each))
        characters += sum(map(len, texts))
        parts += markup.parts_in(" ".join(texts)) if characters <= MAX_CHARACTERS else 0
        level, depth = below, depth + 1
    return _Size(characters, parts, depth)


def _texts(value: Any) -> list[str]:
    document = Document(b"", value)
    return [*document.strings, *sorted(document.keys)]
