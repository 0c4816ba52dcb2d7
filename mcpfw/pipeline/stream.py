"""An SSE reply, inspected and released event by event."""

import asyncio
import contextlib

from aiohttp import web

from mcpfw.chain.replies import CLEAN, Inspection
from mcpfw.front import labels
from mcpfw.pipeline.screening import Exchange
from mcpfw.protocol import sse, wirejson
from mcpfw.protocol.errors import InspectionError
from mcpfw.protocol.inspector import Inspector, Message
from mcpfw.protocol.refusals import Refusal, Refused
from mcpfw.protocol.revisions import LISTENING_METHODS, OPEN_STREAM
from mcpfw.sessions.origins import Asker
from mcpfw.upstream.http import TRANSPORT_ERRORS, transport_fault
from mcpfw.upstream.pool import Response
from mcpfw.util import log
from mcpfw.util.errors import Unavailable

_HEADER_WAIT_SECONDS = 1.0
_MAX_HELD_BYTES = 16384
_EVENTS_PER_TURN = 256
_KEEPALIVE = b": keep-alive\n\n"
_SUBSCRIPTION_ID = "io.modelcontextprotocol/subscriptionId"


class _ClientGone(Exception):
    pass


class _Stopping(Exception):
    pass


class StreamRelay:
    """Headers wait for the first message. If that is the final reply, the client gets what JSON would have given."""

    def __init__(
        self,
        request: web.BaseRequest,
        exchange: Exchange,
        upstream: Response,
        inspector: Inspector,
        relayed: dict[str, str],
    ) -> None:
        self.answered = False
        self._request, self._exchange, self._upstream, self._inspector = request, exchange, upstream, inspector
        self._headers = relayed | {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
        self._loop = asyncio.get_running_loop()
        self._response: web.StreamResponse | None = None
        self._held = bytearray()  # inspected, and not yet written
        self._held_notes = Inspection()
        self._write_by = self._loop.time() + _HEADER_WAIT_SECONDS
        self._is_get = exchange.call.method == OPEN_STREAM
        self._noted = self._is_get  # whether `Origins` knows the request
        self._unnoted_ids: list[bytes] = []
        self._resumable = False
        self._store_failed = False
        # What an error event would stand in for.
        self._asker = exchange.asker
        self._event_id: bytes | None = None

    async def run(self) -> web.StreamResponse:
        with contextlib.suppress(_ClientGone):
            try:
                await (self._listen() if self._exchange.call.method in LISTENING_METHODS else self._pump())
            except InspectionError as error:
                self._event_id = self._inspector.pending_event_id
                await self._end_with(self._exchange.block(error.signal, self._inspector))
            except Refused as refused:
                await self._end_with(refused)
            except Unavailable as error:
                await self._end_with(Refused(Refusal.CANNOT_DECIDE, str(error)))
            except TRANSPORT_ERRORS as error:
                await self._broke_off(transport_fault(error))
        if self._response is None:
            notes = self._held_notes
            sent = self._headers | labels.label_headers(notes.outcome if self._held else CLEAN, notes.signals)
            return web.Response(status=self._upstream.status, body=bytes(self._held), headers=sent)
        return self._response

    async def _listen(self) -> None:
        """A listening stream has no end of its own, so a drain gives it one."""
        load = self._exchange.firewall.load
        if self._exchange.asker.id is not None and self._is_get:  # it resumes a call, which may finish like any other
            return await self._pump()
        load.on_drain.add(self._interrupt)
        try:
            if load.draining:
                self._interrupt()
            await self._pump()
        except _Stopping:
            if not self._is_get:
                asked = self._exchange.asker.id
                result = {"resultType": "complete", "_meta": {_SUBSCRIPTION_ID: asked}}
                self._held += sse.message_event(
                    wirejson.encode({"jsonrpc": "2.0", "id": asked, "result": result}), None
                )
            await self._write()
        finally:
            load.on_drain.discard(self._interrupt)

    def _interrupt(self) -> None:
        self._upstream.interrupt(_Stopping())

    async def _pump(self) -> None:
        if self._is_get:  # a block here must keep its event's id, which only a stream can carry
            await self._flush()
        while chunk := await self._read():
            must_write = False
            for count, message in enumerate(self._inspector.feed(chunk), 1):
                if count % _EVENTS_PER_TURN == 0:  # a compressed burst must starve neither other calls nor the audit
                    await asyncio.sleep(0)
                await self._take(message)
                if self.answered:
                    return await self._flush() if self._response is not None or must_write else None
                must_write = must_write or message.kind is not None
                if len(self._held) > _MAX_HELD_BYTES:
                    await self._flush()
                elif must_write and self._response is None:
                    await self._start()
            if self._response is not None and self._held:
                await self._flush()
        self._inspector.finish()
        call = self._exchange.call
        if call.is_modern and call.kind == "request" and call.method not in LISTENING_METHODS:
            raise Refused(Refusal.UPSTREAM_UNREACHABLE, "it ended its stream with no result; the call may have run")
        return await self._flush() if call.kind == "request" or self._response is not None else None

    async def _read(self) -> bytes:
        content = self._upstream.content
        while True:
            # Checked before each read: an upstream that trickles one long event is as silent to the client as any.
            if self._loop.time() >= self._write_by:
                self._held += _KEEPALIVE if self._response is not None else b""
                await self._flush()
            if (chunk := content.read_nowait()) or content.at_eof():
                return chunk
            try:
                async with asyncio.timeout_at(self._write_by) as wait:
                    return await self._upstream.read()
            except TimeoutError:
                if not wait.expired():
                    raise
                self._write_by = 0

    async def _take(self, message: Message) -> None:
        asker: Asker | None = self._exchange.asker
        is_answer = message.kind in ("result", "error")
        if is_answer and (answer_id := message.document.value.get("id")) not in (self._asker.id, None):
            asker = (
                await self._exchange.firewall.origins.asker_by_id(self._asker.call, answer_id) if self._is_get else None
            )
        if asker is None:
            log.degraded("stray_result_dropped")
            return
        own = asker is self._exchange.asker
        self._asker, self._event_id = asker, message.event.id if message.event else None
        released, inspection = await self._exchange.screen(message, asker)
        self._held += released
        self._held_notes.note("", inspection.signals)
        self.answered = is_answer and own and asker.id is not None
        if self._event_id and own and not self.answered and not asker.call.is_modern and asker.id is not None:
            self._unnoted_ids.append(self._event_id)
            self._resumable = True
        self._asker, self._event_id = self._exchange.asker, None

    async def _start(self) -> web.StreamResponse:
        if self._response is None:
            sent = self._headers | labels.label_headers(labels.STREAMING)
            self._response = web.StreamResponse(status=self._upstream.status, headers=sent)
            try:
                await self._response.prepare(self._request)
            except ConnectionError:
                raise _ClientGone from None
        return self._response

    async def _flush(self) -> None:
        if not self.answered:
            await self._note_for_resuming()
        await self._write()

    async def _write(self) -> None:
        response, data = await self._start(), bytes(self._held)
        self._held.clear()
        try:
            await response.write(data)  # waits while the client is behind, and so holds the upstream back
        except ConnectionError:
            raise _ClientGone from None
        self._write_by = self._loop.time() + self._exchange.firewall.settings.stream_keepalive_seconds

    async def _note_for_resuming(self) -> None:
        """Before the client sees an event's id, since it may resume from there at once."""
        asker, origins = self._exchange.asker, self._exchange.firewall.origins
        if self._store_failed:  # asking again would hold up each event
            return self._unnoted_ids.clear()
        try:
            if not self._noted and not asker.call.is_modern and asker.id is not None:
                await origins.note_unanswered(asker)
                self._noted = True
            while self._unnoted_ids:
                await origins.note_event(asker, self._unnoted_ids.pop())
        except Unavailable:
            self._store_failed = True
            log.degraded("stream_not_resumable")

    async def _broke_off(self, refused: Refused) -> None:
        can_resume = self._resumable and refused.refusal is not Refusal.UPSTREAM_TIMEOUT
        if can_resume:
            await self._note_for_resuming()
        if self._is_get or (can_resume and not self._store_failed):
            return await self._write()
        return await self._end_with(refused)

    async def _end_with(self, refused: Refused) -> None:
        self.answered = False
        if self._response is None:
            raise refused
        # With its id kept, a blocked event is not replayed when the client resumes.
        event_id = self._event_id if self._event_id and self._is_harmless(self._event_id) else None
        self._held += sse.message_event(refused.body(self._asker.id), event_id)
        await self._write()

    def _is_harmless(self, event_id: bytes) -> bool:
        try:
            is_text = event_id.decode().isprintable()
            return is_text and not self._exchange.ruleset.secrets.scan_text(event_id)
        except (UnicodeDecodeError, InspectionError):
            return False
