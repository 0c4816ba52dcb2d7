"""How a server's tools differ from the pinned catalog. Its size is bounded by the catalog, not by the server."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from mcpfw.catalog.apps import any_has_ui, has_ui
from mcpfw.catalog.compare import Status, same_schemas
from mcpfw.catalog.differences import MAX_NEW_TOOLS, Diff, Differences, ToolDrift
from mcpfw.catalog.model import Catalog
from mcpfw.util import log
from mcpfw.util.text import short_name, timestamp

MAX_KEPT_BYTES = 1024 * 1024  # of all of one server's definitions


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

    def see_instructions(self, drift: ToolDrift | None) -> None:
        self.instructions_compared_at = time.time()
        self.record(None, drift)

    def see_list(self, differences: Differences) -> None:
        self._settle(self._add(differences, _Listing()))

    def see_page(self, differences: Differences, cursor: Any, next_cursor: Any) -> None:
        """Pages that follow on from the first to the last make a whole list."""
        if self.pins_ui and not differences.has_ui:  # the client may have declared no user interfaces
            found = self._add(differences, _Listing()).found
            kept = {name: drift for name, drift in found.items() if not self._may_only_lack_ui(name, drift)}
            self._tighten(_Listing(found=kept))
            return
        if cursor is None:
            listing = _Listing()
        elif self._paging and self._paging.next_cursor == cursor:
            listing = self._paging
        else:
            self.see_part(differences)
            return
        self._add(differences, listing).next_cursor = next_cursor
        self._paging = None if next_cursor is None else listing
        (self._settle if next_cursor is None else self._tighten)(listing)

    def see_part(self, differences: Differences) -> None:
        """Entries from anywhere in a list. They clear nothing, since another page may name the same tool."""
        self._tighten(self._add(differences, _Listing()))

    def see_schemas(self, differences: Differences) -> None:
        """Entries of one user's list. Only a changed schema counts, and no copy is kept: it may hold their data."""
        for name, drift in self._against_this_pin(differences).changed.items():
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

    def _may_only_lack_ui(self, name: str, drift: ToolDrift) -> bool:
        return drift.status is Status.TEXT_CHANGED and has_ui(self.catalog.definitions[name])

    def _against_this_pin(self, differences: Differences) -> Differences:
        """A reload may have come since they were worked out."""
        is_current = differences.catalog.pin == self.catalog.pin
        return differences if is_current else Differences(self.catalog, differences.entries)

    def _add(self, differences: Differences, listing: _Listing) -> _Listing:
        differences = self._against_this_pin(differences)
        listing.listed |= differences.listed
        for name, drift in differences.changed.items():
            self.add_diff(name, drift.digest, drift.diff)
            earlier = listing.found.get(name)
            if earlier is None or (drift.status is Status.QUARANTINED and earlier.status is not Status.QUARANTINED):
                listing.found[name] = drift
        for name, drift in differences.new.items():
            if listing.new_tools < MAX_NEW_TOOLS and name not in listing.found:
                listing.found[name] = drift
                listing.new_tools += 1
        return listing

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
