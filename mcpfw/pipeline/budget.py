"""One budget for the large messages that all calls hold together. Past it, reading waits."""

import asyncio
from collections import Counter
from dataclasses import dataclass
from typing import Literal

from mcpfw.util import log

Side = Literal["request", "reply"]


@dataclass(eq=False)
class Holding:
    """One message's part of the budget."""

    server: str
    caller: str
    side: Side
    size: int = 0


class ByteBudget:
    """A caller of a server gets more only while it holds less than is free, so some is left for the others.

    For each server, one request and one reply may overdraw. Otherwise half-read messages could wait for each other for
    ever, and a server that hangs could stop another's.
    """

    def __init__(self, limit: int) -> None:
        self.used, self._limit = 0, limit
        self._held: Counter[tuple[str, str]] = Counter()  # by server and caller
        self._overdrawn: dict[tuple[str, Side], Holding] = {}
        self._waiting: dict[Holding, tuple[int, asyncio.Future[None]]] = {}  # oldest first

    async def grow(self, holding: Holding, size: int) -> None:
        if size <= holding.size or self._grants(holding, size):
            return
        log.degraded("reading_waits", limit="MAX_HELD_BYTES", side=holding.side)
        self._waiting[holding] = size, (granted := asyncio.get_running_loop().create_future())
        try:
            await granted
        finally:
            del self._waiting[holding]

    def give_back(self, holding: Holding) -> None:
        self._add(holding, -holding.size)
        if self._overdrawn.get((holding.server, holding.side)) is holding:
            del self._overdrawn[holding.server, holding.side]
        for waiting, (size, granted) in self._waiting.items():
            if not granted.done() and self._grants(waiting, size):
                granted.set_result(None)

    def _grants(self, holding: Holding, size: int) -> bool:
        more, free = size - holding.size, self._limit - self.used
        fits = more <= free and self._held[holding.server, holding.caller] < free
        if not fits and self._overdrawn.setdefault((holding.server, holding.side), holding) is not holding:
            return False
        self._add(holding, more)
        return True

    def _add(self, holding: Holding, more: int) -> None:
        owner = holding.server, holding.caller
        holding.size += more
        self.used += more
        self._held[owner] += more
        if not self._held[owner]:
            del self._held[owner]
