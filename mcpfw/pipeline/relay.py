"""Sending a call up, and bringing its reply down through the inspector."""

import asyncio

from aiohttp import web

from mcpfw.chain.replies import CLEAN
from mcpfw.config.settings import LimitSettings
from mcpfw.front import labels
from mcpfw.pipeline.limits import Limits
from mcpfw.pipeline.screening import Exchange
from mcpfw.pipeline.stream import StreamRelay
from mcpfw.protocol import headers, tree, wirejson
from mcpfw.protocol.errors import INVALID_JSON, NOT_TEXT, InspectionError
from mcpfw.protocol.inspector import Inspector
from mcpfw.protocol.messages import Call
from mcpfw.protocol.refusals import Refused
from mcpfw.protocol.revisions import LISTENING_METHODS
from mcpfw.protocol.trace import CONTEXT_KEYS, TraceContext
from mcpfw.sessions.session import note_session
from mcpfw.upstream.http import TRANSPORT_ERRORS, Redirected, transport_fault
from mcpfw.upstream.pool import Response

_MAX_SESSION_ID_LENGTH = 4096
_LINGER_SECONDS = 1.0


class Relay:
    def __init__(self, settings: LimitSettings) -> None:
        self._limits = Limits(settings)

    async def run(self, request: web.BaseRequest, exchange: Exchange, trace: TraceContext) -> web.StreamResponse:
        """Raises `Refused` as long as no response has begun."""
        call = exchange.call
        listening = call.method in LISTENING_METHODS
        sent, body = _outgoing(call, trace)
        try:
            response = await exchange.firewall.upstream.send(request.method, sent, body, listening=listening)
        except Redirected as redirected:
            raise Refused(redirected.refusal, "it redirects; the operator must check UPSTREAM_MCP_URL") from None
        exchange.ruleset.secrets.know_fetched(exchange.firewall.upstream.fetched_tokens)
        received = response.headers
        limits = self._limits.for_reply(exchange.ruleset.policy, exchange.asker.call)
        inspector = Inspector(
            limits, received.get("Content-Type", ""), received.get("Content-Encoding", ""), response.content_length
        )
        linger = False
        try:
            inspector.start()
            relayed = labels.relayed_headers(received)
            if (session := received.get(headers.SESSION)) is not None:
                await _accept_session(exchange, session)
                relayed[headers.SESSION] = session
            if not inspector.is_stream:
                return await _relay_body(exchange, response, inspector, relayed)
            stream = StreamRelay(request, exchange, response, inspector, relayed)
            reply = await stream.run()
            linger = stream.answered
            return reply
        except InspectionError as error:
            raise exchange.block(error.signal, inspector) from None
        except TRANSPORT_ERRORS as error:
            raise transport_fault(error) from None
        finally:
            # A stream's end is usually just behind its result, and then the connection can be used again.
            if linger and response.transport:
                asyncio.get_running_loop().call_later(_LINGER_SECONDS, response.close)
            else:
                response.close()


def _outgoing(call: Call, trace: TraceContext) -> tuple[dict[str, str], bytes | None]:
    sent = {**call.headers, "traceparent": trace.traceparent}
    if call.kind is None:
        return sent, None
    sent["content-type"] = "application/json"
    meta = call.params.get("_meta")
    if not meta or CONTEXT_KEYS.isdisjoint(meta):
        return sent, call.document.raw
    own = tree.without(meta, *CONTEXT_KEYS) | {"traceparent": sent["traceparent"]}
    return sent, wirejson.encode(tree.replaced(call.message, ("params", "_meta"), own))


async def _accept_session(exchange: Exchange, session: str) -> None:
    if session != exchange.call.headers.get(headers.SESSION_KEY):
        if not headers.is_plain(session) or len(session) > _MAX_SESSION_ID_LENGTH:
            raise InspectionError(NOT_TEXT)
        if signal := exchange.credential_in(session.encode()):
            raise InspectionError(signal)
        await note_session(exchange.firewall.store, exchange.call, session)


async def _relay_body(
    exchange: Exchange, response: Response, inspector: Inspector, relayed: dict[str, str]
) -> web.Response:
    while not response.content.at_eof():
        for _ in inspector.feed(await response.read()):
            pass  # only a stream gives messages before its end
    message = inspector.finish()
    if message is None:
        return web.Response(status=response.status, headers=relayed | labels.label_headers(CLEAN))
    # An error may carry any id, as one for an expired session does. A result must answer this request.
    if message.kind == "result" and message.document.value["id"] != exchange.asker.id:
        raise exchange.block(INVALID_JSON, inspector, message.raw)
    body, inspection = await exchange.screen(message, exchange.asker)
    relayed |= labels.label_headers(inspection.outcome, inspection.signals)
    return web.Response(status=response.status, body=body, headers=relayed)
