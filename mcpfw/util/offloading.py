"""Work on a large message runs in a thread, so that the event loop goes on serving other calls."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import cache
from typing import TypeVar, TypeVarTuple

from mcpfw.util.pieces import LARGE_BYTES

_THREADS = 3  # so that one costly message does not hold up the other large ones

Result = TypeVar("Result")
Arguments = TypeVarTuple("Arguments")


async def offload(size: int, function: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
    """Call `function`, which works on `size` bytes. If they are few, it runs here and now."""
    if size <= LARGE_BYTES:
        return function(*arguments)
    context = copy_context()
    return await asyncio.get_running_loop().run_in_executor(_threads(), lambda: context.run(function, *arguments))


@cache
def _threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_THREADS, "mcpfw-large")
