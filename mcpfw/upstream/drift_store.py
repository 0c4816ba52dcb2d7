"""Keeps a server's drift in the state store, so that it outlives a restart and every process can show the same.

Quarantines decide calls, so each is shared as an entry of its own. The rest only informs operators: each process merges
what it has seen into one encrypted record.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

from mcpfw.catalog.compare import Status
from mcpfw.catalog.drift import Drift
from mcpfw.catalog.findings import Findings
from mcpfw.state.sealing import Sealer
from mcpfw.state.store import Store
from mcpfw.upstream.quarantines import KEPT_SECONDS, SharedQuarantines
from mcpfw.upstream.watch import CatalogWatch
from mcpfw.util import log
from mcpfw.util.errors import Unavailable

_PREFIX = "drift:2:"
_POLL_SECONDS = 1.0
_WRITE_ATTEMPTS = 3


class DriftStore:
    def __init__(self, store: Store, sealer: Sealer, drift: Drift, watch: CatalogWatch) -> None:
        self._store, self._sealer, self._drift, self._watch = store, sealer, drift, watch
        self._changed, self._inherited = asyncio.Event(), asyncio.Event()
        self._quarantines = SharedQuarantines(store, drift, self._inherited.set)
        self._saved_version = self._version
        self._syncing = asyncio.Lock()

    @property
    def is_shared(self) -> bool:
        """With no key to encrypt the server's text, only quarantines are stored."""
        return self._sealer.has_key

    async def findings(self) -> Findings:
        """What all processes have seen. Raises `Unavailable` if the store cannot be reached."""
        async with self._syncing:
            await self._sync_quarantines()
            merged = await self._merge() if self.is_shared else self._own_findings()
        return merged.with_quarantines({name: self._drift.found[name] for name in self._drift.quarantined})

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        await self._attempt(self._restore)  # before the first call is served
        self._drift.listeners.append(self._on_drift)
        self._watch.on_checked = self._changed.set
        tasks = [asyncio.create_task(self._keep_in_sync()), asyncio.create_task(self._check_inherited())]
        try:
            yield
        finally:
            self._drift.listeners.remove(self._on_drift)
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
            await self._attempt(self._sync)

    def _on_drift(self, status: str) -> None:
        self._changed.set()

    async def _keep_in_sync(self) -> None:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(_POLL_SECONDS):
                    await self._changed.wait()
            self._changed.clear()
            await self._attempt(self._sync)
            await asyncio.sleep(_POLL_SECONDS / 10)  # a server that keeps changing must not keep the store busy

    async def _check_inherited(self) -> None:
        """The server may since have undone the change that caused an old quarantine."""
        while await self._inherited.wait():
            self._inherited.clear()
            await self._watch.check()

    async def _restore(self) -> None:
        await self._quarantines.sync()
        for name, drift in (await self._stored()).found.items():
            if drift.status is not Status.QUARANTINED and name not in self._drift.quarantined:
                self._drift.record(name, drift)
        await self._restore_diffs()
        self._saved_version = self._version

    async def _sync(self) -> None:
        async with self._syncing:
            # The record goes first, so that whoever reads a quarantine finds its diff.
            if self._version != self._saved_version and self.is_shared:
                await self._merge()
            await self._sync_quarantines()

    async def _sync_quarantines(self) -> None:
        revision = self._drift.revision
        await self._quarantines.sync()
        if self._drift.revision != revision:
            await self._restore_diffs()

    async def _restore_diffs(self) -> None:
        for name, drift in (await self._stored()).found.items():
            self._drift.add_diff(name, drift.digest, drift.diff)

    async def _merge(self) -> Findings:
        """Add this process's findings to the record, and give the result."""
        # Taken together, since a reload may come while the store is read.
        key, address, version, own = self._key, self._watch.address, self._version, self._own_findings()
        for _ in range(_WRITE_ATTEMPTS):
            sealed = await self._store.get(key)
            stored = self._opened(key, sealed)
            merged = stored.updated_with(own)
            value = merged.as_json()
            if value == stored.as_json() or await self._store.compare_and_set(
                key, sealed, self._sealer.seal(key, value | {"address": address}), KEPT_SECONDS
            ):
                self._saved_version = version
                break
        return merged

    async def _stored(self) -> Findings:
        key = self._key
        return self._opened(key, await self._store.get(key))

    def _opened(self, key: str, sealed: bytes | None) -> Findings:
        if (value := self._sealer.open(key, sealed)) is None:
            return Findings()
        stored = Findings.from_json(value)
        is_same_server = value["address"] == self._watch.address
        return stored if is_same_server else Findings(stored.found)  # which has not been checked or compared

    def _own_findings(self) -> Findings:
        drift, watch = self._drift, self._watch
        return Findings(
            dict(drift.found), drift.compared_at, drift.instructions_compared_at, watch.latest, watch.latest_failure
        )

    @property
    def _version(self) -> object:
        """It changes when this process has something to add to the record."""
        drift = self._drift
        return drift.revision, drift.compared_at, drift.instructions_compared_at, self._watch.latest

    @property
    def _key(self) -> str:
        """By pin, since what was found against one catalog says nothing about another."""
        return _PREFIX + self._drift.catalog.pin

    @staticmethod
    async def _attempt(step: Callable[[], Awaitable[None]]) -> None:
        try:
            await step()
        except Unavailable:
            log.degraded("quarantines_not_shared", effect="each replica keeps to what it knows")
        except Exception as fault:
            log.degraded("internal_error", error=log.fault(fault))
