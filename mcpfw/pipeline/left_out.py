"""Counts the refusals that get no record of their own, so that totals stay true in a flood."""

import asyncio
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from mcpfw.audit.records import LEFT_OUT, NOTICE, Record, json_list, now_ms
from mcpfw.pipeline.exchange import UNREAD

# Together, these keep the counts to about 600 records a minute, whatever the flood is made of.
_SECONDS = 2.0
_MAX_GROUPS = 20


class _Group(NamedTuple):
    server: str
    caller: str | None
    reason: str


class LeftOut:
    def __init__(self, note: Callable[[Record], None]) -> None:
        self._note = note
        self._counts: Counter[_Group] = Counter()
        self._timer: asyncio.TimerHandle | None = None

    def count(self, server: str, caller: str, reason: str) -> None:
        group = _Group(server, caller, reason)
        if group not in self._counts and len(self._counts) >= _MAX_GROUPS:
            group = group._replace(caller=None)
        self._counts[group] += 1
        self._timer = self._timer or asyncio.get_running_loop().call_later(_SECONDS, self.flush)

    def flush(self) -> None:
        if self._timer:
            self._timer.cancel()
        counts, self._counts, self._timer = self._counts, Counter(), None
        for group, count in counts.items():
            record = Record(
                kind=NOTICE,
                created_ms=now_ms(),
                method=UNREAD.method,
                tool_name=None,
                verdict=LEFT_OUT,
                signals="[]",
                sha256=None,
                size=count,
                caller=group.caller,
                reasons=json_list([group.reason]),
                server=group.server,
            )
            self._note(record)
