"""How a server's tools differ from the pinned catalog. Its size is bounded by the catalog, not by the server."""

import json
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

from mcpfw.catalog.apps import any_has_ui, has_ui
from mcpfw.catalog.compare import ABSENT, Change, Status, changes, same_schemas
from mcpfw.catalog.model import Catalog, PinnedTool
from mcpfw.config.files import dotted
from mcpfw.protocol import wirejson
from mcpfw.protocol.tree import value_at
from mcpfw.util import log
from mcpfw.util.text import short_name, timestamp, visible

MAX_NEW_TOOLS = 200
MAX_CHANGES = 20
MAX_EXCERPT = 400
MAX_DEFINITION_BYTES = 64 * 1024
MAX_KEPT_BYTES = 1024 * 1024  # of all of one server's definitions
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


@dataclass
class _Listing:
    """The pages of one list so far."""

    listed: set[str] = field(default_factory=set)
    found: dict[str, ToolDrift] = field(default_factory=dict)
    new_tools: int = 0
    next_cursor: Any = None


class Drift:
    """It belongs to a server, and so outlives a reload. `use_catalog` gives it the pin to compare with."""

    def __init__(self) -> None:
        self.catalog = Catalog({"tools": []})
        self.pins_ui = False
        self.varies_by_user = False
        """People sign in to the server. What it tells agents depends on their rights, and is no measure of drift."""
        self.quarantined: set[str] = set()
        self.revision = 0  # counts the changes of state
        self.listeners: list[Callable[[str], None]] = []
        """Each is called with the new status, on every change."""
        self._found: dict[str | None, ToolDrift] = {}
        self._paging: _Listing | None = None
        self._kept_bytes = 0
        self.compared_at = self.instructions_compared_at = 0.0  # 0: not since the catalog was pinned

    @property
    def found(self) -> Mapping[str | None, ToolDrift]:
        """By tool name. None stands for the instructions."""
        return self._found

    def use_catalog(self, catalog: Catalog) -> None:
        """What was seen of a tool still holds, unless it has been pinned anew."""
        earlier, self.catalog = self.catalog, catalog
        self.pins_ui = any_has_ui(catalog.definitions.values())
        if catalog.pin == earlier.pin:
            return
        self._found = {name: drift for name, drift in self._found.items() if _holds(name, drift, earlier, catalog)}
        self.quarantined.intersection_update(self._found)
        self._kept_bytes = sum(drift.size for drift in self._found.values())
        self._paging = None
        self.compared_at = self.instructions_compared_at = 0.0
        self.revision += 1

    def record(self, name: str | None, drift: ToolDrift | None) -> None:
        """A `name` of None is the instructions, and a `drift` of None means `ok`."""
        known = self._found.get(name)
        if drift == known:
            if known and drift and not known.live:  # it came from the store, or there was no room before
                known.live = self._keep(drift)
            return
        self.revision += 1
        self._kept_bytes -= known.size if known else 0
        if drift is None:
            del self._found[name]
        else:
            drift.live = self._keep(drift)
            self._found[name] = drift
        if name is not None and drift and drift.status is Status.QUARANTINED:
            self.quarantined.add(name)
            if self._paging:  # its earlier pages are older than this, and must not lift it
                self._paging.found[name] = drift
        elif name is not None:
            self.quarantined.discard(name)
        if not (known and drift and known.status is drift.status is Status.NEW):  # a new tool is announced once
            self._announce(name, drift)

    def _keep(self, drift: ToolDrift) -> str:
        """Its copy of the definition, if there is room for that."""
        if self._kept_bytes + drift.size > MAX_KEPT_BYTES:
            return ""
        self._kept_bytes += drift.size
        return drift.live

    def _announce(self, name: str | None, drift: ToolDrift | None) -> None:
        status = (
            drift.status.value if drift else Status.OK.value if name is None or name in self.catalog.tools else "gone"
        )
        write = log.warning if drift else log.info
        if name is None:
            write("instructions_drift", status=status)
        else:
            write("catalog_drift", tool_name=short_name(name), status=status)
        for listener in self.listeners:
            listener(status)

    def add_diff(self, name: str | None, digest: str, diff: Diff) -> None:
        """A quarantine that was read from the store comes without its diff."""
        if (known := self._found.get(name)) and known.digest == digest and not known.diff:
            known.diff = diff

    def quarantine_of(self, name: str) -> ToolDrift | None:
        return self._found[name] if name in self.quarantined else None

    def see_instructions(self, live: Any) -> None:
        self.instructions_compared_at = time.time()
        if (live or None) == (self.catalog.instructions or None):
            self.record(None, None)
            return
        pinned, given = (ABSENT if text is None else text for text in (self.catalog.instructions, live))
        diff = _excerpts([Change(("instructions",), pinned, given)])
        self.record(None, ToolDrift(Status.TEXT_CHANGED, wirejson.digest(live), diff, live=_copy(live)))

    def see_list(self, entries: list[Any]) -> None:
        listing = _Listing()
        self._compare(entries, listing)
        self._settle(listing)

    def see_page(self, entries: list[Any], cursor: Any, next_cursor: Any) -> bool:
        """Pages that follow on from the first to the last make a whole list. Says whether each entry is as pinned."""
        if self.pins_ui and not any_has_ui(entries):  # the client may have declared no user interfaces
            self.see_part([entry for entry in entries if not self._is_plain_variant(entry)])
            return False
        if cursor is None:
            listing = _Listing()
        elif self._paging and self._paging.next_cursor == cursor:
            listing = self._paging
        else:
            return self.see_part(entries)
        as_pinned = self._compare(entries, listing)
        listing.next_cursor = next_cursor
        self._paging = None if next_cursor is None else listing
        (self._settle if next_cursor is None else self._tighten)(listing)
        return as_pinned

    def see_part(self, entries: list[Any]) -> bool:
        """Entries from anywhere in a list. They clear nothing, since another page may name the same tool."""
        listing = _Listing()
        as_pinned = self._compare(entries, listing)
        self._tighten(listing)
        return as_pinned

    def see_schemas(self, entries: list[Any]) -> None:
        """Entries of one user's list. Only a changed schema counts, and no copy is kept: it may hold their data."""
        listing = _Listing()
        self._compare(entries, listing)
        for name, drift in listing.found.items():
            if drift.status is Status.QUARANTINED and name not in self.quarantined:
                self.record(name, ToolDrift(drift.status, drift.digest))

    def report(self) -> dict[str, Any]:
        names = [*self.catalog.tools, *self._new_tools()]
        return {
            "compared_at": timestamp(self.compared_at) if self.compared_at else None,
            "instructions": self._described(None),
            "tools": [{"name": short_name(name), **self._described(name)} for name in names],
        }

    def _described(self, name: str | None) -> dict[str, Any]:
        if (drift := self._found.get(name)) is None:
            return {"status": Status.OK, "since": None, "diff": []}
        return {"status": drift.status, "since": timestamp(drift.since), "diff": list(drift.diff)}

    def _new_tools(self) -> list[str]:
        return [name for name in self._found if name is not None and name not in self.catalog.tools]

    def _is_plain_variant(self, entry: Any) -> bool:
        name = value_at(entry, "name")
        pinned = self.catalog.definitions.get(name) if isinstance(name, str) else None
        return pinned is not None and has_ui(pinned) and same_schemas(pinned, entry)

    def _compare(self, entries: list[Any], listing: _Listing) -> bool:
        as_pinned = True
        for entry in entries:
            name = entry.get("name") if isinstance(entry, dict) else None
            if not isinstance(name, str):
                as_pinned = False
            elif pinned := self.catalog.tools.get(name):
                listing.listed.add(name)
                if not pinned.is_same(entry):
                    as_pinned = False
                    self._note_change(pinned, entry, listing)
            else:
                as_pinned = False
                shown = short_name(name)
                if listing.new_tools < MAX_NEW_TOOLS and shown not in self.catalog.tools and shown not in listing.found:
                    listing.found[shown] = ToolDrift(Status.NEW, wirejson.digest(entry), live=_copy(entry))
                    listing.new_tools += 1
        return as_pinned

    def _note_change(self, pinned: PinnedTool, entry: dict[str, Any], listing: _Listing) -> None:
        """Of the entries under one name, the worst counts."""
        earlier = listing.found.get(pinned.name)
        if earlier and earlier.status is Status.QUARANTINED:
            return
        digest, known = wirejson.digest(entry), self._found.get(pinned.name)
        if known is None or known.digest != digest:
            status = Status.TEXT_CHANGED if same_schemas(pinned.definition, entry) else Status.QUARANTINED
            known = ToolDrift(status, digest, _excerpts(changes(pinned.definition, entry)), live=_copy(entry))
        else:
            known.diff = known.diff or _excerpts(changes(pinned.definition, entry))
            known.live = known.live or self._keep(replace(known, live=_copy(entry)))
        if earlier is None or known.status is Status.QUARANTINED:
            listing.found[pinned.name] = known

    def _tighten(self, listing: _Listing) -> None:
        room = MAX_NEW_TOOLS - len(self._new_tools())
        for name, drift in listing.found.items():
            if drift.status is Status.NEW and name not in self._found:
                room -= 1
                if room < 0:
                    continue
            if name not in self.quarantined or drift.status is Status.QUARANTINED:
                self.record(name, drift)

    def _settle(self, listing: _Listing) -> None:
        # Leaving a tool out of the list is no way out of quarantine.
        missing = self.catalog.tools.keys() - listing.listed - self.quarantined
        for name in [*self._found]:
            if (
                name is not None
                and name not in listing.found
                and (name in listing.listed or name not in self.catalog.tools)
            ):
                self.record(name, None)
        for name, drift in listing.found.items():
            self.record(name, drift)
        for name in sorted(missing):
            self.record(name, ToolDrift(Status.MISSING))
        self.compared_at = time.time()  # last, so that nothing in this list seems newer than the list


def _holds(name: str | None, drift: ToolDrift, earlier: Catalog, catalog: Catalog) -> bool:
    """Whether `drift`, which was found against `earlier`, is also true against `catalog`."""
    if name is None:
        return earlier.instructions == catalog.instructions
    old, new = earlier.definitions.get(name), catalog.definitions.get(name)
    if old is None or new is None:
        return old is new
    return old == new or (drift.status is Status.QUARANTINED and same_schemas(old, new))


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
