"""HTTP requests for OAuth, bounded in size, time and redirects."""

import asyncio
import ssl
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import aiohttp
import orjson
from yarl import URL

from mcpfw import __version__
from mcpfw.upstream.oauth.errors import OAuthError
from mcpfw.util.aiohttp_internals import CLIENT_ERRORS, MAX_HEADER_BYTES
from mcpfw.util.urls import is_protected, parse_url

MAX_ANSWER_BYTES = 65536
MAX_REDIRECTS = 3
_HEADERS = {"User-Agent": f"mcpfw/{__version__}", "Accept": "application/json", "Accept-Encoding": "identity"}


class NoAnswer(OAuthError):
    pass


@dataclass(frozen=True, repr=False)
class Answer:
    status: int
    location: str | None
    challenges: list[str]
    json: dict[str, Any]  # empty unless the body is a JSON object


@dataclass(frozen=True, repr=False)
class Route:
    """How one request travels."""

    url: URL
    tls: ssl.SSLContext | None
    headers: Mapping[str, str]
    resolver: aiohttp.abc.AbstractResolver | None = None


class OAuthHttp:
    """For addresses that the operator chose. Each method raises `OAuthError` if there is no answer."""

    def __init__(self, proxy_for: Callable[[str], URL | None], tls: ssl.SSLContext | None, seconds: float) -> None:
        self.seconds = seconds
        self._proxy_for, self._tls = proxy_for, tls

    async def get(self, url: str) -> Answer:
        return await self._request("GET", url, {}, None, redirects=(301, 302, 303, 307, 308))

    async def post(self, url: str, headers: Mapping[str, str], body: bytes) -> Answer:
        """It follows no redirect, since the body may hold a secret."""
        return await self._request("POST", url, headers, body)

    async def route(self, url: str) -> Route:
        """Raises `OAuthError` if nothing may be sent there, or no browser."""
        target = parse_url(url)
        if not (target and is_protected(url)) or target.user or target.password:
            raise OAuthError("an address does not start with https://, or holds a user name")
        return Route(target, self._tls, {})

    async def _request(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str],
        body: bytes | None,
        *,
        redirects: tuple[int, ...] = (),
        reads_body: bool = True,
    ) -> Answer:
        try:
            async with asyncio.timeout(self.seconds):
                for _ in range(MAX_REDIRECTS + 1):
                    route = await self.route(url)
                    answer = await self._send(method, route, headers, body, reads_body)
                    if answer.status not in redirects or not (location := parse_url(answer.location or "")):
                        return answer
                    url = str(route.url.join(location))
        except aiohttp.ClientSSLError:
            raise OAuthError("no TLS connection could be made; check its certificate") from None
        except (*CLIENT_ERRORS, ValueError):
            raise NoAnswer("no answer") from None
        raise OAuthError(f"it redirects more than {MAX_REDIRECTS} times")

    async def _send(
        self, method: str, route: Route, headers: Mapping[str, str], body: bytes | None, reads_body: bool
    ) -> Answer:
        async with (
            aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(resolver=route.resolver),
                auto_decompress=False,
                max_field_size=MAX_HEADER_BYTES,
            ) as session,
            # The headers go with the request. A session's own would be sent to the proxy too.
            session.request(
                method,
                route.url,
                data=body,
                headers={**_HEADERS, **route.headers, **headers},
                allow_redirects=False,
                ssl=route.tls or True,
                proxy=self._proxy_for(str(route.url)),
            ) as response,
        ):
            content = bytearray()
            # An error page for a missing document is often large, and says nothing.
            is_wanted = reads_body and (method == "POST" or response.status == 200)
            while is_wanted and (chunk := await response.content.readany()):
                content += chunk
                if len(content) > MAX_ANSWER_BYTES:
                    raise OAuthError("its answer is too large")
            received = response.headers
            challenges = received.getall("WWW-Authenticate", [])
            return Answer(response.status, received.get("Location"), challenges, _json_object(content))


def _json_object(content: bytearray) -> dict[str, Any]:
    with suppress(orjson.JSONDecodeError):
        if isinstance(value := orjson.loads(content), dict):
            return value
    return {}
