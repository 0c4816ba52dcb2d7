"""What a request must pass before its body is read."""

import math

from aiohttp import web

from mcpfw.chain.views import ANONYMOUS, Caller
from mcpfw.protocol.refusals import Refusal, Refused
from mcpfw.proxy.hosts import HostCheck
from mcpfw.proxy.ratelimit import RateLimiter
from mcpfw.settings import ListenSettings


class Gate:
    def __init__(self, settings: ListenSettings) -> None:
        self._hosts = HostCheck(settings)
        self._per_minute = settings.max_requests_per_minute
        self._limiter = RateLimiter()

    def admit(self, request: web.BaseRequest) -> Caller:
        self._hosts.check(request)
        if self._per_minute and (wait := self._limiter.wait_for(request.remote or "", self._per_minute)):
            seconds = str(math.ceil(wait))
            detail = f"past MAX_REQUESTS_PER_MINUTE; try again in {seconds} s"
            raise Refused(Refusal.RATE_LIMITED, detail, headers={"Retry-After": seconds})
        return ANONYMOUS
