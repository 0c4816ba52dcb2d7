"""What a scenario measured, and what did not hold."""

import asyncio
import time
from collections.abc import Awaitable, Callable

import click


class Report:
    def __init__(self, say: Callable[[str], object] = click.echo) -> None:
        self.say = say
        self.breaches: list[str] = []

    def figure(self, name: str, value: object) -> None:
        shown = f"{value:,.2f}" if isinstance(value, float) else f"{value:,}" if isinstance(value, int) else value
        self.say(f"  {name}: {shown}")

    def require(self, holds: object, breach: str) -> None:
        if not holds:
            self.breaches.append(breach)
            self.say(f"  BREACH: {breach}")

    def expect(self, name: str, found: object, wanted: object) -> None:
        self.figure(name, found)
        self.require(found == wanted, f"{name} should be {wanted}")

    async def eventually(self, name: str, holds: Callable[[], Awaitable[bool]], seconds: float = 15) -> None:
        start = time.monotonic()
        while not await holds():
            if time.monotonic() - start > seconds:
                return self.require(False, f"not within {seconds:g} s: {name}")
            await asyncio.sleep(0.05)
        return self.figure(f"seconds until {name}", time.monotonic() - start)
