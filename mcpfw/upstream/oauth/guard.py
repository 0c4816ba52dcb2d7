"""Requests to addresses that a server chose. A hostile one must not aim the firewall at its own network."""

import asyncio
import copy
import socket
from dataclasses import replace
from ipaddress import ip_address
from typing import Self

from aiohttp.abc import AbstractResolver, ResolveResult
from yarl import URL

from mcpfw.config.settings import UpstreamSettings
from mcpfw.protocol import wirejson
from mcpfw.protocol.challenges import Challenge, bearer_challenge
from mcpfw.protocol.requests import build_request
from mcpfw.protocol.revisions import MODERN
from mcpfw.upstream.oauth.addresses import Reach, reach_of
from mcpfw.upstream.oauth.errors import OAuthError
from mcpfw.upstream.oauth.requests import NoAnswer, OAuthHttp, Route
from mcpfw.upstream.tls import issuer_context, upstream_context


class GuardedHttp(OAuthHttp):
    """Use a copy from `within` for each sign-in or refresh.

    A copy looks each name up once, and connects to the addresses that it has checked. So a name cannot change its
    address between the check and the connection.
    """

    def __init__(self, settings: UpstreamSettings) -> None:
        super().__init__(settings.proxy_for, issuer_context(settings), settings.upstream_connect_timeout_seconds)
        self.reach = Reach.PUBLIC
        self._server = Route(URL(settings.upstream_mcp_url), upstream_context(settings), settings.upstream_headers)
        self._addresses: dict[str, list[str]] = {}

    def within(self, reach: Reach) -> Self:
        guarded = copy.copy(self)
        guarded.reach, guarded._addresses = reach, {}
        return guarded

    async def probe(self, token: str | None = None) -> Challenge | None:
        """Ask the server for its tools, and take on its reach. Gives its challenge, if it refuses.

        The request goes to the addresses that gave the reach. Its TLS handshake shows that the server is really there.
        """
        url, addresses = str(self._server.url), await self._look_up(self._server.url)
        # A proxy resolves the name again, so our own look-up shows nothing.
        is_known = not self._proxy_for(url) or self._server.url.raw_host in (*addresses, "localhost")
        reaches = map(reach_of, addresses if is_known else ())
        self.reach = min((reach or Reach.PUBLIC for reach in reaches), default=Reach.PUBLIC)
        message, sent = build_request("tools/list", {}, MODERN, 1)
        sent = {**sent, "Accept": "application/json, text/event-stream", "Content-Type": "application/json"}
        sent |= {"Authorization": f"Bearer {token}"} if token else {}
        redirects = () if token else (307, 308)
        answer = await self._request("POST", url, sent, wirejson.encode(message), redirects=redirects, reads_body=False)
        return bearer_challenge(answer.challenges) if answer.status in (401, 403) else None

    async def route(self, url: str) -> Route:
        route = await super().route(url)
        is_proxied, is_own = self._proxy_for(url) is not None, route.url.origin() == self._server.url.origin()
        if is_own:  # a gateway before the server may need its credentials
            route = replace(self._server, url=route.url)
        # Every call to the server goes through that proxy too, so its own origin needs no check.
        addresses = [] if is_own and is_proxied else await self._look_up(route.url)
        allowed = [each for each in addresses if (reach := reach_of(each)) is not None and reach <= self.reach]
        if len(allowed) < len(addresses) and (is_proxied or not allowed):  # a proxy may choose any of them
            raise OAuthError("an address is on a private network that the server itself is not on")
        return route if is_proxied else replace(route, resolver=_FixedResolver(allowed))

    async def _look_up(self, url: URL) -> list[str]:
        """It is empty for a name that only the HTTP proxy can resolve."""
        host = url.raw_host or ""
        if host not in self._addresses:
            try:
                async with asyncio.timeout(self.seconds):
                    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
            except (OSError, ValueError):
                if not self._proxy_for(str(url)):
                    raise NoAnswer("no answer: its name cannot be resolved") from None
                found = []
            self._addresses[host] = [str(each[4][0]) for each in found]
        return self._addresses[host]


class _FixedResolver(AbstractResolver):
    def __init__(self, addresses: list[str]) -> None:
        self._addresses = addresses

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        return [
            ResolveResult(
                hostname=host,
                host=address,
                port=port,
                family=socket.AF_INET if ip_address(address).version == 4 else socket.AF_INET6,
                proto=0,
                flags=socket.AI_NUMERICHOST,
            )
            for address in self._addresses
        ]

    async def close(self) -> None:
        pass
