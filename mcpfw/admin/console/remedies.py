"""The remedies of `mcpfw why`, for the running firewall."""

from collections.abc import Callable, Iterable, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

from mcpfw.admin.why.advice import Advice, advice_for, reasons_to_explain
from mcpfw.catalog.model import Catalog
from mcpfw.config.servers import chosen_server
from mcpfw.config.settings import LimitSettings
from mcpfw.upstream.server import Server
from mcpfw.util.errors import ConfigError

_MAX_REASONS = 10  # each one reads the policy again


class Remedies:
    def __init__(
        self, servers: Mapping[str, Server], policy_path: Callable[[], Path | None], limits: LimitSettings
    ) -> None:
        self._servers, self._policy_path, self._limits = servers, policy_path, limits

    def by_reason(self, events: Iterable[dict[str, Any]]) -> dict[str, Advice]:
        """It reads the policy's file, so call it in a thread."""
        pins, found = _RunningPins(dict(self._servers)), {}
        for reason, event in islice(reasons_to_explain(events).items(), _MAX_REASONS):
            try:
                found[reason] = advice_for(event, reason, self._policy_path(), pins, self._limits)
            except ConfigError:  # its text may quote the policy, which this reader has no right to see
                problem = "No remedy can be worked out: the policy's file has a fault, or the server was removed."
                found[reason] = Advice(f"{problem} `mcpfw why {event['ref']}` says which.", [])
        return found


class _RunningPins:
    def __init__(self, servers: Mapping[str, Server]) -> None:
        self._servers = servers

    def choose(self, wanted: str) -> str:
        return chosen_server(wanted, self._servers)

    def is_in_file(self, server: str) -> bool:
        return self._servers[server].config.is_in_file

    def catalog(self, server: str) -> Catalog:
        return self._servers[self.choose(server)].ruleset.catalog
