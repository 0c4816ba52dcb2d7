import asyncio

from mcpfw.util import batching

# Only there to end a test that would hang. On a busy machine, starting a browser and signing in can take 20 s.
PATIENCE_SECONDS = 120


async def eventually(condition):
    """Wait until `condition()` is true, and return its value."""
    async with asyncio.timeout(PATIENCE_SECONDS):
        while not (value := condition()):
            await asyncio.sleep(0.01)
    return value


async def until_idle():
    """Wait for the writes that this process has put off. Their deadline is on this loop, so load does not matter."""
    await asyncio.sleep(2 * batching._LONGEST_WAIT_SECONDS)
