"""The arguments that the policy names as text. Path patterns are not tried on them."""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from mcpfw.policy.patterns import Globs
from mcpfw.policy.servers import globs_for_server
from mcpfw.protocol.tree import steps_of


class TextPlace:
    """One node in the tree of a tool's text arguments. A walk over the arguments follows it step by step."""

    def __init__(self) -> None:
        self.is_text = False
        self._children: dict[str, TextPlace] = {}

    def add(self, written: str) -> None:
        place = self
        for step in steps_of(written):
            place = place._children.setdefault(step, TextPlace())
        place.is_text = True

    def member(self, key: str) -> "TextPlace | None":
        return self._children.get(key) or self._children.get("*")

    def item(self) -> "TextPlace | None":
        return self._children.get("*")


class TextEntry(NamedTuple):
    tools: Globs
    arguments: tuple[str, ...]


class TextArguments:
    def __init__(self, entries: Iterable[TextEntry]) -> None:
        self._entries = tuple(entries)
        self.of_tool = lru_cache(maxsize=4096)(self._of_tool)
        """Ask it only about pinned tools, so that no name of an agent's choice is kept."""

    def for_server(self, name: str) -> "TextArguments":
        return TextArguments(entry._replace(tools=globs_for_server(entry.tools, name)) for entry in self._entries)

    def _of_tool(self, tool: str) -> TextPlace | None:
        places = [place for entry in self._entries if entry.tools.match(tool) for place in entry.arguments]
        root = TextPlace()
        for place in places:
            root.add(place)
        return root if places else None
