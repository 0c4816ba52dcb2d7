"""Quarantines, shared between replicas and workers through the store. A call reads only its own process's copy."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, NamedTuple

from mcpfw.catalog.compare import Status
from mcpfw.catalog.drift import Drift, ToolDrift
from mcpfw.catalog.model import Catalog
from mcpfw.protocol import wirejson
from mcpfw.util import log
from mcpfw.util.errors import Unavailable

if TYPE_CHECKING:
    from mcpfw.app.firewall import Firewall

_PREFIX = "quarantine:1:"
_POLL_SECONDS = 1.0
_KEPT_SECONDS = 7 * 86400


class _Entry(NamedTuple):
    """A lifted quarantine keeps its entry, so that a store that has lost its contents lifts nothing."""

    since: float
    digest: str
    diff: list[dict[str, str | None]]
    lifted: bool = False

    def encoded(self) -> bytes:
        return json.dumps(self).encode()


class _Agreed(NamedTuple):
    """A quarantine that was both here and in the store at the last look. Whichever side differs has news."""

    here: ToolDrift | None
    there: _Entry


@asynccontextmanager
async def shared_quarantines(firewall: "Firewall") -> AsyncIterator[None]:
    if not firewall.settings.state_url and firewall.workers == 1:
        yield
        return
    sharing = _Sharing(firewall)
    await sharing.exchange()  # before the first call is served
    tasks = [asyncio.create_task(sharing.keep_exchanging()), asyncio.create_task(sharing.check_inherited())]
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)


class _Sharing:
    def __init__(self, firewall: "Firewall") -> None:
        self._firewall = firewall
        self._catalog: Catalog | None = None
        self._names: dict[str, str] = {}
        self._agreed: dict[str, _Agreed] = {}
        self._inherited = asyncio.Event()

    async def keep_exchanging(self) -> None:
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            await self.exchange()

    async def check_inherited(self) -> None:
        """An entry from before this catalog was loaded may have outlived the change that caused it."""
        while await self._inherited.wait():
            self._inherited.clear()
            await self._firewall.watch.check()

    async def exchange(self) -> None:
        try:
            await self._exchange()
        except Unavailable:
            log.degraded("quarantines_not_shared", effect="each replica keeps to what it knows")
        except Exception as fault:
            log.degraded("internal_error", error=log.fault(fault))

    async def _exchange(self) -> None:
        stored = await self._firewall.store.added(_PREFIX)
        catalog = self._firewall.ruleset.catalog
        if catalog is not self._catalog:
            self._catalog = catalog
            self._names = {_key(tool.definition): name for name, tool in catalog.tools.items()}
            self._agreed = {key: agreed for key, agreed in self._agreed.items() if key in self._names}
            if any(not _decoded(stored[key]).lifted for key in self._names.keys() & stored.keys()):
                self._inherited.set()
        for key, name in self._names.items():
            if catalog is not self._firewall.ruleset.catalog:
                return
            if key in stored or key in self._agreed or name in catalog.drift.quarantined:
                await self._reconcile(catalog.drift, name, key, stored.get(key))

    async def _reconcile(self, drift: Drift, name: str, key: str, stored: bytes | None) -> None:
        here, agreed = drift.quarantine_of(name), self._agreed.get(key)
        there = None if stored is None else _decoded(stored)
        seen_afresh = here is not None and (agreed is None or here is not agreed.here)
        if here and (seen_afresh or there is None or (there.lifted and agreed and there.since < agreed.there.since)):
            entry = _Entry(here.since, here.digest, list(here.diff))
            if await self._write(key, stored, entry):
                self._agreed[key] = _Agreed(here, entry)
        elif there is None or there.lifted:
            self._agreed.pop(key, None)
            if here:
                drift.record(name, None)
        elif agreed is None or there != agreed.there:
            drift.record(name, ToolDrift(Status.QUARANTINED, there.digest, tuple(there.diff), there.since))
            self._agreed[key] = _Agreed(drift.quarantine_of(name), there)
        elif here is None:  # only the entry that was known here is lifted, never a later one
            await self._write(key, stored, there._replace(diff=[], lifted=True))

    async def _write(self, key: str, stored: bytes | None, entry: _Entry) -> bool:
        store, value = self._firewall.store, entry.encoded()
        if stored is None:
            return await store.add(key, value, _KEPT_SECONDS, {}) == value
        return await store.swap(key, stored, value)


def _key(definition: object) -> str:
    """By definition, so that a replica on which the tool has been pinned anew is not held back by the others."""
    return _PREFIX + wirejson.digest(definition)


def _decoded(stored: bytes) -> _Entry:
    return _Entry(*json.loads(stored))
