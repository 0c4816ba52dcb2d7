"""Finding filters through entry points, and putting them in order."""

import dataclasses
import inspect
import re
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from mcpfw.chain.base import Filter, RequestFilter, ResponseFilter, Setup
from mcpfw.chain.replies import ReplyChain
from mcpfw.chain.requests import RequestChain
from mcpfw.chain.stage import Stage
from mcpfw.chain.with_opa import ChainWithOpa
from mcpfw.config.files import Schema, dotted
from mcpfw.policy.model import FilterChoice
from mcpfw.protocol.frozen import frozen
from mcpfw.util.errors import ConfigError, suggestion
from mcpfw.util.text import visible

PLUGIN_TIMEOUT_MS = 1000
OPA = "opa"

_PLUGINS = "(plugins)"
_NO_REPORT_MODE = ("integrity",)
_SIGNAL_NAME = re.compile(r"[a-z][a-z0-9_]{0,63}")
_MAX_PLUGIN_SIGNALS = 64


@dataclass(frozen=True)
class Side:
    name: str
    base: type[Filter]
    hook: str
    views: tuple[str, ...]
    order: tuple[str, ...]

    @property
    def group(self) -> str:
        return f"mcpfw.{self.name}_filters"


REQUEST = Side(
    "request",
    RequestFilter,
    "on_request",
    ("call",),
    ("integrity", "policy", "catalog", "outbound-secrets", "argument-signals", _PLUGINS, OPA, "approval"),
)
RESPONSE = Side(
    "response",
    ResponseFilter,
    "on_response",
    ("call", "reply"),
    ("catalog-view", _PLUGINS, "secrets", "injection-signals"),
)


@dataclass(frozen=True)
class Installed:
    side: Side
    entry: EntryPoint

    @property
    def name(self) -> str:
        return self.entry.name

    @property
    def package(self) -> str:
        return self.entry.dist.name if self.entry.dist else self.entry.module

    @property
    def built_in(self) -> bool:
        return self.package == "mcpfw" and self.name in self.side.order


def installed_filters() -> list[Installed]:
    """None of them is imported: a plugin's code runs only once the policy names it."""
    found = entry_points()
    return [Installed(side, entry) for side in (REQUEST, RESPONSE) for entry in found.select(group=side.group)]


def build_chains(setup: Setup, installed: Sequence[Installed]) -> tuple[RequestChain, ReplyChain]:
    names = {found.name for found in installed}
    for choice in setup.policy.filters:
        if choice.name not in names:
            problem = f"no filter named {visible(choice.name)} is installed beside mcpfw"
            raise ConfigError(
                f"{choice.place}: {problem}; install its package, or check the name: {suggestion(choice.name, names)}"
            )
    *checks, approval = _stages(REQUEST, setup, installed)
    replies = ReplyChain(_stages(RESPONSE, setup, installed))
    if setup.opa is None:
        return RequestChain(checks, approval, setup.catalog), replies
    return ChainWithOpa(checks[:-1], checks[-1], approval, setup.catalog), replies


def _stages(side: Side, setup: Setup, installed: Sequence[Installed]) -> list[Stage]:
    choices = {choice.name: choice for choice in setup.policy.filters}
    built_in_names = {*REQUEST.order, *RESPONSE.order}
    stages = []
    for slot in side.order:
        if slot == OPA and setup.opa is None:
            continue
        for name in [name for name in choices if name not in built_in_names] if slot == _PLUGINS else [slot]:
            # A plugin that takes a built-in filter's name does not take its place.
            found = [f for f in installed if f.side is side and f.name == name and (f.built_in or slot == _PLUGINS)]
            if not found and slot != _PLUGINS:
                raise ConfigError(f"the built-in filter {name} is missing; install mcpfw again")
            if len(found) > 1:
                packages = " and ".join(sorted(f.package for f in found))
                raise ConfigError(f"{choices[name].place}: {packages} each have a filter named {name}; uninstall one")
            stages += [_stage(f, choices.get(name, FilterChoice(name, "start-up")), setup) for f in found]
    return stages


def _stage(found: Installed, choice: FilterChoice, setup: Setup) -> Stage:
    side, reports = found.side, choice.mode == "report"
    try:
        if reports and found.name in _NO_REPORT_MODE:
            raise ValueError("it has no report mode")
        kind = found.entry.load()
        instance = instantiate(kind, side, dataclasses.replace(setup, options=frozen(dict(choice.options))))
    except (Exception, SystemExit) as error:
        problem = str(error) if type(error) is ValueError else f"{type(error).__name__}: {error}"
        raise ConfigError(f"{choice.place}: the filter {found.name} cannot start: {visible(problem)}") from None
    # The built-in filters have work budgets in place of a deadline, so that a busy machine refuses no call.
    timeout_ms = choice.timeout_ms or (None if found.built_in else PLUGIN_TIMEOUT_MS)
    deadline = timeout_ms / 1000 if timeout_ms else None
    hook = getattr(instance, side.hook)
    return Stage(found.name, instance, hook, built_in=found.built_in, deadline=deadline, reports=reports)


def instantiate(kind: Any, side: Side, setup: Setup) -> Filter:
    """Raises `ValueError` with the reason if `kind` is no filter of that side, or does not take these options."""
    if not (isinstance(kind, type) and issubclass(kind, side.base)):
        raise ValueError(f"an entry of {side.group} must be a subclass of mcpfw.plugin.{side.base.__name__}")
    hook, wanted = getattr(kind, side.hook), f"{side.hook}(self, {', '.join(side.views)})"
    try:
        inspect.signature(hook).bind("self", *side.views)
    except TypeError:
        raise ValueError(f"its hook must be {wanted}") from None
    if getattr(hook, "__isabstractmethod__", False):
        raise ValueError(f"it has no hook {wanted}")
    if kind.blocking and inspect.iscoroutinefunction(hook):
        raise ValueError("`blocking` is for a plain hook; an async one must not block")
    signals = kind.signals
    if not isinstance(signals, set | frozenset) or not all(map(_SIGNAL_NAME.fullmatch, signals)):
        raise ValueError("`signals` must be a frozenset of names in lower case, such as payment_card")
    if len(signals) > _MAX_PLUGIN_SIGNALS:
        raise ValueError(f"it declares more than {_MAX_PLUGIN_SIGNALS} signals")
    if (setup.options or kind.options_schema is not Filter.options_schema) and (
        problem := Schema(dict(kind.options_schema)).problem(setup.options)
    ):
        raise ValueError(f"{dotted(['options', *problem[0]])}: {problem[1]}")
    return kind(setup)
