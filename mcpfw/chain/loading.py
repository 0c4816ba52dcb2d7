"""Starting the filters that a policy asks for, and putting them in order."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from mcpfw.chain.base import Filter
from mcpfw.chain.core.base import CoreFilter, CoreSetup
from mcpfw.chain.core.markers import MarkerCheck
from mcpfw.chain.core.own_folder import OwnFolderCheck
from mcpfw.chain.core.policy import RuleTrial
from mcpfw.chain.installed import (
    FLOW,
    OPA,
    PLUGINS,
    REQUEST,
    RESERVED_NAMES,
    RESPONSE,
    Installed,
    Side,
    installed_filters,
)
from mcpfw.chain.replies import ReplyChain
from mcpfw.chain.requests import RequestChain
from mcpfw.chain.setup import Setup
from mcpfw.chain.stage import Notification, Stage
from mcpfw.chain.validation import check_class, check_options, has_notify_hook, unknown_hooks
from mcpfw.policy.model import FilterChoice
from mcpfw.protocol.frozen import frozen
from mcpfw.util import log
from mcpfw.util.errors import ConfigError, suggestion
from mcpfw.util.text import visible

PLUGIN_TIMEOUT_MS = 1000

_NO_REPORT_MODE = ("integrity",)

SetupFor = Callable[[str, Mapping[str, Any]], Setup]  # from a filter's name and options


class _Started(NamedTuple):
    stages: list[Stage]
    notifications: list[Notification]


def build_chains(core: CoreSetup, setup_for: SetupFor) -> tuple[RequestChain, ReplyChain]:
    installed = installed_filters()
    names = {found.name for found in installed}
    for choice in core.policy.filters:
        if choice.name not in names:
            problem = f"no filter named {visible(choice.name)} is installed beside mcpfw"
            raise ConfigError(
                f"{choice.place}: {problem}; install its package, or check the name: {suggestion(choice.name, names)}"
            )
    (*checks, approval), sent_hooks = _start_side(REQUEST, installed, core, setup_for)
    opa = checks.pop() if core.opa else None
    reply_stages, release_hooks = _start_side(RESPONSE, installed, core, setup_for)
    added = _added_checks(core, reply_stages)
    checks = [stage for check in checks for stage in (check, *added.get(check.name, ()))]
    return RequestChain(checks, opa, approval, sent_hooks, core.catalog), ReplyChain(reply_stages, release_hooks)


def _added_checks(core: CoreSetup, reply_stages: Sequence[Stage]) -> dict[str, list[Stage]]:
    """The checks that are not installed filters, so that no policy can name them, by the filter that each follows."""

    def stage(name: str, check: OwnFolderCheck | RuleTrial | MarkerCheck, *, reports: bool = False) -> Stage:
        return Stage(name, check, check.on_request, built_in=True, reports=reports)

    policy = core.policy
    added = {"policy": [stage("rule-trial", RuleTrial(core, rule), reports=True) for rule in policy.rules.on_trial()]}
    if core.own_folder:
        added["integrity"] = [stage("own-folder", OwnFolderCheck(core))]
    if policy.redacts_secrets and not policy.reports("secrets"):
        signals = {signal for reply_stage in reply_stages for signal in reply_stage.signals}
        added["catalog"] = [stage("redaction-markers", MarkerCheck(core, signals))]
    return added


def _start_side(side: Side, installed: Sequence[Installed], core: CoreSetup, setup_for: SetupFor) -> _Started:
    started = _Started([], [])
    for found, choice in _chosen(side, installed, core):
        instance = _instantiate(found, choice, core, setup_for)
        # The built-in filters have work budgets in place of a deadline, so that a busy machine refuses no call.
        timeout_ms = choice.timeout_ms or (None if found.built_in else PLUGIN_TIMEOUT_MS)
        how: dict[str, Any] = {
            "built_in": found.built_in,
            "deadline": timeout_ms / 1000 if timeout_ms else None,
            "reports": choice.mode == "report",
        }
        started.stages.append(Stage(found.name, instance, getattr(instance, side.judge.name), **how))
        if has_notify_hook(type(instance), side):
            hook = getattr(instance, side.notify.name)
            started.notifications.append(Notification(found.name, instance, hook, **how))
    return started


def _chosen(side: Side, installed: Sequence[Installed], core: CoreSetup) -> Iterator[tuple[Installed, FilterChoice]]:
    choices = {choice.name: choice for choice in core.policy.filters}
    plugins = {found.name for found in installed if not found.built_in} - RESERVED_NAMES
    for slot in side.order:
        if (slot == OPA and core.opa is None) or (slot == FLOW and core.flow is None):
            continue
        is_built_in = slot != PLUGINS
        for name in [slot] if is_built_in else [name for name in choices if name in plugins]:
            # A plugin that takes a built-in filter's name does not take its place.
            found = [f for f in installed if f.side is side and f.name == name and f.built_in == is_built_in]
            if not found and is_built_in:
                raise ConfigError(f"the built-in filter {name} is missing; install mcpfw again")
            if len(found) > 1:
                packages = " and ".join(sorted(f.package for f in found))
                raise ConfigError(f"{choices[name].place}: {packages} each have a filter named {name}; uninstall one")
            choice = None if is_built_in and name in plugins else choices.get(name)
            yield from ((f, choice or FilterChoice(name, "start-up")) for f in found)


def _instantiate(found: Installed, choice: FilterChoice, core: CoreSetup, setup_for: SetupFor) -> Filter[Any]:
    try:
        if choice.mode == "report" and found.name in _NO_REPORT_MODE:
            raise ValueError("it has no report mode")
        kind, options = found.entry.load(), frozen(dict(choice.options))
        is_core = found.built_in and issubclass(kind, CoreFilter)
        if not is_core:
            check_class(kind, found.side)
            for problem in unknown_hooks(kind):
                log.warning("unknown_hook", filter=found.name, problem=problem)
        check_options(kind, options)
        instance: Filter[Any] = kind(core if is_core else setup_for(found.name, options))
    except (Exception, SystemExit) as error:
        problem = str(error) if type(error) is ValueError else f"{type(error).__name__}: {error}"
        raise ConfigError(f"{choice.place}: the filter {found.name} cannot start: {visible(problem)}") from None
    return instance
