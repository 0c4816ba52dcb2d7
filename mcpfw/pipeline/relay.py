"""Sending a call to its server, and bringing the reply back through the inspector."""

import asyncio
from collections.abc import Coroutine
from functools import partial
from typing import Any

from mcpfw.pipeline import stand_in
from mcpfw.pipeline.agent import AgentRequest, ReplySink
from mcpfw.pipeline.answers import check_missing_result, with_id_of
from mcpfw.pipeline.exchange import Exchange
from mcpfw.pipeline.forwarding import cancellation, outgoing, relayed_headers
from mcpfw.pipeline.limits import Limits
from mcpfw.pipeline.revocation import RevocationWatch
from mcpfw.pipeline.screening import Screening
from mcpfw.pipeline.stream import StreamRelay
from mcpfw.protocol import headers
from mcpfw.protocol.elicitation import declares_links
from mcpfw.protocol.errors import INVALID_JSON, NOT_TEXT, InspectionError
from mcpfw.protocol.inspector import Inspector
from mcpfw.protocol.refusals import Refusal, Refused
from mcpfw.scanning.own import CALL_SECRETS, own_detectors
from mcpfw.upstream.transport import Outgoing, RefusedWithQuote, Response, SignInNeeded, connection_lost, try_to_send
from mcpfw.util.offloading import offload
from mcpfw.util.shutdown import Shutdown

_MAX_SESSION_ID_LENGTH = 4096
_CANCEL_SECONDS = 5.0
_ABANDONED = (Refusal.UPSTREAM_TIMEOUT, Refusal.UNAUTHENTICATED)


