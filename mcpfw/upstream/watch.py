"""The firewall's own check of a server's tools: at start-up, on a timer, and when an operator asks."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from typing import Any

from mcpfw.catalog.differences import Differences, instructions_drift
from mcpfw.catalog.drift import Drift
from mcpfw.catalog.findings import Check
from mcpfw.config.servers import ServerConfig
from mcpfw.protocol import wirejson
from mcpfw.state.store import Store
from mcpfw.upstream.discovery import FetchError, fetch_catalog
from mcpfw.upstream.transport import Transport
from mcpfw.util import log
from mcpfw.util.errors import Unavailable
from mcpfw.util.text import timestamp

GRACE_SECONDS = 1.0
REQUESTED_CHECK_GAP_SECONDS = 2.0
SIGN_IN_POLL_SECONDS = 2.0
_TURN_KEY = "check-turn:1"


class CatalogWatch:
    def __init__(self, config: ServerConfig, transport: Transport, drift: Drift, interval: float) -> None:
        self.last_check: dict[str, Any] | None = None
        """As the operator API gives it."""
        self.latest: Check | None = None
        self.latest_failure: Check | None = None
        self.needs_sign_in = False
        """Whether that is why the last check failed."""
        self.on_checked: Callable[[], None] = lambda: None
        self.ready = asyncio.Event()
        """Set when the first check has ended, or has had GRACE_SECONDS. Until then, calls wait."""
        self._config, self._transport = config, transport
        self._tasks: set[asyncio.Task[None]] = set()
        self._asked_for: asyncio.Task[None] | None = None
        self._requested: asyncio.Task[None] | None = None  # until its check begins
        self._one_request_at_a_time = asyncio.Lock()
        self._drift = drift
        self._interval = interval
        self._checked_from = 0.0

    @property
    def address(self) -> str:
        """A hash, which changes if the name comes to stand for another server."""
        return wirejson.digest(self._config.identity)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        grace = asyncio.get_running_loop().call_later(GRACE_SECONDS, self.ready.set)
        self._start(self._run())
        try:
            yield
        finally:
            grace.cancel()
            self.ready.set()
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)

    def use_transport(self, config: ServerConfig, transport: Transport) -> None:
        self._config, self._transport, self.last_check = config, transport, None
        self.latest = self.latest_failure = None
        self._drift.compared_at = self._drift.instructions_compared_at = 0.0

    def check_in_background(self) -> asyncio.Task[None]:
        """It takes the place of an earlier one that is still waiting."""
        if self._asked_for:
            self._asked_for.cancel()
        self._asked_for = self._start(self.check())
        return self._asked_for

    def request_check(self, store: Store) -> asyncio.Task[None]:
        """A check that begins after now. Requests share one, and all processes take turns through `store`."""
        self._requested = self._requested or self._start(self._check_in_turn(store))
        return self._requested

    async def _check_in_turn(self, store: Store) -> None:
        with suppress(Unavailable):  # whoever asked reads the result from the store, and so learns of this
            async with self._one_request_at_a_time:
                try:
                    while not await store.compare_and_set(_TURN_KEY, None, b"1", REQUESTED_CHECK_GAP_SECONDS):
                        await asyncio.sleep(REQUESTED_CHECK_GAP_SECONDS / 10)
                finally:
                    self._requested = None
                await self.check()

    async def check(self) -> None:
        """A check that fails is reported, and changes nothing."""
        error, problem, transport, needs_sign_in = None, None, self._transport, False
        self._checked_from = time.time()
        try:
            await self._compare(transport)
        except FetchError as failure:
            error, problem = self._config.reworded(str(failure)), self._config.reworded(failure.unquoted)
            needs_sign_in = failure.wants_credential and transport.sign_ins is not None
            why = problem if needs_sign_in else "the tools cannot be listed; `mcpfw catalog diff` says why"
            log.degraded("catalog_check_failed", problem=why)
        except Exception as fault:
            error = problem = "a fault in the firewall; its log says where"
            log.degraded("internal_error", error=log.fault(fault))
        if transport is self._transport:
            self.latest, self.needs_sign_in = Check(time.time(), problem), needs_sign_in
            self.latest_failure = self.latest if problem else self.latest_failure
            self.last_check = {"at": timestamp(self.latest.ended_at), "error": error}
            self.on_checked()

    def _start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        with log.about_server(self._config.label):
            self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)
        return task

    async def _run(self) -> None:
        await self.check()
        self.ready.set()
        while self._interval:
            with suppress(TimeoutError):
                async with asyncio.timeout(self._interval):
                    await self._next_sign_in()
            await self.check()

    async def _next_sign_in(self) -> None:
        """It returns once the operator has made up for a sign-in that the last check lacked."""
        while True:
            await asyncio.sleep(SIGN_IN_POLL_SECONDS)
            if self.needs_sign_in and (sign_ins := self._transport.sign_ins):
                with suppress(Unavailable):
                    if ((await sign_ins.state(None)).signed_in_at or 0) > self._checked_from:
                        return

    async def _compare(self, transport: Transport) -> None:
        drift, revision = self._drift, self._drift.revision
        # Asked as the pin was made, or a catalog without user interfaces would differ from the list.
        listing = await fetch_catalog(transport, with_ui=drift.pins_ui)
        differences = await asyncio.to_thread(Differences, drift.catalog, listing.entries)
        if transport is not self._transport:
            return  # a reload has changed the server meanwhile
        if drift.revision != revision:
            drift.see_part(differences)  # what passed meanwhile may be newer, so this list must not clear it
        else:
            drift.see_list(differences)
        drift.see_instructions(instructions_drift(drift.catalog, listing.document.get("instructions")))
