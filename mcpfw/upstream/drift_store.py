"""Keeps a server's drift in the state store, so that it outlives a restart.

Quarantines decide calls, so each is shared as an entry of its own. The rest only informs operators: the other statuses
and all diffs go into one encrypted snapshot, which the last process to see a change overwrites.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

from mcpfw.catalog.compare import Status
from mcpfw.catalog.drift import Drift, ToolDrift
from mcpfw.state.sealing import Sealer
from mcpfw.state.store import Store
from mcpfw.upstream.quarantines import KEPT_SECONDS, SharedQuarantines
from mcpfw.upstream.watch import CatalogWatch
from mcpfw.util import log
from mcpfw.util.errors import Unavailable

_SNAPSHOT_PREFIX = "drift:1:"
_POLL_SECONDS = 1.0


class DriftStore:
    def __init__(self, store: Store, sealer: Sealer, drift: Drift, watch: CatalogWatch) -> None:
        self._store, self._sealer, self._drift, self._watch = store, sealer, drift, watch
        self._quarantined, self._inherited = asyncio.Event(), asyncio.Event()
        self._quarantines = SharedQuarantines(store, drift, self._inherited.set)
        self._saved_revision = drift.revision

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        await self._attempt(self._restore)  # before the first call is served
        self._drift.listeners.append(self._on_change)
        tasks = [asyncio.create_task(self._keep_in_sync()), asyncio.create_task(self._check_inherited())]
        try:
            yield
        finally:
            self._drift.listeners.remove(self._on_change)
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
            await self._attempt(self._sync)

    def _on_change(self, status: str) -> None:
        if status == Status.QUARANTINED:
            self._quarantined.set()

    async def _keep_in_sync(self) -> None:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(_POLL_SECONDS):
                    await self._quarantined.wait()
            self._quarantined.clear()
            await self._attempt(self._sync)

    async def _check_inherited(self) -> None:
        """The server may since have undone the change that caused an old quarantine."""
        while await self._inherited.wait():
            self._inherited.clear()
            await self._watch.check()

    async def _restore(self) -> None:
        await self._quarantines.sync()
        for name, drift in (await self._snapshot()).items():
            if drift.status is not Status.QUARANTINED and name not in self._drift.quarantined:
                self._drift.record(name, drift)
        await self._restore_diffs()
        self._saved_revision = self._drift.revision

    async def _sync(self) -> None:
        # The snapshot goes first, so that whoever reads a quarantine finds its diff.
        if (revision := self._drift.revision) != self._saved_revision and self._sealer.has_key:
            found = [[name, d.status, d.digest, d.diff, d.since] for name, d in self._drift.found.items()]
            await self._store.put(self._key, self._sealer.seal(self._key, found), KEPT_SECONDS)
            self._saved_revision = revision
        revision = self._drift.revision
        await self._quarantines.sync()
        if self._drift.revision != revision:
            await self._restore_diffs()

    async def _restore_diffs(self) -> None:
        for name, drift in (await self._snapshot()).items():
            self._drift.add_diff(name, drift.digest, drift.diff)

    async def _snapshot(self) -> dict[str | None, ToolDrift]:
        key = self._key
        found = self._sealer.open(key, await self._store.get(key)) or []
        return {
            name: ToolDrift(Status(status), digest, tuple(diff), since) for name, status, digest, diff, since in found
        }

    @property
    def _key(self) -> str:
        """By pin, since what was found against one catalog says nothing about another."""
        return _SNAPSHOT_PREFIX + self._drift.catalog.pin

    @staticmethod
    async def _attempt(step: Callable[[], Awaitable[None]]) -> None:
        try:
            await step()
        except Unavailable:
            log.degraded("quarantines_not_shared", effect="each replica keeps to what it knows")
        except Exception as fault:
            log.degraded("internal_error", error=log.fault(fault))
