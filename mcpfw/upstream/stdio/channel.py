"""The calls that one process is serving: writing them, and giving each only its own messages."""

import asyncio
from collections.abc import Callable
from time import monotonic
from typing import Any, Protocol

from mcpfw.config.servers import Command
from mcpfw.protocol import lines, wirejson
from mcpfw.protocol.errors import TOO_LARGE, InspectionError
from mcpfw.protocol.jsonrpc import RequestId
from mcpfw.protocol.refusals import Refusal, Refused
from mcpfw.protocol.tree import value_at
from mcpfw.upstream.stdio import renaming
from mcpfw.upstream.stdio.back_pressure import BackPressure
from mcpfw.upstream.stdio.calls import Calls
from mcpfw.upstream.stdio.child import Child, Pipes
from mcpfw.upstream.stdio.failures import Failure
from mcpfw.upstream.stdio.reading import LineReader
from mcpfw.upstream.stdio.streams import CallStream, Request, Stream
from mcpfw.upstream.transport import Outgoing, connection_lost
from mcpfw.util import log

STREAM_AFTER_SECONDS = 5.0  # then a silent call becomes a stream, so that its client gets keep-alives
DOUBT_SECONDS = 2.0  # for the real answer to follow a line that may have been it
CUT_LINE_SECONDS = 3.0  # for a line that is past the limit to end
SLOW_READER_SECONDS = 2.0  # for which one client may hold up the others
PING_SECONDS = 5.0


class Owner(Protocol):
    def on_started(self, channel: "Channel") -> None: ...

    def on_failed(self, channel: "Channel", failure: Failure) -> Callable[[str], Refused]:
        """Gives what makes each call's error, from a phrase about that call's fate."""
        ...

    def on_ended(self, channel: "Channel") -> None: ...

    def on_skipped(self, warning: str, lines: int) -> None: ...


class ChannelEnded(Exception):
    """The process had ended before the message could be written, so another process may take it."""


