"""The Streamable HTTP transport: one pooled client for a server."""

import asyncio
from collections.abc import Mapping
from types import TracebackType
from typing import Any, Self

import aiohttp
from yarl import URL

from mcpfw import __version__
from mcpfw.config.settings import UpstreamSettings
from mcpfw.protocol.challenges import Challenge, bearer_challenge
from mcpfw.protocol.refusals import Refusal, Refused
from mcpfw.upstream.oauth.client_credentials import ClientTokens
from mcpfw.upstream.oauth.user_tokens import UserTokens, state_of
from mcpfw.upstream.timeouts import IdleTimeouts
from mcpfw.upstream.tls import upstream_context
from mcpfw.upstream.transport import CredentialRefused, Outgoing, RefusedWithQuote, connection_lost
from mcpfw.util import log
from mcpfw.util.aiohttp_internals import CLIENT_ERRORS, MAX_HEADER_BYTES, Pool, Response, is_header_too_long
from mcpfw.util.text import short_name

_MAX_REDIRECTS = 3
_PROXY_SETTINGS = "HTTP_PROXY, HTTPS_PROXY and NO_PROXY"


class HttpTransport:
    """Use it as an async context manager. Bodies come back as they were sent: the inspector decodes them."""

    start_seconds = 0.0

    def __init__(self, settings: UpstreamSettings, sign_ins: UserTokens | None = None) -> None:
        self.url, self.sign_ins = URL(settings.upstream_mcp_url), sign_ins
        self._timeout = aiohttp.ClientTimeout(
            sock_connect=settings.upstream_connect_timeout_seconds,  # for each address
            connect=settings.upstream_idle_timeout_seconds,  # for them all, and the name's lookup
        )
        self._idle_timeouts = IdleTimeouts(settings.upstream_idle_timeout_seconds)
        self._headers = {"User-Agent": f"mcpfw/{__version__}", "Accept-Encoding": "identity"}
        self._headers |= settings.upstream_headers
        self._fixed_cookies = [value for name, value in settings.upstream_headers.items() if name.lower() == "cookie"]
        self._proxy = settings.proxy_for(settings.upstream_mcp_url)
        self._credential_settings = _credential_settings(settings)
        self._may_sign_in = not settings.sets_authorization
        if settings.upstream_bearer_token:
            self._headers["Authorization"] = f"Bearer {settings.upstream_bearer_token}"
        self._tls = upstream_context(settings)
        self._tokens = ClientTokens(settings) if settings.upstream_oauth_token_url else None

    @property
    def fetched_tokens(self) -> tuple[str, ...]:
        """The latest OAuth access tokens. They are secrets that no setting holds."""
        return tuple(self._tokens.latest) if self._tokens else ()

    def health(self) -> dict[str, Any]:
        return {}

    def retire(self) -> None:
        pass

    async def __aenter__(self) -> Self:
        self._pool = Pool(self.url, self._headers, self._tls, self._timeout, self._proxy)
        self._sweeper = asyncio.create_task(self._idle_timeouts.sweep())
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if self._tokens:
            await self._tokens.close()
        if self.sign_ins:
            await self.sign_ins.close()
        self._sweeper.cancel()
        self._idle_timeouts.end_all()
        await self._pool.close()

    async def send(self, message: Outgoing) -> Response:
        if self.sign_ins:
            return await self._send_as_user(self.sign_ins, message)
        token = await self._tokens.current() if self._tokens else None
        if not _refuses_credential(response := await self._send_with(token, message)):
            return response
        if self._tokens and response.status == 401:
            self._tokens.drop(token)  # the next call gets another; this one may have run
        detail = f"it refused the firewall's own credential; the operator must check {self._credential_settings}"
        if self._may_sign_in and _challenge_of(response).metadata_url:
            detail += ", or sign in with `mcpfw login`"
        raise CredentialRefused(Refusal.UPSTREAM_UNREACHABLE, detail)

    async def _send_as_user(self, tokens: UserTokens, message: Outgoing) -> Response:
        for _ in range(2 if message.is_repeatable else 1):
            record = await tokens.current(message.caller)
            message.used_sign_in = state_of(record.caller, record)
            try:
                response = await self._send_with(record.access_token, message)
            except RefusedWithQuote as refused:  # what it quotes may hold the token
                raise Refused(refused.refusal, refused.detail_for_agents) from None
            if not _refuses_credential(response):
                tokens.note_acceptance(record)
                return response
            await tokens.after_refusal(record, response.status, _challenge_of(response))
        detail = "it refused a token, which has now been refreshed; make the same call again"
        raise Refused(Refusal.UPSTREAM_UNREACHABLE, detail)

    async def _send_with(self, token: str | None, message: Outgoing) -> Response:
        """A response that refuses the credential comes closed."""
        url, headers = self.url, message.headers
        if message.cookies:
            headers = {**headers, "Cookie": "; ".join([*self._fixed_cookies, message.cookies])}
        if token:
            headers = {**headers, "Authorization": f"Bearer {token}"}
        for _ in range(_MAX_REDIRECTS + 1):
            try:
                response = await self._exchange(url, headers, message)
            except CLIENT_ERRORS as error:
                raise _failure(error) from None
            if response.status == 407 and self._proxy and url.scheme == "http":
                response.close()
                raise _proxy_refused(response.status)
            if response.status < 300 or (response.status >= 400 and not _refuses_credential(response)):
                return response
            response.close()
            if response.status >= 400:
                log.degraded("upstream_refused_credential", status=response.status)
                return response
            url = self._redirect_target(url, response)
        raise Refused(Refusal.UPSTREAM_UNREACHABLE, "it redirects in a loop; the operator must check UPSTREAM_MCP_URL")

    async def _exchange(
        self, url: URL, headers: Mapping[str, str], message: Outgoing, *, fresh: bool = False
    ) -> Response:
        response = await self._pool.send(message.verb, url, headers, message.body, message.before_write, fresh=fresh)
        if message.on_written:
            message.on_written()
        try:
            await self._idle_timeouts.watch(response, listening=message.is_listening)
        except (aiohttp.ServerDisconnectedError, aiohttp.ClientOSError, ConnectionError):
            if not (message.is_repeatable and response.is_on_reused_connection):
                raise
            return await self._exchange(url, headers, message, fresh=True)
        return response

    def _redirect_target(self, url: URL, response: Response) -> URL:
        try:
            target = url.join(URL(response.headers["Location"]))
            same_origin = (target.scheme, target.host, target.port) == (url.scheme, url.host, url.port)
            shown = short_name(str(target.with_user(None).with_query(None).with_fragment(None)))
        except (KeyError, ValueError, IndexError):  # yarl raises the last for `//[]@`
            raise Refused(Refusal.UPSTREAM_UNREACHABLE, "it redirects, but not to a usable URL") from None
        if response.status in (307, 308) and same_origin and not target.user:
            return target
        # The usual mistake is in the scheme, port or last slash. Such a URL holds no text that the server chose.
        same_host_and_path = (target.host, target.raw_path.rstrip("/")) == (
            self.url.host,
            self.url.raw_path.rstrip("/"),
        )
        detail = f"it redirects; if that is right, set UPSTREAM_MCP_URL to {shown}"
        if same_host_and_path and target.scheme in ("http", "https"):
            raise Refused(Refusal.UPSTREAM_UNREACHABLE, detail)
        for_agents = "it redirects; the operator must check UPSTREAM_MCP_URL"
        raise RefusedWithQuote(Refusal.UPSTREAM_UNREACHABLE, detail, detail_for_agents=for_agents)


