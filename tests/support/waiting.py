import asyncio

PATIENCE_SECONDS = 20  # Only there to end a test that would hang.


async def eventually(condition):
    """Wait until `condition()` is true, and return its value."""
    async with asyncio.timeout(PATIENCE_SECONDS):
        while not (value := condition()):
            await asyncio.sleep(0.01)
    return value
