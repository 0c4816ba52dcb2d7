"""What the server has been seen to offer, against the pin. Its size is bounded by the catalog, not by the server."""

import json
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import TYPE_CHECKING, Any

from mcpfw.catalog.compare import ABSENT, Change, Status, changes, same_schemas
from mcpfw.config.files import dotted
from mcpfw.protocol import wirejson
from mcpfw.util import log
from mcpfw.util.text import short_name, timestamp, visible

if TYPE_CHECKING:
    from mcpfw.catalog.model import PinnedTool

MAX_NEW_TOOLS = 200
MAX_CHANGES = 20
MAX_EXCERPT = 400
_CONTEXT = 60


@dataclass(frozen=True, slots=True)
class ToolDrift:
    """How a tool, or the instructions, depart from the pin."""

    status: Status
    digest: str = ""  # of what the server sent, so that the same change is logged once
    diff: tuple[dict[str, str | None], ...] = field(default=(), compare=False)
    since: float = field(default_factory=time.time, compare=False)


@dataclass
class _Walk:
    """The pages of one list so far."""

    listed: set[str] = field(default_factory=set)
    found: dict[str, ToolDrift] = field(default_factory=dict)
    new_tools: int = 0
    next_cursor: Any = None


class Drift:
    def __init__(self, tools: Mapping[str, "PinnedTool"], instructions: str | None) -> None:
        self.quarantined: set[str] = set()
        self.revision = 0  # counts the changes of state
        self._pinned = tools
        self._instructions = instructions
        self._departures: dict[str | None, ToolDrift] = {}
        self._walk: _Walk | None = None
        self._compared_at: float | None = None

    def record(self, name: str | None, departure: ToolDrift | None) -> None:
        """The one way in which the state changes. A `name` of None is the instructions; no departure is `ok`."""
        if departure == self._departures.get(name):
            return
        self.revision += 1
        if departure is None:
            del self._departures[name]
        else:
            self._departures[name] = departure
        status = departure.status if departure else Status.OK
        write = log.warning if departure else log.info
        if name is None:
            write("instructions_drift", status=status)
            return
        if departure and status is Status.QUARANTINED:
            self.quarantined.add(name)
            if self._walk:  # its earlier pages are older than this, and must not lift it
                self._walk.found[name] = departure
        else:
            self.quarantined.discard(name)
        write(
            "catalog_drift", tool_name=short_name(name), status=status if departure or name in self._pinned else "gone"
        )

    def quarantine_of(self, name: str) -> ToolDrift | None:
        return self._departures[name] if name in self.quarantined else None

    def take_over(self, earlier: "Drift") -> None:
        """After a reload. What was seen of a tool still holds, unless it has been pinned anew."""
        for name, departure in earlier._departures.items():
            if name is not None and name in self._pinned and name in earlier._pinned:
                old, new = earlier._pinned[name].definition, self._pinned[name].definition
                if old == new or (departure.status is Status.QUARANTINED and same_schemas(old, new)):
                    self.record(name, departure)

    def see_instructions(self, live: Any) -> None:
        if (live or None) == (self._instructions or None):
            self.record(None, None)
            return
        pinned, given = (ABSENT if text is None else text for text in (self._instructions, live))
        diff = _excerpts([Change(("instructions",), pinned, given)])
        self.record(None, ToolDrift(Status.TEXT_CHANGED, wirejson.digest(live), diff))

    def see_list(self, entries: list[Any]) -> None:
        walk = _Walk()
        self._compare(entries, walk)
        self._settle(walk)

    def see_page(self, entries: list[Any], cursor: Any, next_cursor: Any) -> bool:
        """Pages that follow on from the first to the last make a whole list. Says whether each entry is as pinned."""
        if cursor is None:
            walk = _Walk()
        elif self._walk and self._walk.next_cursor == cursor:
            walk = self._walk
        else:
            return self.see_part(entries)
        as_pinned = self._compare(entries, walk)
        walk.next_cursor = next_cursor
        self._walk = None if next_cursor is None else walk
        (self._settle if next_cursor is None else self._tighten)(walk)
        return as_pinned

    def see_part(self, entries: list[Any]) -> bool:
        """Entries from anywhere in a list. They clear nothing, since another page may name the same tool."""
        walk = _Walk()
        as_pinned = self._compare(entries, walk)
        self._tighten(walk)
        return as_pinned

    def report(self) -> dict[str, Any]:
        names = [*self._pinned, *self._new_tools()]
        return {
            "compared_at": self._compared_at and timestamp(self._compared_at),
            "instructions": self._described(None),
            "tools": [{"name": short_name(name), **self._described(name)} for name in names],
        }

    def _described(self, name: str | None) -> dict[str, Any]:
        if (departure := self._departures.get(name)) is None:
            return {"status": Status.OK, "since": None, "diff": []}
        return {"status": departure.status, "since": timestamp(departure.since), "diff": list(departure.diff)}

    def _new_tools(self) -> list[str]:
        return [name for name in self._departures if name is not None and name not in self._pinned]

    def _compare(self, entries: list[Any], walk: _Walk) -> bool:
        as_pinned = True
        for entry in entries:
            name = entry.get("name") if isinstance(entry, dict) else None
            if not isinstance(name, str):
                as_pinned = False
            elif pinned := self._pinned.get(name):
                walk.listed.add(name)
                if not pinned.is_same(entry):
                    as_pinned = False
                    self._note_change(pinned, entry, walk)
            else:
                as_pinned = False
                shown = short_name(name)
                if walk.new_tools < MAX_NEW_TOOLS and shown not in self._pinned and shown not in walk.found:
                    walk.found[shown] = ToolDrift(Status.NEW)
                    walk.new_tools += 1
        return as_pinned

    def _note_change(self, pinned: "PinnedTool", entry: dict[str, Any], walk: _Walk) -> None:
        """Of the entries under one name, the worst counts."""
        earlier = walk.found.get(pinned.name)
        if earlier and earlier.status is Status.QUARANTINED:
            return
        digest, known = wirejson.digest(entry), self._departures.get(pinned.name)
        if known is None or known.digest != digest:
            status = Status.TEXT_CHANGED if same_schemas(pinned.definition, entry) else Status.QUARANTINED
            known = ToolDrift(status, digest, _excerpts(changes(pinned.definition, entry)))
        if earlier is None or known.status is Status.QUARANTINED:
            walk.found[pinned.name] = known

    def _tighten(self, walk: _Walk) -> None:
        room = MAX_NEW_TOOLS - len(self._new_tools())
        for name, departure in walk.found.items():
            if departure.status is Status.NEW and name not in self._departures:
                room -= 1
                if room < 0:
                    continue
            if name not in self.quarantined or departure.status is Status.QUARANTINED:
                self.record(name, departure)

    def _settle(self, walk: _Walk) -> None:
        self._compared_at = time.time()
        # Leaving a tool out of the list is no way out of quarantine.
        missing = self._pinned.keys() - walk.listed - self.quarantined
        for name in [*self._departures]:
            if name is not None and name not in walk.found and (name in walk.listed or name not in self._pinned):
                self.record(name, None)
        for name, departure in walk.found.items():
            self.record(name, departure)
        for name in sorted(missing):
            self.record(name, ToolDrift(Status.MISSING))


def _excerpts(found: Iterable[Change]) -> tuple[dict[str, str | None], ...]:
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