class Channel:
    """What both eras share. A subclass says how the process starts, and where a message that is no answer goes."""

    def __init__(self, command: Command, caller: str | None, owner: Owner) -> None:
        self.caller = caller
        self.is_started = False  # it has given its first answer
        self.is_ended = False
        self._command, self._owner = command, owner
        self._calls = Calls()
        self._reader = LineReader(self._calls, self)
        self.child = Child(command, self, self._reader.take)
        self._back_pressure = BackPressure(self.child)
        self._last_limit = 0
        self._waiting = 0
        self._changed = asyncio.Event()
        self._start_error: Callable[[str], Refused] | None = None
        self._created_at = self._used_at = self._heard_at = monotonic()
        self._owing_since: float | None = None  # it has been silent since then, though it had been asked something
        self._pinged_at: float | None = None

    # What differs between the eras.

    def take_other(self, line: bytes, value: dict[str, Any]) -> bool:
        raise NotImplementedError

    def _answer(self, call: CallStream, line: bytes, value: dict[str, Any]) -> None:
        call.answer(line)

    def _ping_params(self) -> dict[str, Any]:
        return {}

    def _may_write(self) -> bool:
        return self.child.pipes is not None and self._pinged_at is None and self.child.pipes.stdin.has_room

    def _is_excused(self, since: float, now: float) -> bool:
        """Whether the child has a reason to be silent about what it was sent at `since`."""
        return False

    def _on_call_gone(self, call: CallStream) -> None:
        pass

    def _may_quote_stderr(self) -> bool:
        return True

    @property
    def _is_in_use(self) -> bool:
        return bool(self._calls or self._waiting)

    @property
    def can_finish_alone(self) -> bool:
        """Whether its calls can end though no more messages reach it."""
        return self.is_started

    def is_abandoned(self, now: float) -> bool:
        """Whether its client seems to have left, so that it may make room for a new one."""
        return False

    # Writing.

    @property
    def _pipes(self) -> Pipes:
        assert self.child.pipes
        return self.child.pipes

    async def _wait_to_write(self, message: Outgoing) -> None:
        self._last_limit = message.max_reply_bytes or self._last_limit
        if self._may_write() and not self.is_ended:
            return
        self._waiting += 1
        try:
            while not self.is_ended and not self._may_write():
                is_blocked = self.is_started and self._pinged_at is None  # the other waits have their own deadlines
                async with asyncio.timeout(self._command.idle_timeout_seconds if is_blocked else None):
                    await self._changed.wait()
        except TimeoutError:
            detail = "its process read nothing for UPSTREAM_IDLE_TIMEOUT_SECONDS; the call was not sent"
            raise Refused(Refusal.UPSTREAM_TIMEOUT, detail) from None
        finally:
            self._waiting -= 1
        if self._start_error:
            raise self._start_error("the call was not sent")
        if self.is_ended:
            raise ChannelEnded

    def _wake_writers(self) -> None:
        self._changed.set()
        self._changed.clear()

    def _write(self, message: Outgoing, body: bytes) -> None:
        line = lines.as_line(body)
        if message.before_write:
            message.before_write()
        self._pipes.stdin.write(line)
        self._used_at = monotonic()
        if message.on_written:
            message.on_written()

    def _write_own(self, message: dict[str, Any]) -> None:
        self._pipes.stdin.write(wirejson.encode({"jsonrpc": "2.0", **message}) + b"\n")

    def refuse_request(self, request_id: object, reason: str) -> None:
        """Otherwise the child would wait for an answer."""
        if type(request_id) in (int, str) and self._pipes.stdin.has_room:
            self._write_own({"id": request_id, "error": {"code": -32603, "message": reason}})

    def _write_request(self, message: Outgoing, sent_id: RequestId, body: bytes) -> CallStream:
        value = message.value
        token = value_at(value, "params", "_meta", "progressToken")
        request = Request(value["id"], value["method"], token, message.is_listening)
        call = CallStream(request, sent_id, message.max_reply_bytes, self._cancel)
        self._write(message, body)
        self._calls[call.key] = call
        self._owing_since = self._owing_since or call.sent_at
        return call

    async def _opened(self, call: CallStream) -> CallStream:
        try:
            await call.opened()
        except BaseException:
            call.close()
            raise
        return call

    # Ending a call.

    def _remove(self, call: CallStream) -> None:
        self._calls.remove(call)
        self._used_at = monotonic()
        if call.on_drained:
            self._back_pressure.release()
        self._on_call_gone(call)

    def _abandon(self, call: CallStream, error: Exception | None = None) -> None:
        if not call.request.is_listening:
            self._calls.note_abandoned(call)
            self._owing_since = self._owing_since or self._heard_at
        call.end(error)
        self._remove(call)

    def _cancel(self, call: CallStream, error: Exception | None = None) -> None:
        if self._calls.get(call.key) is call:
            if call.request.method != "initialize":
                params = {"requestId": call.sent_id, "reason": "the firewall no longer waits for this request"}
                self._write_own({"method": "notifications/cancelled", "params": params})
            self._abandon(call, error)

    def block(self, call: CallStream, signal: str) -> None:
        self._note_life()
        call.end(InspectionError(signal))
        self._remove(call)

    # Reading.

    def line_limit(self) -> int:
        return max((call.limit for call in self._calls.values()), default=self._last_limit)

    def on_spawned(self) -> None:
        self._wake_writers()

    def on_room(self) -> None:
        self._wake_writers()

    def note_skipped(self, warning: str, lines: int = 1) -> None:
        self._owner.on_skipped(warning, lines)

    def take_answer(self, call: CallStream, line: bytes, value: dict[str, Any]) -> None:
        self._note_life()
        try:
            self._answer(call, self._restored(call, line, value), value)
        except InspectionError as error:
            call.end(error)
        self._remove(call)
        if not self.is_ended:
            self._back_pressure.hold_if_many_unread(call)

    def take_unawaited_answer(self, key: str, value: dict[str, Any]) -> None:
        self._note_life()

    def _restored(self, call: CallStream, line: bytes, value: dict[str, Any]) -> bytes:
        return line if call.sent_id is call.request.id else renaming.restored(line, value, call.key, call.request)

    def _deliver(self, stream: Stream, line: bytes) -> None:
        stream.add(line)
        if not self.is_ended:
            self._back_pressure.hold_if_full(stream)

    def _deliver_to_call(self, call: CallStream, line: bytes) -> None:
        self._note_life()
        call.heard_at, call.doubt = self._heard_at, None
        self._deliver(call, line)

    def _note_life(self) -> None:
        self._heard_at, self._owing_since = monotonic(), None
        if self._pinged_at is not None:
            self._pinged_at = None
            self._wake_writers()

    def _note_started(self) -> None:
        self.is_started = True
        self._pipes.stderr.forget()
        self._owner.on_started(self)
        self._wake_writers()

    # Deadlines. One sweep keeps them all, so a call needs no timer.

    def check(self, now: float) -> None:
        for call in list(self._calls.values()):
            if call.doubt and now - call.doubt[0] > DOUBT_SECONDS:
                self._cancel(call, InspectionError(call.doubt[1]))
        if self._reader.cut_at is not None and now - self._reader.cut_at > CUT_LINE_SECONDS:
            for call in [call for call in self._calls.values() if self.is_started and not call.request.is_listening]:
                self.block(call, TOO_LARGE)
            self.on_lost("wrote a line that does not end")
        elif self._back_pressure.held_by:
            self._check_slow_reader(*self._back_pressure.held_by, now)
        elif not self.is_started:
            self._check_start(now)
        elif not self._is_in_use and now - self._used_at > self._command.process_idle_seconds:
            self.end()
        else:
            self._check_calls(now)
            self._check_wedged(now)

    def _check_start(self, now: float) -> None:
        if now - self._created_at > self._command.start_timeout_seconds:
            self._fail("gave no answer within start_timeout_seconds", Refusal.UPSTREAM_TIMEOUT)

    def _check_slow_reader(self, stream: Stream, since: float, now: float) -> None:
        """While its output is not read, the child is not to blame for any silence."""
        self._note_life()
        for call in self._calls.values():
            call.heard_at = now
        holds_up_others = self._waiting or any(call is not stream for call in self._calls.values())
        if now - since > SLOW_READER_SECONDS and holds_up_others:
            log.degraded("slow_reader_dropped")
            self._drop_slow_reader(stream)

    def _drop_slow_reader(self, stream: Stream) -> None:
        assert isinstance(stream, CallStream)
        detail = "this reply was read too slowly, or found no room in MAX_HELD_BYTES; the call may have run"
        if stream.is_over:
            stream.drop_rest(Refused(Refusal.OVERLOADED, detail))
        else:
            self._cancel(stream, Refused(Refusal.OVERLOADED, detail))

    def _check_calls(self, now: float) -> None:
        for call in list(self._calls.values()):
            is_silent = now - call.heard_at > self._command.idle_timeout_seconds and not call.request.is_listening
            if is_silent and not self._is_excused(call.sent_at, now):
                self._cancel(call, connection_lost(TimeoutError()))
            elif not call.is_open and now - call.sent_at > STREAM_AFTER_SECONDS:
                call.open()

    def _check_wedged(self, now: float) -> None:
        """One call that hangs proves nothing, so a silent process gets a ping. New calls wait for the outcome."""
        if self.is_ended:
            return
        patience = self._command.idle_timeout_seconds
        if not self._pipes.stdin.has_room:
            self._owing_since = self._owing_since or now
        if self._pinged_at is not None:
            if now - self._pinged_at > min(PING_SECONDS, patience):
                self._fail("stopped answering", Refusal.UPSTREAM_TIMEOUT)
        elif self._owing_since and now - self._owing_since > patience and not self._is_excused(0, now):
            self._pinged_at = now
            self._write_own({"id": self._calls.new_id(), "method": "ping", "params": self._ping_params()})

    # Ending the process.

    def on_lost(self, problem: str, for_operators: str = "") -> None:
        if self.is_started and not self._calls and self.child.status == 0:
            self.end()  # some servers leave when they are idle
        self._fail(problem, Refusal.UPSTREAM_UNREACHABLE, for_operators)

    def _fail(self, problem: str, refusal: Refusal, for_operators: str = "") -> None:
        if self.is_ended:
            return
        is_quotable = self.child.pipes is not None and not self.is_started and self._may_quote_stderr()
        stderr = self._pipes.stderr.tail() if is_quotable else b""
        error = self._owner.on_failed(self, Failure(problem, not self.is_started, refusal, for_operators, stderr))
        self._start_error = None if self.is_started else error
        self.end(error)

    def end(self, error: Callable[[str], Refused] | None = None) -> None:
        if self.is_ended:
            return
        self.is_ended = True
        fate = "the call may have run" if self.is_started else "no call has run"
        calls = list(self._calls.values())
        self._calls.clear()
        for call in calls:
            call.end(error(fate) if error else Refused(Refusal.UPSTREAM_UNREACHABLE, f"its process was ended; {fate}"))
        self._back_pressure.release()
        self.child.end()
        self._owner.on_ended(self)
        self._wake_writers()
