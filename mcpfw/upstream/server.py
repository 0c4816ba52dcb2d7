"""One MCP server behind the firewall."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import lru_cache
from typing import Any

from mcpfw.catalog.drift import Drift
from mcpfw.chain.core.catalog_view import is_visible
from mcpfw.chain.ruleset import Ruleset
from mcpfw.config.servers import Command, ServerConfig
from mcpfw.protocol.messages import Caller
from mcpfw.state.scoped import ScopedStore
from mcpfw.state.sealing import Sealer
from mcpfw.state.store import Store
from mcpfw.upstream.drift_store import DriftStore
from mcpfw.upstream.transport import Transport
from mcpfw.upstream.watch import CatalogWatch

# Clients list the tools when they hear of a change, and a list can start or end a quarantine. That must not spin.
_NOTICE_DELAY_SECONDS = 0.5


class Server:
    """It lasts until a reload removes it. Other reloads replace its ruleset, and its transport if its entry changed."""

    drift_store: DriftStore  # set by `running`

    def __init__(
        self,
        config: ServerConfig,
        transport: Transport,
        store: Store,
        ruleset: Ruleset,
        drift: Drift,
        check_seconds: float = 0,
    ) -> None:
        self.name = config.name
        self.config, self.transport = config, transport
        self.store: Store = ScopedStore(store, config.name)
        self.drift = drift
        self.watch = CatalogWatch(config, transport, drift, check_seconds)
        self.open_calls: set[object] = set()
        self.is_removed = False
        self.listeners: set[Callable[[], None]] = set()
        """Each is called after a reload, and when a quarantine begins or ends."""
        self.visible_tools = lru_cache(maxsize=1024)(self._find_visible_tools)
        """For a caller, a number that changes when its list of tools does."""
        self._is_notice_due = False
        self._turns = asyncio.Lock()
        drift.listeners.append(self._on_drift)
        self.use_ruleset(ruleset)

    def use_ruleset(self, ruleset: Ruleset) -> None:
        self.ruleset = ruleset
        self.drift.use_catalog(ruleset.catalog)
        self.drift.varies_by_user = self.config.sign_in is not None
        self._notify()

    def use_transport(self, config: ServerConfig, transport: Transport) -> None:
        """A new ruleset must follow at once, so that each call which waits is judged again."""
        self.transport.retire()
        self.config, self.transport = config, transport
        self.watch.use_transport(config, transport)

    def remove(self) -> None:
        self.is_removed = True
        self.transport.retire()
        self.use_ruleset(replace(self.ruleset))  # each call which waits is judged again, and so refused

    def summary(self) -> dict[str, Any]:
        """What it is, and its health. For operators only, since it can quote the server."""
        check, processes = self.watch.last_check, self.transport.health()
        if problem := processes.get("problem") or (check and check["error"]):
            status = "signed_out" if self.watch.needs_sign_in else "down"
        else:
            status = "starting" if check is None else "drifted" if self.drift.found else "ok"
        return {
            **processes,
            "name": self.name,
            "path": self.config.path,
            "transport": "stdio" if isinstance(self.config.connection, Command) else "http",
            "tools": len(self.ruleset.catalog.tools),
            "status": status,
            "problem": self.config.reworded(problem) if problem else None,
            "last_check": check,
        }

    async def wait_for_turn(self) -> None:
        """For a listener with work to do. One goes on in each turn of the loop, so that thousands stall no call."""
        async with self._turns:
            await asyncio.sleep(0)

    def _find_visible_tools(self, caller: Caller) -> int:
        policy, tools = self.ruleset.policy, self.ruleset.catalog.tools.values()
        return hash(frozenset(tool.digest for tool in tools if is_visible(tool, policy, self.drift, caller)))

    def _on_drift(self, status: str) -> None:
        if self.drift.quarantined != self._quarantined and not self._is_notice_due:
            self._is_notice_due = True
            asyncio.get_running_loop().call_later(_NOTICE_DELAY_SECONDS, self._notify)

    def _notify(self) -> None:
        self._quarantined, self._is_notice_due = set(self.drift.quarantined), False
        self.visible_tools.cache_clear()
        for listener in list(self.listeners):
            listener()

    @asynccontextmanager
    async def running(self, sealer: Sealer) -> AsyncIterator[None]:
        """Restores the drift that an earlier run stored, and then keeps it up to date."""
        self.drift_store = DriftStore(self.store, sealer, self.drift, self.watch)
        async with self.drift_store.running(), self.watch.running():
            yield
