"""Finding filters through entry points, and the order in which the built-in ones run."""

from dataclasses import dataclass
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any, NamedTuple

from mcpfw.chain.base import Filter, RequestFilter, ResponseFilter

FLOW = "flow"
OPA = "opa"
PLUGINS = "(plugins)"


class Hook(NamedTuple):
    name: str
    parameters: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.name}(self, {', '.join(self.parameters)})"


@dataclass(frozen=True)
class Side:
    name: str
    base: type[Filter[Any]]
    judge: Hook  # gives a verdict
    notify: Hook  # optional; runs once all filters have passed the message
    order: tuple[str, ...]

    @property
    def group(self) -> str:
        return f"mcpfw.{self.name}_filters"


REQUEST = Side(
    "request",
    RequestFilter,
    Hook("on_request", ("call",)),
    Hook("on_sent", ("call",)),
    ("integrity", "policy", "catalog", "outbound-secrets", "argument-signals", PLUGINS, FLOW, OPA, "approval"),
)
RESPONSE = Side(
    "response",
    ResponseFilter,
    Hook("on_response", ("call", "reply")),
    Hook("on_release", ("call", "reply", "signals")),
    ("catalog-view", PLUGINS, "secrets", "injection-signals", FLOW),
)
SIDES = (REQUEST, RESPONSE)
# No plugin runs under one of these. `flow` came after the first release, so a plugin may already have that name.
RESERVED_NAMES = frozenset({*REQUEST.order, *RESPONSE.order}) - {FLOW}


@dataclass(frozen=True)
class Installed:
    side: Side
    entry: EntryPoint
    package: str

    @property
    def name(self) -> str:
        return self.entry.name

    @property
    def built_in(self) -> bool:
        return self.package == "mcpfw" and self.name in self.side.order


def installed_filters() -> list[Installed]:
    """None of them is imported: a plugin's code runs only once the policy names it."""
    found = entry_points()
    name_of = cache(lambda package: package.name)  # each read parses the package's metadata
    return [
        Installed(side, entry, name_of(entry.dist) if entry.dist else entry.module)
        for side in SIDES
        for entry in found.select(group=side.group)
    ]
