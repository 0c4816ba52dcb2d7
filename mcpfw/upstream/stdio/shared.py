"""A process that serves all the 2026-07-28 requests of one caller. They may come from several clients."""

from time import monotonic
from typing import Any

from mcpfw import __version__
from mcpfw.config.servers import Command
from mcpfw.protocol.errors import InspectionError
from mcpfw.protocol.refusals import Refusal, Refused
from mcpfw.protocol.revisions import META_CAPABILITIES, META_VERSION, MODERN
from mcpfw.protocol.tree import value_at
from mcpfw.upstream.stdio import renaming
from mcpfw.upstream.stdio.channel import Channel, ChannelEnded, Owner
from mcpfw.upstream.stdio.era import KnownEra, is_revision_error, names_modern
from mcpfw.upstream.stdio.streams import CallStream, Stream
from mcpfw.upstream.transport import Outgoing
from mcpfw.util.offloading import offload

# These count from when the child reads `server/discover`, so a long download is not taken for silence.
PING_AFTER_SECONDS = 0.25
AFTER_PING_SECONDS = 0.5
SILENT_SECONDS = 4.0
_IDLE_SECONDS = 60.0  # after which it may make room for a session of its caller

_STATUSES = {-32700: 400, -32600: 400, -32602: 400, -32020: 400, -32021: 400, -32022: 400, -32601: 404}
_NAMED_AT = {"notifications/progress": renaming.PROGRESS, "notifications/cancelled": renaming.CANCELLED}
_META = {
    META_VERSION: MODERN,
    META_CAPABILITIES: {},
    "io.modelcontextprotocol/clientInfo": {"name": "mcpfw", "version": __version__},
}


def use_initialize(message: Outgoing) -> Stream:
    """What an older HTTP server answers. On this, clients fall back."""
    refused = Refused(Refusal.BAD_ENVELOPE, f"this server does not speak {MODERN}; start with initialize")
    return Stream.whole(refused.refusal.status, refused.body(message.value["id"]))


class SharedChannel(Channel):
    """It first asks `server/discover` itself. So no call is written, or judged for the last time, during a start."""

    def __init__(self, command: Command, caller: str | None, owner: Owner, era: KnownEra) -> None:
        super().__init__(command, caller, owner)
        self._era = era
        self._hello_id = self._calls.new_id()
        self._read_at: float | None = None
        self._ping_id: str | None = None
        self._old_at: float | None = None
        self._is_old = False
        self._has_had_calls = False  # of any method but `server/discover`
        self._is_spare = False  # it ends as soon as it has no call

    async def ask(self, message: Outgoing) -> Stream:
        is_probe = message.value["method"] == "server/discover"
        self._has_had_calls |= not is_probe
        name, size = self._calls.new_id(), len(message.body or b"")
        try:
            body = await offload(size, renaming.renamed, message, name, renaming.ID, renaming.ASKED_PROGRESS)
            await self._wait_to_write(message)
            if self._is_old and is_probe:
                return use_initialize(message)
            call = self._write_request(message, name, body)
        except ChannelEnded:
            if self._is_old and is_probe:
                return use_initialize(message)
            raise
        finally:
            self._end_if_spare()
        return await self._opened(call)

    def retire(self) -> None:
        self._is_spare = True
        self._end_if_spare()

    def is_abandoned(self, now: float) -> bool:
        return not self._is_in_use and now - self._used_at > _IDLE_SECONDS

    def on_spawned(self) -> None:
        self._write_own({"id": self._hello_id, "method": "server/discover", "params": self._ping_params()})

    def on_lost(self, problem: str, for_operators: str = "") -> None:
        is_starting = not self.is_started and not self.is_ended and self.child.pipes is not None
        if is_starting and not (self._era.is_modern or self._has_had_calls) and self._pipes.stdin.was_read:
            self._is_old = True  # some older servers exit on a request that they do not know
            self._era.note(is_modern=False)
        if self._is_old and not self._has_had_calls:
            self.end()
        super().on_lost(problem, for_operators)

    def _end_if_spare(self) -> None:
        if self._is_spare and not self._is_in_use:
            self.end()

    def _on_call_gone(self, call: CallStream) -> None:
        self._end_if_spare()

    def _may_write(self) -> bool:
        return self.is_started and super()._may_write()

    def _ping_params(self) -> dict[str, Any]:
        return {"_meta": _META}  # without it, a server of both eras would settle on the older one

    def _check_start(self, now: float) -> None:
        super()._check_start(now)
        if self.is_ended or self._era.is_modern or not self.child.pipes or not self._pipes.stdin.was_read:
            return
        self._read_at = self._read_at or now
        if now > (self._old_at or self._read_at + SILENT_SECONDS):
            self._settle(is_old=True)
        elif self._ping_id is None and now - self._read_at > PING_AFTER_SECONDS:
            self._ping_id = self._calls.new_id()
            self._write_own({"id": self._ping_id, "method": "ping", "params": self._ping_params()})

    def take_unawaited_answer(self, key: str, value: dict[str, Any]) -> None:
        super().take_unawaited_answer(key, value)
        if key == self._ping_id and "result" in value:  # 2026-07-28 has no ping
            self._old_at = monotonic() + AFTER_PING_SECONDS
        elif key == self._hello_id:
            versions = value_at(value, "result", "supportedVersions")
            self._is_spare |= not names_modern(versions) and not self._has_had_calls
            self._settle(is_old=versions is None and not is_revision_error(value))

    def _settle(self, *, is_old: bool) -> None:
        self._is_old = is_old
        self._is_spare |= is_old and not self._has_had_calls
        self._era.note(is_modern=not is_old)
        self._note_started()
        self._end_if_spare()

    def _answer(self, call: CallStream, line: bytes, value: dict[str, Any]) -> None:
        code = value_at(value, "error", "code")
        call.answer(line, _STATUSES.get(code, 200) if type(code) is int else 200)

    def take_other(self, line: bytes, value: dict[str, Any]) -> bool:
        method = value["method"]
        if value.get("id") is not None:
            self.refuse_request(value["id"], f"a server sends no requests in {MODERN}")
            return False
        name = value_at(value, *_NAMED_AT.get(method, renaming.SUBSCRIPTION))
        if name is None and method == "notifications/message" and (call := self._calls.only_call()):
            self._deliver_to_call(call, line)
            return True
        call = self._calls.get(name) if isinstance(name, str) else None
        if call is None or (method == "notifications/progress" and call.request.progress_token is None):
            return False
        try:
            self._deliver_to_call(call, self._restored(call, line, value))
        except InspectionError as error:
            self._cancel(call, error)
            return True
        if method == "notifications/cancelled":
            self._abandon(call)
        return True
