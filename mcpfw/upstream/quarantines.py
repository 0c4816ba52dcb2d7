"""Shares one server's quarantines with other workers, replicas and later runs, through the store.

A call reads only its own process's copy.
"""

import json
from collections.abc import Callable
from typing import NamedTuple

from mcpfw.catalog.compare import Status
from mcpfw.catalog.differences import ToolDrift
from mcpfw.catalog.drift import Drift
from mcpfw.catalog.model import Catalog, PinnedTool
from mcpfw.state.store import Store

KEPT_SECONDS = 7 * 86400
_PREFIX = "quarantine:1:"


class _Entry(NamedTuple):
    """A lifted quarantine keeps its entry, so that a store that has lost its contents lifts nothing."""

    since: float
    digest: str
    diff: list[dict[str, str | None]]  # written empty, since it is the server's text and this entry is not encrypted
    lifted: bool = False

    def encoded(self) -> bytes:
        return json.dumps(self).encode()


class _Synced(NamedTuple):
    """A quarantine as both sides had it at the last sync. The side that now differs from this has changed."""

    local: ToolDrift | None
    stored: _Entry


class SharedQuarantines:
    def __init__(self, store: Store, drift: Drift, on_inherited: Callable[[], None]) -> None:
        """`on_inherited` is called if the store has a quarantine from before the catalog was loaded."""
        self._store, self._drift, self._on_inherited = store, drift, on_inherited
        self._catalog: Catalog | None = None
        self._names: dict[str, str] = {}  # of tools, by store key
        self._synced: dict[str, _Synced] = {}

    async def sync(self) -> None:
        entries, catalog = await self._store.added(_PREFIX), self._drift.catalog
        if catalog is not self._catalog:
            self._catalog = catalog
            self._names = {_key(tool): name for name, tool in catalog.tools.items()}
            self._synced = {key: synced for key, synced in self._synced.items() if key in self._names}
            if any(not _decoded(entries[key]).lifted for key in self._names.keys() & entries.keys()):
                self._on_inherited()
        for key, name in self._names.items():
            if catalog is not self._drift.catalog:
                return
            if key in entries or key in self._synced or name in self._drift.quarantined:
                await self._sync_tool(name, key, entries.get(key))

    async def _sync_tool(self, name: str, key: str, raw: bytes | None) -> None:
        drift, synced = self._drift, self._synced.get(key)
        local, stored = drift.quarantine_of(name), None if raw is None else _decoded(raw)
        is_new_here = local is not None and (synced is None or local is not synced.local)
        if local and (
            is_new_here or stored is None or (stored.lifted and synced and stored.since < synced.stored.since)
        ):
            entry = _Entry(local.since, local.digest, [])
            if await self._write(key, raw, entry):
                self._synced[key] = _Synced(local, entry)
        elif stored is None or stored.lifted:
            self._synced.pop(key, None)
            if local:
                drift.record(name, None)
        elif synced is None or stored != synced.stored:
            drift.record(name, ToolDrift(Status.QUARANTINED, stored.digest, tuple(stored.diff), stored.since))
            self._synced[key] = _Synced(drift.quarantine_of(name), stored)
        elif local is None:  # only the entry that was known here is lifted, never a later one
            await self._write(key, raw, stored._replace(diff=[], lifted=True))

    async def _write(self, key: str, expected: bytes | None, entry: _Entry) -> bool:
        value = entry.encoded()
        if expected is None:
            return await self._store.add(key, value, KEPT_SECONDS, {}) == value
        return await self._store.swap(key, expected, value)


def _key(tool: PinnedTool) -> str:
    """By definition, so that a replica on which the tool has been pinned anew is not held back by the others."""
    return _PREFIX + tool.digest


def _decoded(stored: bytes) -> _Entry:
    return _Entry(*json.loads(stored))
