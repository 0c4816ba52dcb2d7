"""Comparing what a server lists with the pin. It changes no state, so a large list can be compared in a thread."""

import json
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from mcpfw.catalog.apps import any_has_ui
from mcpfw.catalog.compare import ABSENT, Change, Status, changes, same_schemas
from mcpfw.catalog.model import Catalog, PinnedTool
from mcpfw.config.files import dotted
from mcpfw.protocol import wirejson
from mcpfw.util.text import short_name, visible

MAX_NEW_TOOLS = 200
MAX_CHANGES = 20
MAX_EXCERPT = 400
MAX_DEFINITION_BYTES = 64 * 1024
_CONTEXT = 60


Diff = tuple[dict[str, str | None], ...]


@dataclass(slots=True)
class ToolDrift:
    """How a tool, or the instructions, differ from the pin."""

    status: Status
    digest: str = ""  # of what the server sent, so that the same change is logged once
    diff: Diff = field(default=(), compare=False)
    since: float = field(default_factory=time.time, compare=False)
    live: str = field(default="", compare=False)  # all that the server sent, as JSON; empty if it was not kept

    @property
    def size(self) -> int:
        return len(self.live.encode())


class Differences:
    """How the entries of one page of tools differ from `catalog`."""

    def __init__(self, catalog: Catalog, entries: list[Any]) -> None:
        self.catalog, self.entries = catalog, entries
        self.has_ui = any_has_ui(entries)
        self.is_as_pinned = True
        self.listed: set[str] = set()  # of the pinned names
        self.changed: dict[str, ToolDrift] = {}
        self.new: dict[str, ToolDrift] = {}
        for entry in entries:
            name = entry.get("name") if isinstance(entry, dict) else None
            if isinstance(name, str) and (pinned := catalog.tools.get(name)):
                self._compare(pinned, entry)
                continue
            self.is_as_pinned = False
            if isinstance(name, str) and len(self.new) < MAX_NEW_TOOLS:
                self._note_new(short_name(name), entry)

    def _compare(self, pinned: PinnedTool, entry: dict[str, Any]) -> None:
        """Of the entries under one name, the worst counts."""
        self.listed.add(pinned.name)
        if pinned.is_same(entry):
            return
        self.is_as_pinned, earlier = False, self.changed.get(pinned.name)
        if earlier and earlier.status is Status.QUARANTINED:
            return
        status = Status.TEXT_CHANGED if same_schemas(pinned.definition, entry) else Status.QUARANTINED
        if earlier is None or status is Status.QUARANTINED:
            diff = _excerpts(changes(pinned.definition, entry))
            self.changed[pinned.name] = ToolDrift(status, wirejson.digest(entry), diff, live=_copy(entry))

    def _note_new(self, shown: str, entry: dict[str, Any]) -> None:
        if shown not in self.catalog.tools and shown not in self.new:
            self.new[shown] = ToolDrift(Status.NEW, wirejson.digest(entry), live=_copy(entry))


def instructions_drift(catalog: Catalog, live: Any) -> ToolDrift | None:
    if (live or None) == (catalog.instructions or None):
        return None
    pinned, given = (ABSENT if text is None else text for text in (catalog.instructions, live))
    diff = _excerpts([Change(("instructions",), pinned, given)])
    return ToolDrift(Status.TEXT_CHANGED, wirejson.digest(live), diff, live=_copy(live))


def _copy(value: Any) -> str:
    """All of it or nothing, since a part could look harmless."""
    encoded = wirejson.encode(value)
    return encoded.decode() if len(encoded) <= MAX_DEFINITION_BYTES else ""


def _excerpts(found: Iterable[Change]) -> Diff:
    return tuple(map(_excerpt, islice(found, MAX_CHANGES)))


def _excerpt(change: Change) -> dict[str, str | None]:
    """Both sides as JSON text. A long one is shown from just before the first difference."""
    pinned, live = ("" if side is ABSENT else json.dumps(side, ensure_ascii=False) for side in change[1:])
    fits = max(len(pinned), len(live)) <= MAX_EXCERPT
    differing = (at for at, (old, new) in enumerate(zip(pinned, live, strict=False)) if old != new)
    start = 0 if fits else max(0, next(differing, 0) - _CONTEXT)
    return {"path": _cut(dotted(change.path), 0), "pinned": _cut(pinned, start), "live": _cut(live, start)}


def _cut(text: str, start: int) -> str | None:
    end = start + MAX_EXCERPT
    return "..." * (start > 0) + visible(text[start:end]) + "..." * (len(text) > end) if text else None