class Relay:
    def __init__(self, limits: Limits, screening: Screening, shutdown: Shutdown) -> None:
        self._limits, self._screening, self._shutdown = limits, screening, shutdown
        self.background: set[asyncio.Task[Any]] = set()  # what outlives its request, and a shutdown waits for

    async def send(self, exchange: Exchange, verb: str) -> Response:
        if exchange.own_answer:
            return exchange.own_answer
        if exchange.session.id is not None:
            await exchange.session.load_cookies()
        call = exchange.call
        call.document.forget_text()  # to make room for the copies that a transport needs
        message = await offload(len(call.document.raw), outgoing, call, verb, exchange.trace, exchange.session.cookies)
        message.is_repeatable &= exchange.approval is None  # a receipt opens one call
        message.before_write, message.on_written = exchange.check_rules_in_force, partial(self._on_written, exchange)
        message.max_reply_bytes = self._limits.for_reply(exchange.ruleset.policy, exchange.original.call).message_bytes
        exchange.observer.sending()
        try:
            if exchange.transport.sign_ins and stand_in.is_own_session(exchange.session.id):
                return await _send_outside_session(exchange, message)
            return await exchange.server.transport.send(message)
        except SignInNeeded:
            if (own_answer := stand_in.answer(exchange.call, exchange.ruleset.catalog)) is None:
                raise
            return own_answer
        except RefusedWithQuote as refused:
            raise Refused(refused.refusal, refused.detail_for_agents) from None
        finally:
            exchange.used_sign_in = message.used_sign_in

    def _on_written(self, exchange: Exchange) -> None:
        exchange.is_sent, chain = True, exchange.ruleset.requests
        # In a task of their own, so that an agent cannot escape being counted by disconnecting.
        if chain.sent_hooks and not exchange.sent_hooks:
            exchange.sent_hooks = self._in_background(chain.notify_sent(exchange.call))

    def cancel_if_abandoned(self, exchange: Exchange) -> None:
        """A 2025 server goes on with a request whose connection has closed, unless it is told not to."""
        call = exchange.call
        can_be_cancelled = call.kind == "request" and not call.is_modern and call.method != "initialize"
        if can_be_cancelled and exchange.failure and exchange.failure.refusal in _ABANDONED:
            message = cancellation(call, exchange.session.cookies)
            self._in_background(try_to_send(exchange.transport, message, _CANCEL_SECONDS))

    def _in_background(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        self.background.add(task := asyncio.create_task(work))
        task.add_done_callback(self.background.discard)
        return task

    async def release(self, exchange: Exchange, response: Response, request: AgentRequest) -> None:
        """Raises `Refused` as long as the agent has seen nothing of the reply."""
        exchange.ruleset.secrets.know_fetched(exchange.transport.fetched_tokens)
        secrets_before = exchange.used_sign_in and CALL_SECRETS.set(own_detectors(exchange.used_sign_in.secrets))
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
            is_acknowledgement = response.status < 300 and exchange.call.id is None and request.verb != "GET"
            if not is_acknowledgement:
                inspector.start()
            relayed = relayed_headers(received)
            if headers.SESSION in received or "Set-Cookie" in received:
                await _follow_session(exchange, response, relayed)
            if is_acknowledgement:  # SDKs do not read its body, so whatever is there is dropped
                has_body = response.content_length != 0 and response.status != 204
                request.open_reply(202 if has_body and request.verb == "POST" else response.status, relayed)
                close = response.close_soon
            elif inspector.is_stream:
                # A block may come after the headers have gone, so they carry the reference already.
                sink = request.open_stream(response.status, relayed | {headers.REF: exchange.ref})
                stream = StreamRelay(exchange, response, inspector, sink, request, self._screening, self._shutdown)
                await stream.run()
                close = response.close_soon if stream.is_answered else close
            else:
                body_sink = request.open_reply(response.status, relayed)
                with RevocationWatch(exchange, request, self._screening.recorder):
                    await self._release_body(exchange, response, inspector, body_sink)
                close = response.close_soon
                await exchange.yield_if_busy()  # not after a stream: its end must come right behind its result
        except InspectionError as error:
            raise self._screening.block_unreadable(exchange, error.signal, inspector) from None
        except OSError as error:
            raise connection_lost(error) from None
        finally:
            close()
            if secrets_before:
                CALL_SECRETS.reset(secrets_before)

    async def _release_body(
        self, exchange: Exchange, response: Response, inspector: Inspector, sink: ReplySink
    ) -> None:
        while chunk := await response.read():
            for _ in inspector.frame(chunk):  # only a stream gives events
                await exchange.make_room("reply", max(inspector.bytes_held, response.content_length or 0))
                await asyncio.sleep(0)
        message = await offload(inspector.bytes_held, inspector.finish)
        if message is None:
            await check_missing_result(exchange, response.status)
            return
        message = await with_id_of(message, exchange.original.id)
        # An error may carry any id, as one for an expired session does. A result must answer this request.
        if message.kind == "result" and message.document.value["id"] != exchange.original.id:
            raise self._screening.block_unreadable(exchange, INVALID_JSON, inspector, message.raw)
        sink.add(*await self._screening.screen(exchange, exchange.original.call, message))


async def _send_outside_session(exchange: Exchange, message: Outgoing) -> Response:
    """For a session that the firewall opened before the sign-in. The server does not know its id, so none is sent."""
    message.headers = {name: value for name, value in message.headers.items() if name != headers.SESSION_KEY}
    response = await exchange.server.transport.send(message)
    if response.status != 400:
        return response
    response.close()
    raise Refused(Refusal.UNKNOWN_SESSION, "you are now signed in; connect to this server again, and repeat the call")


async def _follow_session(exchange: Exchange, response: Response, relayed: dict[str, str]) -> None:
    """Take up a session that the server opens, and the cookies that it sets."""
    session, session_id = exchange.session, response.headers.get(headers.SESSION)
    if session_id is not None:
        relayed[headers.SESSION] = session_id
        if session_id != session.id:
            _check_session_id(exchange, session_id)
            session = session.successor(session_id)
            await session.claim()
            if exchange.transport.sign_ins and declares_links(exchange.call.params.get("capabilities")):
                await session.note_shows_links()
    # An error may come from a backend that does not know the session, and its cookie would keep every request there.
    is_worth_keeping = session is not exchange.session or "Set-Cookie" in response.headers
    if is_worth_keeping and session.id is not None and response.status < 400:
        await session.keep_cookies(response.headers)


def _check_session_id(exchange: Exchange, session_id: str) -> None:
    if not headers.is_plain(session_id) or len(session_id) > _MAX_SESSION_ID_LENGTH:
        raise InspectionError(NOT_TEXT)
    for finding in exchange.ruleset.secrets.scan_text(session_id.encode()):
        if finding.signal != "jwt_credential":  # the protocol lets a session id be a JWT
            raise InspectionError(finding.signal)
