"""A streamed reply, inspected and released event by event."""

import asyncio
import contextlib
import itertools

from mcpfw.chain.replies import Inspection
from mcpfw.pipeline.agent import AgentDisconnected, AgentRequest, StreamSink
from mcpfw.pipeline.answers import check_missing_result, with_id_of
from mcpfw.pipeline.exchange import Exchange
from mcpfw.pipeline.explaining import explained
from mcpfw.pipeline.listening import Listening
from mcpfw.pipeline.resuming import ResumePoints
from mcpfw.pipeline.revocation import RevocationWatch
from mcpfw.pipeline.screening import Screening
from mcpfw.pipeline.signing_in import has_lost_sign_in
from mcpfw.protocol import sse, wirejson
from mcpfw.protocol.errors import InspectionError
from mcpfw.protocol.inspector import Inspector, Message
from mcpfw.protocol.refusals import Refusal, Refused
from mcpfw.protocol.revisions import OPEN_STREAM, SUBSCRIPTION_ID
from mcpfw.sessions.originals import OriginalRequest
from mcpfw.sessions.tasks import call_behind_message
from mcpfw.upstream.transport import Response, connection_lost
from mcpfw.util import log
from mcpfw.util.errors import Unavailable
from mcpfw.util.offloading import offload
from mcpfw.util.shutdown import Shutdown

_FLUSH_BYTES = 16384
_EVENTS_PER_TURN = 32


class _Stopping(Exception):
    pass


