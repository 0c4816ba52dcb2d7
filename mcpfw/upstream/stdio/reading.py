"""Telling what each line of a child's output is, and whose."""

from time import monotonic
from typing import Any, Protocol

from mcpfw.protocol import lines
from mcpfw.protocol.errors import INVALID_JSON, TOO_LARGE, JsonError, signal_of
from mcpfw.protocol.lines import CutLine, Line, TextLines
from mcpfw.protocol.wirejson import JsonLimits
from mcpfw.upstream.stdio.calls import Calls, key_of
from mcpfw.upstream.stdio.pipes import ANSWER_SECONDS, MESSAGE_SECONDS, Cost
from mcpfw.upstream.stdio.renaming import ID, ParsedLine
from mcpfw.upstream.stdio.streams import CallStream
from mcpfw.util.offloading import offload
from mcpfw.util.pieces import LARGE_BYTES

_LIMITS = JsonLimits(depth=200, nodes=1_000_000)  # for a large line that must be read to learn whose it is


class Receiver(Protocol):
    def take_answer(self, call: CallStream, line: bytes, value: dict[str, Any]) -> None: ...

    def take_unawaited_answer(self, key: str, value: dict[str, Any]) -> None:
        """It answers a cancelled call, or a request of the firewall's own."""

    def take_other(self, line: bytes, value: dict[str, Any]) -> bool:
        """Deliver a notification or a request. False if it is dropped."""
        ...

    def block(self, call: CallStream, signal: str) -> None:
        """Its answer has come, and cannot be relayed."""

    def refuse_request(self, request_id: object, reason: str) -> None: ...

    def note_skipped(self, warning: str, lines: int = 1) -> None: ...


class LineReader:
    def __init__(self, calls: Calls, receiver: Receiver) -> None:
        self.cut_at: float | None = None  # when a line that has not ended yet went past the limit
        self._calls, self._receiver = calls, receiver
        self._is_cut_line_judged = False

    def take(self, line: Line) -> Cost:
        if isinstance(line, TextLines):
            if line.number:
                self._receiver.note_skipped("stdout_line_skipped", line.number)
            return 0
        if isinstance(line, CutLine):
            self._take_cut(line)
        elif len(line) > LARGE_BYTES and line.startswith(b"{"):
            return self._take_plain_result(line) or self._take_large(line)
        elif (value := lines.loose_object(line)) is None:
            self._take_unreadable(line, line, INVALID_JSON)
        else:
            return self._take_object(line, value)
        return MESSAGE_SECONDS

    def _take_plain_result(self, line: bytes) -> float | None:
        """Most large lines are one. Its content is left for the inspector, so the lines behind it need not wait."""
        if (place := lines.place_of_result_id(line)) is None:
            return None
        name = line[place].strip(b'"').decode()
        call = self._calls.get(name)
        if call is None or call.request.is_listening:
            return None
        return self._take_answer(line, ParsedLine({"id": name, "result": {}}, {ID: place}))

    async def _take_large(self, line: bytes) -> float:
        try:
            value = await offload(len(line), ParsedLine.read, line, _LIMITS)
        except JsonError as error:
            self._take_unreadable(line, line, signal_of(error))
            return MESSAGE_SECONDS
        return self._take_object(line, value)

    def _take_object(self, line: bytes, value: dict[str, Any]) -> float:
        if "jsonrpc" not in value and not ("result" in value and key_of(value.get("id")) in self._calls):
            self._receiver.note_skipped("stdout_line_skipped")
            return 0
        if not isinstance(value.get("method"), str) or value.get("result") is not None:
            return self._take_answer(line, value)
        if not self._receiver.take_other(line, value):
            self._receiver.note_skipped("stdout_message_dropped")
        return MESSAGE_SECONDS

    def _take_answer(self, line: bytes, value: dict[str, Any]) -> float:
        key = key_of(value.get("id"))
        if call := self._calls.meant_by_nameless(value) if key is None else self._calls.get(key):
            self._receiver.take_answer(call, line, value)
            return ANSWER_SECONDS
        if key is not None and self._calls.take_late_answer(key):
            self._receiver.take_unawaited_answer(key, value)
        else:
            self._receiver.note_skipped("stray_result_dropped")
        return MESSAGE_SECONDS

    def _take_cut(self, line: CutLine) -> None:
        if line.tail is not None:
            if not self._is_cut_line_judged:  # by now, a new call may have the id of the one that was blocked
                self._take_unreadable(line.head, line.tail, TOO_LARGE)
            self.cut_at, self._is_cut_line_judged = None, False
            return
        self.cut_at = monotonic()
        envelope = lines.skim(line.head, b"")
        if envelope.may_be_answer and line.head.startswith(b"{") and (call := self._calls.get(key_of(envelope.id))):
            self._is_cut_line_judged = True
            self._receiver.block(call, TOO_LARGE)

    def _take_unreadable(self, head: bytes, tail: bytes, signal: str) -> None:
        if head:
            self._receiver.note_skipped("stdout_line_skipped")
        envelope, is_whole_line = lines.skim(head, tail), head.startswith(b"{")
        key = key_of(envelope.id)
        if envelope.has_method and is_whole_line:
            self._receiver.refuse_request(envelope.id, f"the firewall blocked this request ({signal})")
        elif envelope.may_be_answer and key is None and is_whole_line:
            self._calls.doubt_all(signal)
        elif envelope.may_be_answer and (call := self._calls.get(key)):
            if is_whole_line:
                self._receiver.block(call, signal)
            else:  # a log line that quotes the answer, or the answer after a banner with no line break
                call.note_doubt(signal)
