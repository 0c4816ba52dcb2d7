"""From an HTTP request to a `Call`: the body is read within its limits, and parsed once."""

import asyncio
from collections.abc import Mapping

from aiohttp import web
from aiohttp.http import HttpProcessingError

from mcpfw.protocol import headers, jsonrpc, wirejson
from mcpfw.protocol.messages import Call, Caller
from mcpfw.protocol.refusals import Refusal, Refused
from mcpfw.protocol.revisions import END_SESSION, OPEN_STREAM
from mcpfw.protocol.wirejson import Document, JsonLimits

_FORWARDED = frozenset(
    {headers.VERSION_KEY, headers.METHOD_KEY, headers.NAME_KEY, headers.SESSION_KEY, headers.LAST_EVENT_KEY, "accept"}
)
_BODILESS = {"GET": OPEN_STREAM, "DELETE": END_SESSION}


async def read_body(request: web.BaseRequest, limit: int, seconds: float) -> bytes:
    if (request.content_length or 0) > limit:
        raise _too_large(limit)
    content = request.content
    try:
        body = bytearray(content.read_nowait())
        if not content.at_eof():  # most bodies come with their headers, and need no timer
            async with asyncio.timeout(seconds):
                while len(body) <= limit and (chunk := await content.readany()):
                    body += chunk
    except TimeoutError:
        raise Refused(Refusal.SLOW_SENDER, "the body did not arrive within READ_TIMEOUT_SECONDS") from None
    except (HttpProcessingError, web.RequestPayloadError, ConnectionError):
        raise Refused(Refusal.NOT_JSON, "the body cannot be read") from None
    if len(body) > limit:
        raise _too_large(limit)
    return bytes(body)


def _too_large(limit: int) -> Refused:
    return Refused(Refusal.BODY_TOO_LARGE, f"the body is past MAX_BODY_BYTES ({limit})")


def parse_body(body: bytes, limits: JsonLimits) -> Document:
    try:
        return wirejson.parse(body, limits)
    except wirejson.DuplicateKey:
        raise Refused(Refusal.BAD_ENVELOPE, "an object names one key twice") from None
    except wirejson.TooComplex:
        raise Refused(Refusal.BAD_ENVELOPE, "the body is past MAX_JSON_DEPTH or MAX_JSON_NODES") from None
    except wirejson.JsonError:
        raise Refused(Refusal.NOT_JSON, "the body is not JSON in UTF-8") from None


def make_call(document: Document, forwarded: Mapping[str, str], caller: Caller) -> Call:
    try:
        return Call(document, jsonrpc.message_kind(document.value), forwarded, caller)
    except jsonrpc.BadEnvelope as error:
        raise Refused(Refusal.BAD_ENVELOPE, str(error)) from None


def bodiless_call(verb: str, forwarded: Mapping[str, str], caller: Caller, *, has_sessions: bool) -> Call:
    if verb not in _BODILESS or not has_sessions:
        allowed = "GET, POST, DELETE" if has_sessions else "POST"
        raise Refused(Refusal.WRONG_HTTP_METHOD, f"use {allowed}", headers={"Allow": allowed})
    return Call(Document(b"", {}), None, forwarded, caller, _BODILESS[verb])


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
