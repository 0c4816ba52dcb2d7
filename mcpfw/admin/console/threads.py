"""The console's own threads. Calls need the loop's default ones, for example to look up a server's address.

A thread works on after the browser has given up, so a lock around the `await` would not limit their number.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

_T = TypeVar("_T")
_DRAWING_THREADS = 4  # more than one, so that a large call does not hold up every page


async def draw(work: Callable[[], _T]) -> _T:
    return await asyncio.get_running_loop().run_in_executor(_pool("console-draw", _DRAWING_THREADS), work)


async def read_audit(work: Callable[[], _T]) -> _T:
    """One read at a time."""
    return await asyncio.get_running_loop().run_in_executor(_pool("console-audit", 1), work)


@cache
def _pool(name: str, size: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(size, name)
