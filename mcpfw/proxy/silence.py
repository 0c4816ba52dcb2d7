"""The upstream's idle timeout, kept by one sweep: aiohttp's own sets two timers for each call."""

import asyncio
from time import monotonic

from mcpfw.proxy.pool import Response

_SWEEP_SECONDS = 1.0


class Silence:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._heard: dict[Response, tuple[int, float]] = {}  # how much of the body had come, and when

    async def watch(self, response: Response) -> None:
        """Wait for the response's headers, and go on watching until its body ends."""
        self._heard[response] = 0, monotonic()
        try:
            await response.start()
        finally:
            self._forget(response)
        if not response.content.is_eof():
            self._heard[response] = response.content.total_bytes, monotonic()
            response.content.on_eof(lambda: self._forget(response))

    async def sweep(self) -> None:
        while True:
            await asyncio.sleep(min(_SWEEP_SECONDS, self._seconds / 4))
            now = monotonic()
            for response, (size, since) in list(self._heard.items()):
                transport = response.transport
                if transport is None:
                    self._forget(response)
                # While a slow client holds it back, the upstream cannot be heard.
                elif response.status and (response.content.total_bytes != size or not transport.is_reading()):
                    self._heard[response] = response.content.total_bytes, now
                elif now - since > self._seconds:
                    self._forget(response)
                    response.interrupt(TimeoutError())

    def _forget(self, response: Response) -> None:
        self._heard.pop(response, None)
