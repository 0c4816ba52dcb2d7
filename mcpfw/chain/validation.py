"""The checks that a filter's class must pass at start-up. Each raises `ValueError` with the reason."""

import inspect
import re
from collections.abc import Mapping
from typing import Any

from mcpfw.chain.base import Filter
from mcpfw.chain.installed import SIDES, Side
from mcpfw.config.files import Schema, dotted

_SIGNAL_NAME = re.compile(r"[a-z][a-z0-9_]{0,63}")
_MAX_SIGNALS = 64


def check_class(kind: Any, side: Side) -> None:
    if not (isinstance(kind, type) and issubclass(kind, side.base)):
        raise ValueError(f"an entry of {side.group} must be a subclass of mcpfw.plugin.{side.base.__name__}")
    for hook in (side.judge, side.notify):
        try:
            inspect.signature(getattr(kind, hook.name)).bind("self", *hook.parameters)
        except TypeError:
            raise ValueError(f"its hook must be {hook}") from None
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
    """Methods that look like hooks but never run: misspelt ones, and those of the other side."""
    known = {hook.name for side in SIDES if issubclass(kind, side.base) for hook in (side.judge, side.notify)}
    return [name for name in dir(kind) if name.startswith("on_") and name not in known]


def has_notify_hook(kind: type, side: Side) -> bool:
    inherited = getattr(side.base, side.notify.name)
    return getattr(kind, side.notify.name, inherited) is not inherited
