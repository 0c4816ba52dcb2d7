"""Where each value of a YAML document stands in its text."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ruamel.yaml import YAML, events


@dataclass
class Node:
    """An alias is a node of its own, at its own place. A value that is left out has no length."""

    start: int
    end: int
    text: str | None = None  # a scalar's
    is_flow: bool = False  # between brackets or braces
    items: dict[str | int, "Item"] = field(default_factory=dict)


@dataclass
class Item:
    start: int  # of its key, or of its dash in a block list
    node: Node


def read_nodes(text: str) -> Node:
    parsed = (event for event in YAML(typ="safe", pure=True).parse(text))
    return _node(next(event for event in parsed if isinstance(event, events.NodeEvent)), parsed, text)


def _node(event: Any, rest: Iterator[Any], text: str) -> Node:
    node = Node(event.start_mark.index, event.end_mark.index, getattr(event, "value", None))
    if not isinstance(event, events.CollectionStartEvent):
        node.end = node.start + len(text[node.start : node.end].rstrip())  # a block of text takes in its line breaks
        return node
    node.is_flow = bool(event.flow_style)
    while not isinstance(inner := next(rest), events.CollectionEndEvent):
        first = _node(inner, rest, text)
        if isinstance(event, events.MappingStartEvent):
            item = node.items[first.text or ""] = Item(first.start, _node(next(rest), rest, text))
            if item.node.start == item.node.end:
                item.node.start = item.node.end = text.find(":", first.end) + 1
        else:
            start = first.start if node.is_flow else text.rfind("-", 0, first.start)
            item = node.items[len(node.items)] = Item(start, first)
        node.end = item.node.end
    if node.is_flow:
        node.end = inner.end_mark.index
    return node
