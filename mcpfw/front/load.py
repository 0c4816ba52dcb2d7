"""How many calls and listening streams are open, and the quick answer when there is no room for one more."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Sized

from aiohttp import web

from mcpfw.config.settings import DaemonSettings
from mcpfw.front.replies import refusal_response
from mcpfw.protocol import headers
from mcpfw.protocol.refusals import Refusal, Refused, retry_after
from mcpfw.protocol.revisions import LISTENING_METHODS
from mcpfw.util import log
from mcpfw.util.shutdown import Shutdown

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


class Slots:
    """One cap, which all servers share.

    With several servers, one gets another slot only while it holds fewer than are free. So a server that hangs can
    fill half of them at most, and some are always left for the others.
    """

    def __init__(self, setting: str, cap: int, servers: Sized, shutdown: Shutdown) -> None:
        self.used = 0
        self._setting, self._cap, self._servers, self._shutdown = setting, cap, servers, shutdown
        self._held: defaultdict[str, int] = defaultdict(int)

    def take(self, server: str) -> web.Response | None:
        """Gives the answer if there is no slot."""
        if self._shutdown.has_begun:
            return _answer(_retry_later("it is stopping, and the call was not sent; try again"), disconnect=True)
        free = self._cap - self.used
        if free <= 0:
            return overloaded(self._setting)
        if self._held[server] >= free and len(self._servers) > 1:
            return overloaded(f"this server's share of {self._setting}")
        self.used += 1
        self._held[server] += 1
        return None

    def give_back(self, server: str) -> None:
        self.used -= 1
        self._held[server] -= 1


class Load:
    def __init__(self, settings: DaemonSettings, servers: Sized, shutdown: Shutdown) -> None:
        self._calls = Slots("MAX_CALLS_IN_FLIGHT", settings.max_calls_in_flight, servers, shutdown)
        self._streams = Slots("MAX_STREAMS", settings.max_streams, servers, shutdown)

    @property
    def calls(self) -> int:
        return self._calls.used

    @property
    def streams(self) -> int:
        return self._streams.used

    def slots_for(self, request: web.BaseRequest) -> Slots:
        # The header is enough to count by: the chain refuses a body that says otherwise.
        is_stream = request.method == "GET" or request.headers.get(headers.METHOD_KEY) in LISTENING_METHODS
        return self._streams if is_stream else self._calls


def overloaded(limit: str, *, disconnect: bool = False) -> web.Response:
    return _answer(refused_at_limit(limit), disconnect=disconnect)


def refused_at_limit(limit: str) -> Refused:
    """It also warns in the log."""
    log.degraded("overloaded", limit=limit)
    return _retry_later(f"{limit} is reached, and the call was not sent; try again")


def _retry_later(detail: str) -> Refused:
    return Refused(Refusal.OVERLOADED, detail, headers=retry_after(1))


def _answer(refused: Refused, *, disconnect: bool) -> web.Response:
    response = refusal_response(refused, None)
    if disconnect:
        response.force_close()
    return response
