"""Swapping the policy, the catalog and who may call, while calls go on."""

import asyncio
from collections.abc import Callable

from mcpfw.admin.tokens import OperatorTokens
from mcpfw.app.firewall import Firewall
from mcpfw.callers.setup import load_keys
from mcpfw.chain.ruleset import Ruleset
from mcpfw.config.settings import OperatorSettings, Settings
from mcpfw.util import log
from mcpfw.util.errors import ConfigError

_RELOADED = {
    "policy_path",
    "trusted_tool_catalog_path",
    "trusted_tool_catalog_sha256",
    "callers_path",
    *OperatorSettings.model_fields,
}


class Reloader:
    def __init__(self, firewall: Firewall, load_ruleset: Callable[[Settings], Ruleset]) -> None:
        self._firewall = firewall
        self._load_ruleset = load_ruleset
        self._one_at_a_time = asyncio.Lock()

    async def reload(self, read_settings: Callable[[], Settings]) -> bool:
        """All of the new set takes effect, or none of it."""
        firewall = self._firewall
        async with self._one_at_a_time:
            try:
                read = await asyncio.to_thread(read_settings)
                settings = firewall.settings.model_copy(update={name: getattr(read, name) for name in _RELOADED})
                ruleset = await asyncio.to_thread(self._load_ruleset, settings)
                keys = await asyncio.to_thread(load_keys, settings)
                if firewall.keys and not (keys or settings.jwt_issuer):
                    raise ConfigError("CALLERS_PATH is no longer set; to let anyone call, restart the firewall")
            except Exception as error:
                problem = str(error) if isinstance(error, ConfigError) else log.fault(error)
                log.warning("reload_failed", error=problem, effect="the last good policy, catalog and callers stay")
                return False
            if firewall.trail.observer is not None:
                firewall.trail.observer.wrap_ruleset(ruleset)
            ruleset.catalog.drift.take_over(firewall.ruleset.catalog.drift)
            firewall.ruleset, firewall.keys, firewall.operators = ruleset, keys, OperatorTokens(settings)
        unapplied = [name.upper() for name, value in read if value != getattr(settings, name)]
        log.info("reloaded", policy=ruleset.policy.digest, catalog=ruleset.catalog.pin, needs_restart=unapplied)
        await firewall.watch.check()
        return True
