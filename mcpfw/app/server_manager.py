"""Starts, changes and stops a firewall's servers, so that they match a configuration."""

import asyncio
from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

from mcpfw.app.configuration import Configuration
from mcpfw.approvals.binding import Scope
from mcpfw.catalog.drift import Drift
from mcpfw.catalog.model import Catalog
from mcpfw.chain.ruleset import Ruleset, RulesetBuilder
from mcpfw.config.servers import ServerConfig
from mcpfw.policy.model import Policy
from mcpfw.policy.own_folder import own_folder_for
from mcpfw.upstream.oauth.vault import TokenStore
from mcpfw.upstream.opening import open_transport
from mcpfw.upstream.server import Server
from mcpfw.upstream.transport import Transport
from mcpfw.util import log

_POLL_SECONDS = 0.05


@dataclass
class _Resources:
    """What must be closed for one server. Its transport may be replaced while the rest goes on."""

    transport: AsyncExitStack = field(default_factory=AsyncExitStack)
    checks: AsyncExitStack = field(default_factory=AsyncExitStack)

    async def close(self) -> None:
        async with self.transport, self.checks:
            pass


@dataclass
class _Planned:
    config: ServerConfig
    ruleset: Ruleset
    drift: Drift
    # Set by `open`.
    resources: _Resources = field(default_factory=_Resources)
    added: Server | None = None
    transport: Transport | None = None  # for a server whose entry has changed


@dataclass(frozen=True)
class Plan:
    """Rulesets that are built and not yet in force."""

    configuration: Configuration
    policy: Policy
    servers: dict[str, _Planned]

    @property
    def scopes(self) -> dict[str, Scope]:
        return {name: planned.ruleset.scope for name, planned in self.servers.items()}


class ServerManager:
    policy: Policy  # the one in force, as it was loaded

    def __init__(self, builder: RulesetBuilder, tokens: TokenStore, on_added: Callable[[Server], None]) -> None:
        """Each server gets a copy of `builder` with its own identity and drift."""
        self.servers: dict[str, Server] = {}  # changed in place, so whoever holds it follows each reload
        self.policy_path: Path | None = None  # of the policy that is in force
        self._builder, self._tokens, self._on_added = builder, tokens, on_added
        self._resources: dict[str, _Resources] = {}
        self._retiring: set[asyncio.Task[None]] = set()
        self._is_closing = False

    def plan(self, configuration: Configuration) -> Plan:
        """The slow part, which may run in a thread. It changes nothing."""
        policy, secrets, planned = configuration.policy(), configuration.secrets(), {}
        for name, config in configuration.servers.items():
            drift = self.servers[name].drift if name in self.servers else Drift()
            ruleset = replace(self._builder, server_identity=config.identity, drift=drift).build(
                policy.for_server(name) if config.is_in_file else policy,
                Catalog(configuration.catalogs[name]),
                secrets,
                own_folder_for(configuration.settings, config),
            )
            planned[name] = _Planned(config, ruleset, drift)
        return Plan(configuration, policy, planned)

    async def open(self, plan: Plan) -> None:
        """Start what `plan` adds or changes. No call reaches it yet, and if this raises, nothing has changed."""
        async with AsyncExitStack() as undo:
            for name, planned in plan.servers.items():
                if name not in self.servers or self.servers[name].config != planned.config:
                    undo.push_async_callback(planned.resources.close)
                    with log.about_server(planned.config.label), planned.config.rewording_errors():
                        await self._open(planned, plan.configuration)
            undo.pop_all()

    def switch_to(self, plan: Plan) -> None:
        """Put all of an opened plan in force, in one turn of the event loop."""
        self.policy, seconds = plan.policy, plan.configuration.settings.drain_seconds
        self.policy_path = plan.configuration.settings.policy_path
        for name in self.servers.keys() - plan.servers.keys():
            removed = self.servers.pop(name)
            removed.remove()
            self._retire(self._resources.pop(name), removed, seconds)
        for name, planned in plan.servers.items():
            if planned.added:
                self.servers[name], self._resources[name] = planned.added, planned.resources
                continue
            server, resources = self.servers[name], self._resources[name]
            if planned.transport:
                self._retire(_Resources(resources.transport), server, seconds)
                resources.transport = planned.resources.transport
                server.use_transport(planned.config, planned.transport)
            server.use_ruleset(planned.ruleset)

    async def close(self) -> None:
        self._is_closing = True
        await asyncio.gather(*(resources.close() for resources in self._resources.values()), *self._retiring)

    async def _open(self, planned: _Planned, configuration: Configuration) -> None:
        config, resources = planned.config, planned.resources
        opening = open_transport(config, configuration.secrets(), self._tokens)
        transport = await resources.transport.enter_async_context(opening)
        if config.name in self.servers:
            planned.transport = transport
            return
        interval = configuration.settings.catalog_check_interval_seconds
        planned.added = Server(config, transport, self._builder.store, planned.ruleset, planned.drift, interval)
        self._on_added(planned.added)
        await resources.checks.enter_async_context(planned.added.running(self._builder.approvals.sealer))

    def _retire(self, resources: _Resources, server: Server, seconds: float) -> None:
        """Close `resources` when the calls that are open now have ended, or after `seconds`."""
        calls, loop = set(server.open_calls), asyncio.get_running_loop()
        deadline = loop.time() + seconds

        async def close_later() -> None:
            while not (calls.isdisjoint(server.open_calls) or self._is_closing or loop.time() > deadline):
                await asyncio.sleep(_POLL_SECONDS)
            await resources.close()

        self._retiring.add(task := asyncio.create_task(close_later()))
        task.add_done_callback(self._retiring.discard)
