"""Putting off a write while the event loop has other work, so that many calls share it."""

import asyncio
from collections.abc import Callable
from time import perf_counter

_BUSY_TURN_SECONDS = 25e-6  # an empty turn of the loop takes a fraction of this
_LONGEST_WAIT_SECONDS = 0.005


class WhenIdle:
    """Runs `work` after the first turn of the loop that had nothing to do. An idle firewall so waits for nothing."""

    def __init__(self, work: Callable[[], None]) -> None:
        self._work = work
        self._handle: asyncio.Handle | None = None
        self._deadline = self._last_turn = 0.0

    def schedule(self) -> None:
        if self._handle is None:
            self._last_turn = perf_counter()
            self._deadline = self._last_turn + _LONGEST_WAIT_SECONDS
            self._handle = asyncio.get_running_loop().call_soon(self._look)

    def schedule_after(self, seconds: float) -> None:
        self.cancel()
        self._deadline = 0.0
        self._handle = asyncio.get_running_loop().call_later(seconds, self._look)

    def cancel(self) -> None:
        if self._handle:
            self._handle.cancel()
            self._handle = None

    def _look(self) -> None:
        now = perf_counter()
        if now - self._last_turn > _BUSY_TURN_SECONDS and now < self._deadline:
            self._last_turn = now
            self._handle = asyncio.get_running_loop().call_soon(self._look)
        else:
            self._handle = None
            self._work()