def _proxy_refused(status: int) -> Refused:
    log.degraded("upstream_failed", error="the proxy refused", status=status)
    detail = f"the HTTP proxy answered {status}; the operator must check {_PROXY_SETTINGS}"
    return Refused(Refusal.UPSTREAM_UNREACHABLE, detail)


def _failure(error: BaseException) -> Refused:
    if isinstance(error, aiohttp.ClientHttpProxyError):
        return _proxy_refused(error.status)
    if isinstance(error, aiohttp.ClientProxyConnectionError):
        detail = f"no connection to the HTTP proxy, so the call was not sent; the operator must check {_PROXY_SETTINGS}"
        refused = Refused(Refusal.UPSTREAM_UNREACHABLE, detail)
    elif is_header_too_long(error):
        detail = f"a header of its reply is longer than {MAX_HEADER_BYTES // 1024} KiB; the call may have run"
        refused = Refused(Refusal.UPSTREAM_UNREACHABLE, detail)
    elif isinstance(error, aiohttp.ClientSSLError):
        refused = Refused(Refusal.UPSTREAM_UNREACHABLE, "no TLS connection could be made; check its certificate")
    elif isinstance(error, aiohttp.ClientConnectorError):
        refused = Refused(Refusal.UPSTREAM_UNREACHABLE, "no connection could be made; the call was not sent")
    elif isinstance(error, aiohttp.ConnectionTimeoutError):
        refused = Refused(Refusal.UPSTREAM_TIMEOUT, "no connection within UPSTREAM_CONNECT_TIMEOUT_SECONDS")
    else:
        return connection_lost(error)
    log.degraded("upstream_failed", error=type(error).__name__)
    return refused


def _credential_settings(settings: UpstreamSettings) -> str:
    given = {
        "UPSTREAM_BEARER_TOKEN": settings.upstream_bearer_token,
        "the UPSTREAM_OAUTH_ settings": settings.upstream_oauth_token_url,
        "UPSTREAM_HEADERS": settings.upstream_headers,
        "UPSTREAM_CLIENT_CERT_PATH": settings.upstream_client_cert_path,
    }
    return " and ".join(name for name, value in given.items() if value) or "UPSTREAM_BEARER_TOKEN"


def _refuses_credential(response: Response) -> bool:
    return response.status == 401 or (response.status == 403 and "WWW-Authenticate" in response.headers)


def _challenge_of(response: Response) -> Challenge:
    return bearer_challenge(value for name, value in response.headers.items() if name.lower() == "www-authenticate")