class StreamRelay:
    """The sink is not started until a message comes that is not the result.

    So if the first message is the result, the agent gets the same status and labels as for a JSON reply.
    """

    def __init__(
        self,
        exchange: Exchange,
        response: Response,
        inspector: Inspector,
        sink: StreamSink,
        request: AgentRequest,
        screening: Screening,
        shutdown: Shutdown,
    ) -> None:
        self.is_answered = False
        self._exchange, self._response, self._inspector = exchange, response, inspector
        self._sink, self._screening, self._shutdown = sink, screening, shutdown
        self._revocation = RevocationWatch(exchange, request, screening.recorder)
        self._listening = Listening(exchange, request, screening.recorder) if exchange.is_listening else None
        # A listening stream is woken by a reload, a quarantine or the shutdown. One may have come already.
        self._is_woken = self._listening is not None
        self._waiting: asyncio.Timeout | None = None
        self._is_get = exchange.call.method == OPEN_STREAM
        self._resume_points = ResumePoints(exchange.session, exchange.original, is_stored=self._is_get)
        # What a refusal would answer, and the id that its event would carry, in place of the message being judged.
        self._request = exchange.original
        self._event_id: bytes | None = None

    async def run(self) -> None:
        exchange = self._exchange
        if self._listening:
            exchange.server.listeners.add(self._wake)
            self._shutdown.listeners.add(self._wake)
        with contextlib.suppress(AgentDisconnected):
            try:
                with self._revocation:
                    await self._relay()
            except _Stopping:
                await self._end_listening()
            except InspectionError as error:
                self._event_id = self._inspector.pending_event_id
                await self._end_with(self._screening.block_unreadable(exchange, error.signal, self._inspector))
            except (Refused, Unavailable) as error:
                await self._end_with(error)
            except OSError as error:
                await self._broke_off(connection_lost(error))
            finally:
                exchange.server.listeners.discard(self._wake)
                self._shutdown.listeners.discard(self._wake)

    async def _relay(self) -> None:
        sink, count = self._sink, itertools.count(1)
        if self._is_get:  # a block here must keep its event's id, which only a stream can carry
            await self._flush()
        while chunk := await self._read():
            for event in self._inspector.frame(chunk):
                if event is None or next(count) % _EVENTS_PER_TURN == 0:  # a burst must not starve other calls
                    await asyncio.sleep(0)
                await self._exchange.make_room("reply", len(event.raw) if event else self._inspector.bytes_held)
                if event is None:
                    continue
                if self._is_woken:
                    await self._follow_changes()
                if self._listening and await has_lost_sign_in(self._exchange):
                    raise _Stopping
                is_message = await self._take(event)
                if self.is_answered:
                    return await sink.flush() if sink.has_started else None
                if sink.bytes_held > _FLUSH_BYTES:
                    await self._flush()
                elif is_message and not sink.has_started:
                    await sink.start()
                del event  # or it would be kept until the next one comes
                self._exchange.give_room_back("reply")
            if sink.has_started and sink.bytes_held:
                await self._flush()
        self._inspector.finish()
        if not await self._resume_points.can_resume():  # a server may end a stream so that its client resumes it later
            await check_missing_result(self._exchange, self._response.status)
        return await self._flush() if self._exchange.call.kind == "request" or sink.has_started else None

    async def _read(self) -> bytes:
        now = asyncio.get_running_loop().time
        while True:
            # Checked before each read: while a server trickles one long event, the agent hears nothing either.
            if now() >= self._sink.flush_by:
                await self._flush(keep_alive=True)
            while self._is_woken:
                await self._follow_changes()
            if self._listening and self._sink.has_started and (notification := self._listening.tools_notification()):
                self._add_own(notification)
                await self._flush()
                continue
            if (chunk := self._response.read_ready()) is not None:
                return chunk
            try:
                async with asyncio.timeout_at(self._sink.flush_by) as self._waiting:
                    return await self._response.read()
            except TimeoutError:
                if not (self._waiting and self._waiting.expired()):
                    raise
            finally:
                self._waiting = None
            if self._listening and await has_lost_sign_in(self._exchange):
                raise _Stopping
            if not self._is_woken:
                await self._flush(keep_alive=True)

    def _wake(self) -> None:
        self._is_woken = True
        if self._waiting and not self._waiting.expired():
            self._waiting.reschedule(0)

    async def _follow_changes(self) -> None:
        self._is_woken = False
        if self._shutdown.has_begun or self._exchange.has_lost_server:
            raise _Stopping
        if self._listening:
            await self._listening.follow_changes()

    async def _take(self, event: sse.Event) -> bool:
        """Whether it held a JSON-RPC message."""
        message = await offload(len(event.raw), self._inspector.read, event)
        if message.is_noise:
            log.degraded("noise_dropped")
            return False
        own, is_answer = self._exchange.original, message.kind in ("result", "error")
        message = await with_id_of(message, own.id)
        request = await (self._answered_by(message) if is_answer else self._concerned_by(message))
        if request is None:
            log.degraded("stray_result_dropped" if is_answer else "foreign_task_dropped")
            return True
        self._request, self._event_id = request, message.event.id if message.event else None
        self._sink.add(*await self._screening.screen(self._exchange, request.call, message))
        self.is_answered = is_answer and request is own and own.id is not None
        if self._event_id and request.id == own.id and not self.is_answered:
            self._resume_points.add(self._event_id)
        self._request, self._event_id = own, None
        return message.kind is not None

    async def _concerned_by(self, message: Message) -> OriginalRequest | None:
        own = self._exchange.original
        if message.kind is None or "taskId" not in message.document.keys:
            return own
        call = await call_behind_message(self._exchange.server.store, own.call, message.document.value)
        return None if call is None else own._replace(call=call)

    async def _answered_by(self, answer: Message) -> OriginalRequest | None:
        """Only a GET stream may carry the result of another request, and only one that is pending in its session."""
        own, answer_id = self._exchange.original, answer.document.value.get("id")
        if answer_id in (own.id, None):
            return own
        return await self._exchange.session.pending_request(own.call, answer_id) if self._is_get else None

    async def _flush(self, *, keep_alive: bool = False) -> None:
        await self._resume_points.save()
        await self._sink.flush(keep_alive=keep_alive)

    async def _end_listening(self) -> None:
        if not self._is_get:
            request_id = self._exchange.original.id
            result = {"resultType": "complete", "_meta": {SUBSCRIPTION_ID: request_id}}
            self._add_own(wirejson.encode({"jsonrpc": "2.0", "id": request_id, "result": result}))
        await self._sink.flush()

    async def _broke_off(self, refused: Refused) -> None:
        """If the agent can resume, the stream just ends. An error event would end the request too."""
        can_resume = refused.refusal is not Refusal.UPSTREAM_TIMEOUT and await self._resume_points.can_resume()
        if self._is_get or can_resume:
            self._exchange.fail(refused)
            return await self._sink.flush()
        return await self._end_with(refused)

    async def _end_with(self, error: Exception) -> None:
        self.is_answered = False
        if not self._sink.has_started:
            raise error
        # With its id kept, a blocked event is not replayed when the client resumes.
        event_id = self._event_id if self._event_id and self._is_harmless(self._event_id) else None
        refused = explained(self._exchange, self._exchange.fail(error), self._request)
        self._add_own(refused.body(self._request.id), event_id)
        await self._sink.flush()

    def _add_own(self, message: bytes, event_id: bytes | None = None) -> None:
        self._sink.add(sse.message_event(message, event_id), Inspection())

    def _is_harmless(self, event_id: bytes) -> bool:
        try:
            is_text = event_id.decode().isprintable()
            return is_text and not self._exchange.ruleset.secrets.scan_text(event_id)
        except (UnicodeDecodeError, InspectionError):
            return False
