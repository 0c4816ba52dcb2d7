"""A 2025 session, which has a process to itself."""

import secrets
from collections import deque
from collections.abc import Callable
from time import monotonic
from typing import Any

from mcpfw.config.servers import Command
from mcpfw.protocol import headers
from mcpfw.protocol.refusals import Refusal, Refused
from mcpfw.protocol.tree import value_at
from mcpfw.upstream.stdio import renaming
from mcpfw.upstream.stdio.calls import key_of
from mcpfw.upstream.stdio.channel import Channel, Owner
from mcpfw.upstream.stdio.era import KnownEra
from mcpfw.upstream.stdio.streams import CallStream, Stream
from mcpfw.upstream.transport import Outgoing

# TypeScript clients never send DELETE. With no call and no stream for this long, a session may make room for another.
ABANDONED_SECONDS = 60.0
ABANDONED_AFTER_STREAM_SECONDS = 3.0  # a client that is still there opens its stream again sooner
_MAX_BACKLOG = 32
_MAX_BACKLOG_BYTES = 262144
_MAX_QUESTIONS = 64
_ABOUT_NO_CALL = ("/list_changed", "/resources/updated", "/tasks/status", "/progress")


class SessionChannel(Channel):
    def __init__(self, command: Command, caller: str | None, owner: Owner, era: KnownEra) -> None:
        super().__init__(command, caller, owner)
        self.session_id = secrets.token_hex(16)
        self._era = era
        self._by_id: dict[object, CallStream] = {}  # by the client's id
        self._by_token: dict[object, CallStream] = {}
        self._listener: Stream | None = None
        self._has_listened = False
        self._backlog: deque[bytes] = deque()
        # Log messages wait for a GET stream. If one were blocked in a later call's reply, that call would fail.
        self._logs: deque[bytes] = deque()
        self._questions: dict[int, float] = {}  # when the child sent each request that the client has not answered

    async def initialize(self, message: Outgoing) -> Stream:
        try:
            call = await self._ask(message)
        except BaseException:
            self.end()
            raise
        call.on_close = lambda call: self.end()  # its client never learns the session's id
        return call

    async def post(self, message: Outgoing) -> Stream:
        value = message.value
        if "method" in value and "id" in value:
            return await self._ask(message)
        await self._wait_to_write(message)
        if value.get("method") == "notifications/cancelled":
            self._pass_cancellation(message)
        else:
            self._write(message, message.body or b"")
            if "method" not in value:
                self._close_question(value.get("id"))
        return Stream.whole(202)

    def listen(self, limit: int) -> Stream:
        """A newer stream replaces the older, whose connection may have died unnoticed."""
        self._stop_listening(self._listener)
        self._listener, self._has_listened = Stream(limit, self._stop_listening), True
        _send_all(self._logs, self._listener)
        _send_all(self._backlog, self._listener)
        return self._listener

    def is_abandoned(self, now: float) -> bool:
        patience = ABANDONED_AFTER_STREAM_SECONDS if self._has_listened else ABANDONED_SECONDS
        return not self._is_in_use and now - self._used_at > patience

    @property
    def can_finish_alone(self) -> bool:
        return self.is_started and not self._questions

    def line_limit(self) -> int:
        return max(super().line_limit(), self._listener.limit if self._listener else 0)

    def end(self, error: Callable[[str], Refused] | None = None) -> None:
        super().end(error)
        self._stop_listening(self._listener)

    async def _ask(self, message: Outgoing) -> CallStream:
        await self._wait_to_write(message)
        sent_id, body = message.value["id"], message.body or b""
        if sent_id in self._by_id:
            raise Refused(Refusal.BAD_ENVELOPE, "another request of this session with the same id has not ended")
        if not self._calls.may_keep_id(sent_id):
            sent_id = self._calls.new_id()
            body = renaming.renamed(message, sent_id, renaming.ID)
        call = self._by_id[message.value["id"]] = self._write_request(message, sent_id, body)
        if _is_name(call.request.progress_token):
            self._by_token.setdefault(call.request.progress_token, call)
        if self.is_started:
            _send_all(self._backlog, call)
        return await self._opened(call)

    def _pass_cancellation(self, message: Outgoing) -> None:
        """Only for a call that is still running, so that the child hears of each once."""
        request_id = value_at(message.value, *renaming.CANCELLED)
        if _is_name(request_id) and (call := self._by_id.get(request_id)):
            is_renamed = call.sent_id is not call.request.id
            body = renaming.renamed(message, call.key, renaming.CANCELLED) if is_renamed else message.body
            self._write(message, body or b"")
            self._abandon(call)

    def _answer(self, call: CallStream, line: bytes, value: dict[str, Any]) -> None:
        call.answer(line)
        if self.is_started:
            return
        self._era.note_error(value)
        if value.get("result") is not None:
            call.headers = {**call.headers, headers.SESSION: self.session_id}
            self._note_started()

    def _on_call_gone(self, call: CallStream) -> None:
        del self._by_id[call.request.id]
        if _is_name(token := call.request.progress_token) and self._by_token.get(token) is call:
            del self._by_token[token]
        if not self.is_started:
            self.end()

    def take_other(self, line: bytes, value: dict[str, Any]) -> bool:
        """On stdio, only progress says which call it is about."""
        method, token = value["method"], value_at(value, *renaming.PROGRESS)
        if method == "notifications/progress" and _is_name(token) and token in self._by_token and self.is_started:
            self._deliver_to_call(self._by_token[token], line)
            return True
        is_about_no_call = method.endswith(_ABOUT_NO_CALL) or method == "ping"
        if method == "notifications/cancelled":
            self._close_question(value_at(value, *renaming.CANCELLED))
        elif value.get("id") is not None and not is_about_no_call:
            self._open_question(value["id"])
        oldest = next(iter(self._calls.values()), None) if self.is_started else None
        if self._listener and (is_about_no_call or len(self._calls) != 1):
            self._deliver(self._listener, line)
        elif method == "notifications/progress":
            return False  # its call has ended
        elif oldest and is_about_no_call:
            self._deliver(oldest, line)
        elif oldest:
            self._deliver_to_call(oldest, line)
        else:
            return self._keep(line, value.get("id"), is_log=method == "notifications/message")
        return True

    def _keep(self, line: bytes, request_id: object, *, is_log: bool) -> bool:
        # Half of the room is kept for requests, since the child waits for their answers.
        room = _MAX_BACKLOG // 2 if request_id is None else _MAX_BACKLOG
        kept = self._logs if is_log else self._backlog
        if len(kept) < room and sum(map(len, kept)) + len(line) <= _MAX_BACKLOG_BYTES:
            kept.append(line)
            return True
        self._close_question(request_id)
        self.refuse_request(request_id, "the client has no stream open")
        return False

    def _stop_listening(self, stream: Stream | None) -> None:
        if stream and stream is self._listener:
            self._listener, self._used_at = None, monotonic()
            stream.end()
            if stream.on_drained:
                self._back_pressure.release()

    def _drop_slow_reader(self, stream: Stream) -> None:
        if stream is self._listener:
            self._stop_listening(stream)
        else:
            super()._drop_slow_reader(stream)

    def _open_question(self, request_id: object) -> None:
        if len(self._questions) == _MAX_QUESTIONS:
            del self._questions[next(iter(self._questions))]
        self._questions[hash(key_of(request_id))] = monotonic()

    def _close_question(self, request_id: object) -> None:
        if self._questions.pop(hash(key_of(request_id)), None):
            self._note_life()
            for call in self._calls.values():
                call.heard_at = self._heard_at

    def _is_excused(self, since: float, now: float) -> bool:
        """A person may take longer to answer the child than the child may take to answer a call."""
        asked_at = max(self._questions.values(), default=None)
        if asked_at is None or now - asked_at > self._command.process_idle_seconds:
            return False
        oldest = next(iter(self._calls.values()), None)
        return oldest is not None and max(since, oldest.sent_at) <= asked_at

    def _may_quote_stderr(self) -> bool:
        return self.caller is None or not self._pipes.stdin.was_read

    @property
    def _is_in_use(self) -> bool:
        return super()._is_in_use or self._listener is not None


def _send_all(lines: deque[bytes], stream: Stream) -> None:
    while lines:
        stream.add(lines.popleft())


def _is_name(value: object) -> bool:
    return type(value) in (str, int, float)
