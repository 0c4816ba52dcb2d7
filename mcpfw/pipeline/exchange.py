"""Everything that is known about one request, from its arrival to the end of its reply."""

import asyncio
import time
import types
from collections.abc import Generator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from mcpfw.chain.replies import Inspection
from mcpfw.chain.ruleset import Ruleset
from mcpfw.chain.ruling import Ruling
from mcpfw.chain.verdicts import Approved, Verdict
from mcpfw.pipeline.budget import ByteBudget, Holding, Side
from mcpfw.protocol.jsonrpc import RequestId
from mcpfw.protocol.messages import ANONYMOUS, Call, Caller
from mcpfw.protocol.refusals import Refusal, Refused
from mcpfw.protocol.revisions import LISTENING_METHODS, OPEN_STREAM
from mcpfw.protocol.trace import NO_TRACE, TraceContext, new_span, parse_traceparent
from mcpfw.protocol.wirejson import Document
from mcpfw.sessions.originals import OriginalRequest
from mcpfw.sessions.session import Session
from mcpfw.upstream.server import Server
from mcpfw.upstream.transport import Response, SignInState, Transport
from mcpfw.util import log
from mcpfw.util.errors import Unavailable
from mcpfw.util.pieces import LARGE_BYTES

UNREAD = Call(Document(b"", {}), None, {}, ANONYMOUS, "(unread)")
"""Stands in for the call until the request has been parsed."""

_SERVER_FAULTS = (Refusal.UPSTREAM_UNREACHABLE, Refusal.UPSTREAM_TIMEOUT)
_BUSY_OPEN_CALLS = 4  # a server with so many open calls is busy


class JudgeAgain(Exception):
    """The verdict may be out of date, so the call must not be written under it."""


class GrantedApproval(NamedTuple):
    """A spent receipt, and what its approver was shown."""

    verdict: Approved
    call: Call
    target: Any  # for a person's approval: the server's identity, and the tool's pinned definition
    reasons: tuple[str, ...]

    def covers(self, call: Call, target: Any, reasons: tuple[str, ...]) -> bool:
        is_same = call.message == self.call.message and target == self.target
        return is_same and set(reasons) <= set(self.reasons)


