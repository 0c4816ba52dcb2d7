"""One MCP server behind the firewall."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from mcpfw.catalog.drift import Drift
from mcpfw.chain.ruleset import Ruleset
from mcpfw.protocol.paths import path_of
from mcpfw.state.scoped import ScopedStore
from mcpfw.state.sealing import Sealer
from mcpfw.state.store import Store
from mcpfw.upstream.drift_store import DriftStore
from mcpfw.upstream.transport import Transport
from mcpfw.upstream.watch import CatalogWatch


class Server:
    """It lasts for the life of the process. A reload replaces only its ruleset."""

    def __init__(
        self, name: str, transport: Transport, store: Store, ruleset: Ruleset, drift: Drift, check_seconds: float = 0
    ) -> None:
        self.name = name
        self.path = path_of(name)
        self.transport = transport
        self.store: Store = ScopedStore(store, name)
        self.drift = drift
        self.watch = CatalogWatch(transport, drift, check_seconds)
        self.use_ruleset(ruleset)

    def use_ruleset(self, ruleset: Ruleset) -> None:
        self.ruleset = ruleset
        self.drift.use_catalog(ruleset.catalog)

    @asynccontextmanager
    async def running(self, sealer: Sealer) -> AsyncIterator[None]:
        """Restores the drift that an earlier run stored, and then keeps it up to date."""
        async with DriftStore(self.store, sealer, self.drift, self.watch).running(), self.watch.running():
            yield
