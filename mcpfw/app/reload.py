"""Swapping the policy, the servers with their catalogs, and who may call, while calls go on."""

import asyncio
from collections.abc import Callable

from mcpfw.admin.tokens import OperatorTokens
from mcpfw.app.configuration import Configuration
from mcpfw.app.server_manager import Plan, ServerManager
from mcpfw.app.token_upkeep import TokenUpkeep
from mcpfw.app.warnings import warn_of_plan
from mcpfw.app.workers import WorkerContext, is_first
from mcpfw.approvals.grants import Grants
from mcpfw.audit.actions import record_action
from mcpfw.audit.writer import AuditWriter
from mcpfw.config.settings import OperatorSettings, Settings, TokenKeySettings
from mcpfw.front.sign_in import SignIn
from mcpfw.protocol.paths import DEFAULT_SERVER
from mcpfw.upstream.watch import GRACE_SECONDS
from mcpfw.util import log
from mcpfw.util.errors import ConfigError

_RELOADED = {
    "policy_path",
    "servers_path",
    "trusted_tool_catalog_path",
    "trusted_tool_catalog_sha256",
    "callers_path",
    *OperatorSettings.model_fields,
    *TokenKeySettings.model_fields,
}


class Reloader:
    def __init__(
        self,
        settings: Settings,
        manager: ServerManager,
        sign_in: SignIn,
        operators: OperatorTokens,
        grants: Grants,
        audit: AuditWriter,
        token_upkeep: TokenUpkeep,
        worker: WorkerContext | None,
    ) -> None:
        self._settings, self._manager, self._grants, self._token_upkeep = settings, manager, grants, token_upkeep
        self._sign_in, self._operators, self._audit, self._worker = sign_in, operators, audit, worker
        self._one_at_a_time = asyncio.Lock()

    async def reload(self, read_settings: Callable[[], Settings]) -> bool:
        """All of the new set takes effect, or none of it."""
        async with self._one_at_a_time:
            try:
                read = await asyncio.to_thread(read_settings)
                plan = await asyncio.to_thread(self._plan, read)
                await self._manager.open(plan)
            except Exception as error:
                problem = str(error) if isinstance(error, ConfigError) else log.fault(error)
                log.warning("reload_failed", error=problem, effect="the last good policy, catalog and callers stay")
                return False
            configuration = plan.configuration
            self._sign_in.keys = configuration.keys
            self._token_upkeep.follow(configuration)
            self._manager.switch_to(plan)
            self._operators.load(configuration.settings)
            await self._grants.follow(plan.scopes)  # in the same turn of the event loop as the switch
            if self._worker:
                await asyncio.to_thread(self._worker.report, configuration)
        self._announce(plan, [name.upper() for name, value in read if value != getattr(configuration.settings, name)])
        if checks := [server.watch.check_in_background() for server in self._manager.servers.values()]:
            await asyncio.wait(checks, timeout=GRACE_SECONDS)  # a slow server must not hold up the next reload
        return True

    def _plan(self, read: Settings) -> Plan:
        if bool(read.servers_path) != bool(self._settings.servers_path):
            raise ConfigError("SERVERS_PATH was set or unset, which changes the addresses; restart the firewall")
        settings = read.model_copy(update={name: value for name, value in self._settings if name not in _RELOADED})
        configuration = Configuration.read(settings, self._worker.count if self._worker else 1)
        if self._sign_in.keys and not (configuration.keys or settings.jwt_issuer):
            raise ConfigError("CALLERS_PATH is no longer set; to let anyone call, restart the firewall")
        return self._manager.plan(configuration)

    def _announce(self, plan: Plan, unapplied: list[str]) -> None:
        pins = {name: planned.ruleset.catalog.pin for name, planned in plan.servers.items()}
        fields: dict[str, object]
        if self._settings.servers_path:
            fields, reasons = {"catalogs": pins}, [f"catalog of {name}: {pin}" for name, pin in pins.items()]
        else:
            fields, reasons = {"catalog": pins[DEFAULT_SERVER]}, [f"catalog: {pins[DEFAULT_SERVER]}"]
        if is_first(self._worker):  # every worker reloads, and one record is enough
            warn_of_plan(plan)
            # A signal does not say who sent it.
            record_action(self._audit, "reload", "(signal)", reasons=[f"policy: {plan.policy.digest}", *reasons])
        log.info("reloaded", policy=plan.policy.digest, **fields, needs_restart=unapplied)
