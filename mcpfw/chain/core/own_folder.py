"""Refuses a call to a stdio server that names the firewall's own files. No policy can switch it off."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from mcpfw.chain.core.base import CoreFilter
from mcpfw.chain.core.constraints import constrained_values
from mcpfw.chain.verdicts import Pass, RefuseAt, Verdict
from mcpfw.protocol.messages import Call
from mcpfw.protocol.tree import walk

_PASS = Pass()
_WHY = (
    "it names the firewall's own folder or one of its files, which no policy can allow; "
    "if it is only text, write it without that path"
)
_PATH_LIKE = re.compile(r"[./\\%]")  # some tools take a map of paths, but a key named `data` is no folder


class OwnFolderCheck(CoreFilter):
    def on_request(self, call: Call) -> Verdict:
        own = self.setup.own_folder
        if own is None or call.kind not in ("request", "notification"):
            return _PASS
        values = constrained_values(call)
        found = next(filter(own.is_named_by, dict.fromkeys(_strings(values.values()))), None)
        if found is None:
            return _PASS
        place = next(path for path, value in walk(values) if path and found in (value, path[-1]))
        return RefuseAt(_WHY, reason="the firewall's own folder", place=place)


def _strings(values: Iterable[Any]) -> Iterator[str]:
    pending = list(values)
    while pending:
        value = pending.pop()
        if isinstance(value, str):
            yield value
        elif isinstance(value, list):
            pending += value
        elif isinstance(value, dict):
            yield from filter(_PATH_LIKE.search, value)
            pending += value.values()
