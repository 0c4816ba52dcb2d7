"""Why an HTTP server gave no tool list, where one more request can tell."""

import asyncio
import re
from contextlib import suppress

import aiohttp

from mcpfw.config.settings import UpstreamSettings
from mcpfw.upstream.tls import upstream_context

OLD_TRANSPORT = (
    "it speaks only the old HTTP+SSE transport, which mcpfw does not relay; "
    "use its Streamable HTTP address if it has one, which often ends in /mcp"
)
_NO_SIGN_IN = "it wants an OAuth sign-in, which `mcpfw login` starts, and which needs https://"
_NO_CREDENTIAL = "it wants a credential (HTTP 401); send one in a header"

_SECONDS = 3.0
_ANSWERED = re.compile(r"Streamable HTTP endpoint|own credential")
_ENDPOINT_EVENT = re.compile(rb"^event: ?endpoint\r?$", re.MULTILINE)
_MAX_BYTES = 4096


async def diagnosis(settings: UpstreamSettings, problem: str) -> str:
    """A better account than `problem`, or else `problem`. Only a server that has answered is asked again."""
    if _ANSWERED.search(problem) and not settings.upstream_sign_in:
        with suppress(TimeoutError, aiohttp.ClientError, OSError):
            async with asyncio.timeout(_SECONDS):
                return await _probe(settings) or problem
    return problem


async def _probe(settings: UpstreamSettings) -> str | None:
    url, headers = settings.upstream_mcp_url, {**settings.upstream_headers, "Accept": "text/event-stream"}
    if settings.upstream_bearer_token:
        headers["Authorization"] = f"Bearer {settings.upstream_bearer_token}"
    has_credential = len(headers) > 1 or settings.upstream_oauth_token_url or settings.upstream_client_cert_path
    tls, proxy = upstream_context(settings) or True, settings.proxy_for(url)
    async with (
        aiohttp.ClientSession() as session,
        session.get(url, headers=headers, ssl=tls, proxy=proxy, allow_redirects=False) as response,
    ):
        if response.status == 401 and not has_credential:
            is_oauth = "resource_metadata" in response.headers.get("WWW-Authenticate", "")
            return _NO_SIGN_IN if is_oauth else _NO_CREDENTIAL
        seen = b""
        while response.content_type == "text/event-stream" and len(seen) < _MAX_BYTES:
            if not (chunk := await response.content.read(_MAX_BYTES)):
                break
            if _ENDPOINT_EVENT.search(seen := seen + chunk):
                return OLD_TRANSPORT
    return None
