"""The checks that a filter's class must pass at start-up. Each `check_` raises `ValueError` with the reason."""

import inspect
import re
from collections.abc import Mapping
from typing import Any

from mcpfw.chain.base import Filter
from mcpfw.chain.installed import SIDES, Hook, Side
from mcpfw.config.files import Schema, dotted
from mcpfw.util.errors import suggestion

_SIGNAL_NAME = re.compile(r"[a-z][a-z0-9_]{0,63}")
_MAX_SIGNALS = 64


def check_class(kind: Any, side: Side) -> None:
    if not (isinstance(kind, type) and issubclass(kind, side.base)):
        raise ValueError(f"an entry of {side.group} must be a subclass of mcpfw.plugin.{side.base.__name__}")
    if not _fits(kind, side.judge):
        raise ValueError(f"its hook must be {side.judge}")
    judge = getattr(kind, side.judge.name)
    if getattr(judge, "__isabstractmethod__", False):
        raise ValueError(f"it has no hook {side.judge}")
    if kind.blocking and inspect.iscoroutinefunction(judge):
        raise ValueError("`blocking` is for a plain hook; an async one must not block")
    if not isinstance(kind.signals, set | frozenset) or not all(map(_SIGNAL_NAME.fullmatch, kind.signals)):
        raise ValueError("`signals` must be a frozenset of names in lower case, such as payment_card")
    if len(kind.signals) > _MAX_SIGNALS:
        raise ValueError(f"it declares more than {_MAX_SIGNALS} signals")


def check_options(kind: type[Filter[Any]], options: Mapping[str, Any]) -> None:
    if not options and kind.options_schema is Filter.options_schema:
        return
    if problem := Schema(dict(kind.options_schema)).problem(options):
        raise ValueError(f"{dotted(['options', *problem[0]])}: {problem[1]}")


def unknown_hooks(kind: type) -> list[str]:
    """A warning for each method that looks like a hook but never runs.

    None is an error, since a filter that was written before a hook existed may have a method of that name.
    """
    hooks = {hook.name: hook for side in SIDES if issubclass(kind, side.base) for hook in (side.judge, side.notify)}
    return [
        f"{name} never runs; it must be {hooks[name]}"
        if name in hooks
        else f"{name} never runs; {suggestion(name, hooks)}"
        for name in dir(kind)
        if name.startswith("on_") and not (name in hooks and _fits(kind, hooks[name]))
    ]


def has_notify_hook(kind: type, side: Side) -> bool:
    inherited = getattr(side.base, side.notify.name)
    return getattr(kind, side.notify.name, inherited) is not inherited and _fits(kind, side.notify)


def _fits(kind: type, hook: Hook) -> bool:
    try:
        inspect.signature(getattr(kind, hook.name)).bind("self", *hook.parameters)
    except TypeError:
        return False
    return True
