"""Reading an HTTP request: its body within the limits, and the headers that may go to a server."""

import asyncio
from urllib.parse import parse_qsl

from aiohttp import web

from mcpfw.protocol import headers
from mcpfw.protocol.refusals import Refusal, Refused
from mcpfw.util.aiohttp_internals import REQUEST_BODY_ERRORS

_FORWARDED = frozenset(
    {headers.VERSION_KEY, headers.METHOD_KEY, headers.NAME_KEY, headers.SESSION_KEY, headers.LAST_EVENT_KEY, "accept"}
)


async def read_body(request: web.BaseRequest, limit: int, seconds: float) -> bytes:
    if (request.content_length or 0) > limit:
        raise _too_large(limit)
    content = request.content
    try:
        body: bytes | bytearray = content.read_nowait()
        if not content.at_eof():  # most bodies come with their headers, and need no timer
            body = bytearray(body)
            async with asyncio.timeout(seconds):
                while len(body) <= limit and (chunk := await content.readany()):
                    body += chunk
    except TimeoutError:
        raise Refused(Refusal.SLOW_SENDER, "the body did not arrive within READ_TIMEOUT_SECONDS") from None
    except REQUEST_BODY_ERRORS:
        raise Refused(Refusal.NOT_JSON, "the body cannot be read") from None
    if len(body) > limit:
        raise _too_large(limit)
    return bytes(body)


async def read_form(request: web.BaseRequest, limit: int, seconds: float) -> dict[str, str]:
    return dict(parse_qsl((await read_body(request, limit, seconds)).decode(errors="replace")))


def _too_large(limit: int) -> Refused:
    return Refused(Refusal.BODY_TOO_LARGE, f"the body is past MAX_BODY_BYTES ({limit})")


def forwarded_headers(request: web.BaseRequest) -> dict[str, str]:
    """Those on the allowlist. A repeated one gets a line break in its value, for the integrity check to refuse."""
    forwarded: dict[str, str] = {}
    for written, value in request.headers.items():
        name = written.lower()
        if name in _FORWARDED or name.startswith(headers.PARAM_KEY_PREFIX):
            if name in forwarded:
                value = forwarded[name] + (", " if name == "accept" else "\n") + value
            forwarded[name] = value
    return forwarded
