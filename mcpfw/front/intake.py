"""Reading an HTTP request: its body within the limits, and the headers that may go to a server."""

import asyncio
import io
from urllib.parse import parse_qsl

from aiohttp import web

from mcpfw.front.load import refused_at_limit
from mcpfw.pipeline.agent import MakeRoom
from mcpfw.protocol import headers
from mcpfw.protocol.refusals import Refusal, Refused
from mcpfw.util.aiohttp_internals import REQUEST_BODY_ERRORS
from mcpfw.util.pieces import LARGE_BYTES

_FORWARDED = frozenset(
    {headers.VERSION_KEY, headers.METHOD_KEY, headers.NAME_KEY, headers.SESSION_KEY, headers.LAST_EVENT_KEY, "accept"}
)


async def read_body(request: web.BaseRequest, limit: int, seconds: float, make_room: MakeRoom | None = None) -> bytes:
    if (request.content_length or 0) > limit:
        raise _too_large(limit)
    content = request.content
    try:
        body = content.read_nowait()
        if not content.at_eof() or len(body) > LARGE_BYTES:  # most bodies come with their headers, and need no timer
            body = await _read_rest(request, body, limit, seconds, make_room)
    except TimeoutError:
        raise Refused(Refusal.SLOW_SENDER, "the body did not arrive within READ_TIMEOUT_SECONDS") from None
    except REQUEST_BODY_ERRORS:
        raise Refused(Refusal.NOT_JSON, "the body cannot be read") from None
    if len(body) > limit:
        raise _too_large(limit)
    return body


async def _read_rest(
    request: web.BaseRequest, chunk: bytes, limit: int, seconds: float, make_room: MakeRoom | None
) -> bytes:
    body, now = io.BytesIO(), asyncio.get_running_loop().time
    async with asyncio.timeout(seconds) as timer:
        while body.tell() <= limit and (chunk := chunk or await request.content.readany()):
            body.write(chunk)
            chunk = b""
            if make_room and LARGE_BYTES < body.tell() <= limit:
                seconds_left = (timer.when() or 0) - now()
                timer.reschedule(None)  # the sender is not to blame for this wait
                await _wait_for_room(make_room, request.content_length or body.tell(), seconds)
                timer.reschedule(now() + seconds_left)
    return body.getvalue()


async def _wait_for_room(make_room: MakeRoom, size: int, seconds: float) -> None:
    """The calls that have the room may wait for a person, or even for this very message."""
    try:
        async with asyncio.timeout(seconds):
            await make_room(size)
    except TimeoutError:
        raise refused_at_limit("MAX_HELD_BYTES") from None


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
