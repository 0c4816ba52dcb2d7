"""What a request must pass before the chain sees it: the Host check, signing in, and the rate limits."""

import math

from aiohttp import web

from mcpfw.callers.challenges import BadToken, NotSignedIn, challenge
from mcpfw.callers.keys import PREFIX, ApiKeys
from mcpfw.chain.ruleset import Ruleset
from mcpfw.config.settings import Settings
from mcpfw.front.addresses import client_address
from mcpfw.front.hosts import HostCheck
from mcpfw.protocol.messages import ANONYMOUS, Caller
from mcpfw.protocol.refusals import Refusal, Refused
from mcpfw.state.store import Buckets, Store
from mcpfw.util import log
from mcpfw.util.errors import Unavailable
from mcpfw.util.ratelimit import RateLimiter


class Gate:
    def __init__(self, settings: Settings, store: Store) -> None:
        self.hosts = HostCheck(settings)
        self._settings = settings
        self._per_minute = settings.max_requests_per_minute
        self._limiter = RateLimiter()
        self._shared = store if isinstance(store, Buckets) else None
        self._tokens = None
        if settings.jwt_issuer:
            from mcpfw.callers.tokens import TokenVerifier  # PyJWT takes memory that others need not spend

            self._tokens = TokenVerifier(settings.jwt_issuer, settings)

    async def identify(self, request: web.BaseRequest, keys: ApiKeys | None) -> Caller:
        self.hosts.check(request)
        if keys is None and self._tokens is None:
            return ANONYMOUS
        try:
            return await self._sign_in(request, keys)
        except NotSignedIn as failure:
            await self.admit(request, ANONYMOUS)
            raise challenge(self._settings, request.host, failure) from None

    async def admit(self, request: web.BaseRequest, caller: Caller) -> None:
        if self._per_minute:
            await self._take(self._bucket(request, caller), self._per_minute, "MAX_REQUESTS_PER_MINUTE")

    async def admit_tool(self, request: web.BaseRequest, caller: Caller, tool: str, ruleset: Ruleset) -> None:
        # The chain refuses a tool that is not pinned, and made-up names must not crowd out real buckets.
        if tool in ruleset.catalog.tools and (per_minute := ruleset.policy.calls_per_minute(tool)):
            bucket = f"{self._bucket(request, caller)}\n{tool}"
            await self._take(bucket, per_minute, "the policy's rate limit for this tool")

    async def _take(self, bucket: str, per_minute: int, limit: str) -> None:
        """Every rate limit on callers is taken here."""
        # Counted here first, so that a flood does not reach the store, and an outage grants no fresh allowance.
        wait = self._limiter.wait_for(bucket, per_minute)
        if self._shared and not wait:
            try:
                if wait := await self._shared.take_token(bucket, per_minute):
                    self._limiter.give_back(bucket, per_minute)
            except Unavailable:
                log.degraded("rate_limits_not_shared", effect="each replica counts by itself")
        if wait:
            seconds = str(math.ceil(wait))
            detail = f"past {limit}; try again in {seconds} s"
            raise Refused(Refusal.RATE_LIMITED, detail, headers={"Retry-After": seconds})

    def _bucket(self, request: web.BaseRequest, caller: Caller) -> str:
        if caller is ANONYMOUS:
            return client_address(request, self._settings.trusted_proxies)
        return f"caller {caller.name}"

    async def _sign_in(self, request: web.BaseRequest, keys: ApiKeys | None) -> Caller:
        sent = request.headers.getall("Authorization", [""])
        scheme, _, credential = sent[0].partition(" ")
        if len(sent) > 1 or scheme.lower() != "bearer" or not (credential := credential.strip()):
            raise NotSignedIn("send one Authorization header: Bearer, then a key or a token")
        if self._tokens and not credential.startswith(PREFIX):
            return await self._tokens.holder_of(credential)
        if keys and (caller := keys.holder_of(credential)):
            return caller
        raise BadToken("the key is not known, or has been revoked")
