"""How many calls and listening streams are open, and the quick answer when there is no room for one more."""

from collections.abc import Awaitable, Callable

from aiohttp import web

from mcpfw.config.settings import DaemonSettings
from mcpfw.front.labels import refusal_response
from mcpfw.protocol import headers
from mcpfw.protocol.refusals import Refusal, Refused
from mcpfw.protocol.revisions import LISTENING_METHODS
from mcpfw.util import log

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


class Load:
    def __init__(self, settings: DaemonSettings) -> None:
        self.calls = self.streams = 0
        self.draining = False
        self.on_drain: set[Callable[[], None]] = set()
        self._settings = settings

    def start_draining(self) -> None:
        self.draining = True
        for end in list(self.on_drain):
            end()

    def capped(self, handler: Handler) -> Handler:
        max_calls, max_streams = self._settings.max_calls_in_flight, self._settings.max_streams

        async def handle(request: web.Request) -> web.StreamResponse:
            if self.draining:
                return _come_back("it is stopping, and the call was not sent; try again", hang_up=True)
            # The header is enough to count by: the chain refuses a body that says otherwise.
            if request.method == "GET" or request.headers.get(headers.METHOD_KEY) in LISTENING_METHODS:
                if self.streams >= max_streams:
                    return overloaded("MAX_STREAMS")
                self.streams += 1
                try:
                    return await handler(request)
                finally:
                    self.streams -= 1
            if self.calls >= max_calls:
                return overloaded("MAX_CALLS_IN_FLIGHT")
            self.calls += 1
            try:
                return await handler(request)
            finally:
                self.calls -= 1

        return handle


def overloaded(limit: str, *, hang_up: bool = False) -> web.Response:
    log.degraded("overloaded", limit=limit)
    return _come_back(f"{limit} is reached, and the call was not sent; try again", hang_up=hang_up)


def _come_back(detail: str, *, hang_up: bool) -> web.Response:
    response = refusal_response(Refused(Refusal.OVERLOADED, detail, headers={"Retry-After": "1"}), None)
    if hang_up:
        response.force_close()
    return response