@dataclass(slots=True, eq=False, repr=False)
class Exchange:
    """The steps fill it in. So a refusal at any step can be answered and recorded with all that is known by then."""

    server: Server
    ruleset: Ruleset
    transport: Transport  # the one that was in force with `ruleset`
    observer: "Observer"
    budget: ByteBudget
    traceparent: str | None = None  # the request's header
    arrived_at: float = field(default_factory=time.time)
    holdings: dict[Side, Holding] = field(default_factory=dict)  # of its large messages

    # Set by `admit`.
    caller: Caller = ANONYMOUS
    is_admitted: bool = False  # it has passed sign-in and the caller's rate limit
    body: bytes | None = None
    request_id: RequestId | None = None
    received: Call = UNREAD
    call: Call = UNREAD  # after `judge`, the call as it is sent
    receipt: str | None = None
    session: Session = field(init=False)
    was_asked_to_sign_in: bool = False  # in an earlier round of this call

    # Set by `judge`.
    ruling: Ruling = field(default_factory=Ruling)
    original: OriginalRequest = field(init=False)
    was_quarantined: bool = False  # the tool, when judging began
    approval: GrantedApproval | None = None
    approval_id: str | None = None  # of the entry of the queue in which it waited, or whose answer it got
    own_answer: Response | None = None  # the call is not to be sent

    # Set by `record`.
    is_recorded: bool = False
    was_allowed: bool = False  # an `allow` record has been committed
    trace: TraceContext = NO_TRACE
    ref: str = ""  # finds its audit records; empty if it has none

    # Set by `send`.
    is_sent: bool = False
    used_sign_in: SignInState | None = None
    sent_hooks: asyncio.Task[Inspection] | None = None

    # How it ended, if it ended early.
    failure: Refused | None = None
    is_cancelled: bool = False  # the agent disconnected

    @property
    def is_listening(self) -> bool:
        """Whether its stream has no end. A GET that resumes a call ends with that call's result."""
        method = self.call.method
        return method in LISTENING_METHODS and not (method == OPEN_STREAM and self.original.id is not None)

    @property
    def has_lost_server(self) -> bool:
        """Whether a reload has removed its server, or changed how that is reached."""
        return self.server.is_removed or self.server.transport is not self.transport

    @types.coroutine
    def yield_if_busy(self) -> Generator[None, None, None]:
        """On a busy server, let the other calls finish this step first. docs/architecture.md says why.

        If the call is cancelled during this turn, it goes on until it next has to wait for something, and ends there.
        So this turn costs no call its verdict or its record.
        """
        if len(self.server.open_calls) >= _BUSY_OPEN_CALLS:
            try:
                yield  # as `asyncio.sleep(0)` does
            except asyncio.CancelledError:
                if not (task := asyncio.current_task()):
                    raise
                task.uncancel()
                task.cancel()

    async def make_room(self, side: Side, size: int) -> None:
        """Wait until the budget covers a message of `size` bytes. Small ones need no room."""
        if size > LARGE_BYTES:
            holding = self.holdings.setdefault(side, Holding(self.server.name, self.caller.name, side))
            await self.budget.grow(holding, size)

    def give_room_back(self, *sides: Side) -> None:
        for side in sides:
            if holding := self.holdings.pop(side, None):
                self.budget.give_back(holding)

    def check_rules_in_force(self) -> None:
        """Raises `JudgeAgain` after a reload, or if the tool has been quarantined since it was judged."""
        is_newly_quarantined = not self.was_quarantined and self.call.tool in self.server.drift.quarantined
        if self.server.ruleset is not self.ruleset or is_newly_quarantined:
            raise JudgeAgain

    def fail(self, error: Exception) -> Refused:
        """The refusal for `error`. Unless the decision is already made, it becomes the decision."""
        refused = self.failure = _as_refusal(error)
        if refused.refusal in _SERVER_FAULTS:
            refused.detail = self.server.config.reworded(refused.detail)
        if not self.is_recorded and not self.ruling.refused:
            self.ruling.refuse(refused)
        # Tracebacks lead back to this exchange. That cycle would keep both bodies in memory until a collection.
        refused.__traceback__ = refused.__context__ = None
        return refused

    def parent_span(self) -> TraceContext | None:
        meta = self.call.params.get("_meta")
        written = (meta and meta.get("traceparent")) or self.traceparent
        return parse_traceparent(written) if written else None


class Observer:
    """The named points at which the pipeline reports on one exchange. This class ignores them; telemetry extends it."""

    watches_filters = False
    """Whether `filter_ran` is to be called. That costs a clock reading for each filter."""

    def judging(self) -> None:
        """The request filters are about to run."""

    def filter_ran(self, name: str, call: Call, verdict: Verdict, started: int) -> None:
        """A local request filter, which began at `started` nanoseconds, has given its verdict."""

    def judged(self, ruling: Ruling) -> None:
        """The filters and OPA have decided. Any wait for a person comes after this."""

    def decided(self, exchange: Exchange) -> TraceContext:
        """The decision is final. Gives the trace context for the audit record and the server."""
        return new_span(exchange.parent_span())

    def sending(self) -> None:
        """The call is about to be sent."""

    def inspecting(self) -> None:
        """The response filters are about to run on a message that will get an audit record."""

    def inspected(self, inspection: Inspection) -> None:
        """A message from the server has its verdict and its audit record."""

    def finished(self, exchange: Exchange, status: int | None) -> None:
        """The exchange is over. This always comes, except in a dry run."""


def _as_refusal(error: Exception) -> Refused:
    if isinstance(error, Refused):
        return error
    if isinstance(error, Unavailable):
        return Refused(Refusal.CANNOT_DECIDE, str(error))
    log.degraded("internal_error", error=log.fault(error))
    return Refused(Refusal.CANNOT_DECIDE, "a fault in the firewall; its log says where")
