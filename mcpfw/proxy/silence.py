"""The upstream's idle timeout, kept by one sweep: aiohttp's own sets two timers for each call."""

import asyncio
from time import monotonic

import aiohttp

_SWEEP_SECONDS = 1.0


class Silence:
    def __init__(self, seconds: float) -> None:
        self.unanswered: dict[asyncio.Timeout, float] = {}  # waits for a response's headers, and since when
        self._seconds = seconds
        self._bodies: dict[aiohttp.ClientResponse, tuple[int, float]] = {}

    def watch_body(self, response: aiohttp.ClientResponse) -> None:
        if not response.content.is_eof():
            self._bodies[response] = response.content.total_bytes, monotonic()
            response.content.on_eof(lambda: self._forget(response))

    async def sweep(self) -> None:
        while True:
            await asyncio.sleep(min(_SWEEP_SECONDS, self._seconds / 4))
            now = monotonic()
            for wait, since in self.unanswered.items():
                if now - since > self._seconds and wait.when() is None:
                    wait.reschedule(0)
            for response, (size, since) in list(self._bodies.items()):
                transport = response.connection.transport if response.connection else None
                if transport is None:
                    self._forget(response)
                # While a slow client holds it back, the upstream cannot be heard.
                elif response.content.total_bytes != size or not transport.is_reading():
                    self._bodies[response] = response.content.total_bytes, now
                elif now - since > self._seconds:
                    self._forget(response)
                    response.content.set_exception(TimeoutError())

    def _forget(self, response: aiohttp.ClientResponse) -> None:
        self._bodies.pop(response, None)
