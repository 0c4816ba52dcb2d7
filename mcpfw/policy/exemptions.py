"""The policy's exemptions: findings that are to be ignored."""

import copy
import hashlib
from fnmatch import fnmatchcase
from typing import Any, Self

from mcpfw.policy.selector import Selector
from mcpfw.protocol.tree import Path, steps_of
from mcpfw.protocol.wirejson import utf8

MARKER_SIGNAL = "redaction_marker"

_LONGEST_KEY = 1024


def value_hash(value: str) -> str:
    return hashlib.sha256(utf8(value)).hexdigest()


class Exemption:
    def __init__(self, entry: dict[str, Any]) -> None:
        self.selector = Selector(entry)
        self._side = entry.get("side", "reply")
        self._signals = frozenset(entry.get("signals", ()))
        self._hashes = frozenset(digest.lower() for digest in entry.get("sha256", ()))
        self._paths = [steps_of(path.removeprefix("$")) for path in entry.get("paths", ())]

    def for_server(self, name: str) -> Self:
        view = copy.copy(self)
        view.selector = self.selector.for_server(name)
        return view

    def covers(
        self, side: str, method: str, tool: str | None, signal: str, path: Path | None, value: str | None
    ) -> bool:
        if path is not None and path[:2] == ("result", "result"):  # a finished task carries its call's result
            path = path[1:]
        return (
            side == self._side
            and self.selector.covers(method, tool)
            and (not self._signals or signal in self._signals)
            and (not self._paths or (path is not None and any(_leads_to(steps, path) for steps in self._paths)))
            and (not self._hashes or (value is not None and value_hash(value) in self._hashes))
        )


def _leads_to(steps: list[str], path: Path) -> bool:
    """Step by step, so that a key with a dot in it cannot pose as two."""
    reached = {0}
    for step in steps:
        if step == "**":
            reached = set(range(min(reached), len(path) + 1))
        else:
            reached = {at + 1 for at in reached if at < len(path) and _is_step(str(path[at]), step)}
        if not reached:
            return False
    return len(path) in reached


def _is_step(key: str, step: str) -> bool:
    """Only `*` stands for a very long key, which a glob would read again for each finding below it."""
    return step == "*" or (len(key) <= _LONGEST_KEY and fnmatchcase(key, step))
