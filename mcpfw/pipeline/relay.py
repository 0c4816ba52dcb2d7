"""Sending a call to its server, and bringing the reply back through the inspector."""

import asyncio
from functools import partial

from mcpfw.chain.replies import Inspection
from mcpfw.pipeline.agent import AgentRequest, ReplySink
from mcpfw.pipeline.exchange import Exchange
from mcpfw.pipeline.forwarding import outgoing, relayed_headers
from mcpfw.pipeline.limits import Limits
from mcpfw.pipeline.screening import Screening
from mcpfw.pipeline.stream import StreamRelay
from mcpfw.protocol import headers
from mcpfw.protocol.errors import INVALID_JSON, NOT_TEXT, InspectionError
from mcpfw.protocol.inspector import Inspector
from mcpfw.protocol.refusals import Refused
from mcpfw.protocol.revisions import LISTENING_METHODS
from mcpfw.sessions.session import Session
from mcpfw.upstream.transport import RefusedWithQuote, Response, connection_lost
from mcpfw.util.shutdown import Shutdown

_MAX_SESSION_ID_LENGTH = 4096


class Relay:
    def __init__(self, limits: Limits, screening: Screening, shutdown: Shutdown) -> None:
        self._limits, self._screening, self._shutdown = limits, screening, shutdown
        self.running_hooks: set[asyncio.Task[Inspection]] = set()

    async def send(self, exchange: Exchange, verb: str) -> Response:
        call, transport = exchange.call, exchange.server.transport
        sent, body = outgoing(call, exchange.trace)
        on_sent = partial(self._start_sent_hooks, exchange) if exchange.ruleset.requests.sent_hooks else None
        exchange.observer.sending()
        try:
            return await transport.send(verb, sent, body, listening=call.method in LISTENING_METHODS, on_sent=on_sent)
        except RefusedWithQuote as refused:
            raise Refused(refused.refusal, refused.detail_for_agents) from None

    def _start_sent_hooks(self, exchange: Exchange) -> None:
        # In a task of their own, so that an agent cannot escape being counted by disconnecting.
        exchange.sent_hooks = task = asyncio.create_task(exchange.ruleset.requests.notify_sent(exchange.call))
        self.running_hooks.add(task)
        task.add_done_callback(self.running_hooks.discard)

    async def release(self, exchange: Exchange, response: Response, request: AgentRequest) -> None:
        """Raises `Refused` as long as the agent has seen nothing of the reply."""
        exchange.ruleset.secrets.know_fetched(exchange.server.transport.fetched_tokens)
        received, close = response.headers, response.close
        inspector = Inspector(
            self._limits.for_reply(exchange.ruleset.policy, exchange.original.call),
            received.get("Content-Type", ""),
            received.get("Content-Encoding", ""),
            response.content_length,
        )
        try:
            if exchange.sent_hooks:  # no reply is released until the filters have been told of its call
                self._screening.check_sent_hooks(exchange, await asyncio.shield(exchange.sent_hooks))
            inspector.start()
            relayed = relayed_headers(received)
            if (session_id := received.get(headers.SESSION)) is not None:
                await _accept_session(exchange, session_id)
                relayed[headers.SESSION] = session_id
            if inspector.is_stream:
                sink = request.open_stream(response.status, relayed)
                stream = StreamRelay(exchange, response, inspector, sink, self._screening, self._shutdown)
                await stream.run()
                close = response.close_soon if stream.is_answered else close
            else:
                await self._release_body(exchange, response, inspector, request.open_reply(response.status, relayed))
        except InspectionError as error:
            raise self._screening.block_unreadable(exchange, error.signal, inspector) from None
        except OSError as error:
            raise connection_lost(error) from None
        finally:
            close()

    async def _release_body(
        self, exchange: Exchange, response: Response, inspector: Inspector, sink: ReplySink
    ) -> None:
        while chunk := await response.read():
            for _ in inspector.feed(chunk):
                pass  # only a stream gives messages before its end
        message = inspector.finish()
        if message is None:
            return
        # An error may carry any id, as one for an expired session does. A result must answer this request.
        if message.kind == "result" and message.document.value["id"] != exchange.original.id:
            raise self._screening.block_unreadable(exchange, INVALID_JSON, inspector, message.raw)
        sink.add(*await self._screening.screen(exchange, exchange.original.call, message))


async def _accept_session(exchange: Exchange, session_id: str) -> None:
    if session_id == exchange.session.id:
        return
    if not headers.is_plain(session_id) or len(session_id) > _MAX_SESSION_ID_LENGTH:
        raise InspectionError(NOT_TEXT)
    for finding in exchange.ruleset.secrets.scan_text(session_id.encode()):
        if finding.signal != "jwt_credential":  # the protocol lets a session id be a JWT
            raise InspectionError(finding.signal)
    await Session(exchange.server.store, exchange.caller, session_id).claim()
