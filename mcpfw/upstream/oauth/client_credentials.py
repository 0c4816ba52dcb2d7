"""Access tokens for the upstream, by the OAuth client credentials grant."""

import asyncio
from collections import deque
from time import monotonic

from mcpfw.config.settings import UpstreamSettings
from mcpfw.protocol.refusals import Refusal, Refused
from mcpfw.upstream.oauth.errors import OAuthError
from mcpfw.upstream.oauth.grants import request_tokens
from mcpfw.upstream.oauth.metadata import resource_of
from mcpfw.upstream.oauth.records import USABLE_SHARE, Client, TokenEndpoint, seconds_until_renewal
from mcpfw.upstream.oauth.requests import NoAnswer, OAuthHttp
from mcpfw.upstream.tls import issuer_context
from mcpfw.util import log

_ASSUMED_LIFE_SECONDS = 300.0
_MAX_LIFE_SECONDS = 86400.0
_MIN_PAUSE_SECONDS = 1.0
_MAX_PAUSE_SECONDS = 30.0


class ClientTokens:
    """One request to the issuer at a time, and only when a call needs it."""

    def __init__(self, settings: UpstreamSettings) -> None:
        self.latest: deque[str] = deque(maxlen=4)
        self._http = OAuthHttp(settings.proxy_for, issuer_context(settings), settings.upstream_connect_timeout_seconds)
        client_id, secret = settings.upstream_oauth_client_id or "", settings.upstream_oauth_client_secret
        self._endpoint = TokenEndpoint(
            issuer="",
            url=settings.upstream_oauth_token_url or "",
            client=Client(id=client_id, secret=secret, auth_method="client_secret_basic"),
            resource=resource_of(settings),
        )
        self._fields = {"audience": settings.upstream_oauth_audience, "scope": settings.upstream_oauth_scope}
        self._token: str | None = None
        self._renew_at = self._expires_at = self._ask_at = 0.0
        self._pause = _MIN_PAUSE_SECONDS
        self._failure: str | None = None
        self._renewal: asyncio.Task[None] | None = None

    async def current(self) -> str:
        """A token that has not expired. No call waits for a renewal while the old token is good."""
        now = monotonic()
        backing_off = self._failure and now < self._ask_at
        if now >= self._renew_at and not self._renewal and not backing_off:
            self._renewal = asyncio.create_task(self._renew())
        if now >= self._expires_at and self._renewal:
            await asyncio.shield(self._renewal)  # other calls wait for it too, even if this client disconnects
        if self._token and monotonic() < self._expires_at:
            return self._token
        reason = self._failure or "its token is no longer valid"
        raise Refused(Refusal.UPSTREAM_UNREACHABLE, f"no token from its OAuth issuer: {reason}; the call was not sent")

    def drop(self, token: str | None) -> None:
        if token == self._token:  # a late 401 says nothing of a newer token
            self._token, self._renew_at, self._expires_at = None, 0.0, 0.0

    async def close(self) -> None:
        if self._renewal:
            self._renewal.cancel()
            await asyncio.wait([self._renewal])

    async def _renew(self) -> None:
        try:
            # An upstream that refuses every token must not turn each call into a request to the issuer.
            await asyncio.sleep(max(0, self._ask_at - monotonic()))
            asked = monotonic()
            tokens = await request_tokens(self._http, self._endpoint, "client_credentials", **self._fields)
        except OAuthError as error:
            failure = "no answer from UPSTREAM_OAUTH_TOKEN_URL" if isinstance(error, NoAnswer) else str(error)
            log.degraded("upstream_token_failed", reason=failure)
            self._failure, self._ask_at = failure, monotonic() + self._pause
            self._pause = min(2 * self._pause, _MAX_PAUSE_SECONDS)
        else:
            token, life = tokens.access_token, min(tokens.life_seconds or _ASSUMED_LIFE_SECONDS, _MAX_LIFE_SECONDS)
            self._token, self._failure, self._pause = token, None, _MIN_PAUSE_SECONDS
            self._expires_at = asked + USABLE_SHARE * life
            self._renew_at = asked + seconds_until_renewal(life)
            self._ask_at = asked + _MIN_PAUSE_SECONDS
            self.latest.append(token)
        finally:
            self._renewal = None
