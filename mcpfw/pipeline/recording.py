"""Turns each decision into its audit record and its log line."""

import hashlib
from collections.abc import Awaitable
from typing import Protocol

from mcpfw.audit.records import FAILED, NOTICE, OUTPUT, REQUEST, Record, json_list, now_ms
from mcpfw.chain.notes import Notes
from mcpfw.chain.replies import Inspection
from mcpfw.pipeline.exchange import UNREAD, Exchange
from mcpfw.pipeline.left_out import LeftOut
from mcpfw.protocol.messages import Call, CallName
from mcpfw.protocol.refusals import Refusal, Refused
from mcpfw.protocol.trace import NO_TRACE, new_span
from mcpfw.util import log
from mcpfw.util.errors import Unavailable
from mcpfw.util.ratelimit import RateLimiter

_NOT_ADMITTED_RECORDS_PER_MINUTE = 600
_RECORDED_AS_BLOCKED = (Refusal.REPLY_BLOCKED, Refusal.UNAUTHENTICATED)


class Audit(Protocol):
    """The part of `AuditWriter` that the pipeline uses."""

    def commit(self, record: Record) -> Awaitable[None]:
        """It must always wait, so that a cancellation which was put off comes before the call is sent."""
        ...

    def note(self, record: Record) -> None: ...

    @property
    def is_behind(self) -> bool: ...

    def catch_up(self) -> Awaitable[None]: ...


class Recorder:
    def __init__(self, audit: Audit) -> None:
        self.audit = audit
        self.left_out = LeftOut(audit.note)
        self._not_admitted = RateLimiter()

    async def commit_decision(self, exchange: Exchange) -> None:
        """For a call that is allowed. It must not be sent unless this returns."""
        self._settle(exchange)
        try:
            await self.audit.commit(_log_decision(exchange))
        except Unavailable:
            _log_not_sent(exchange, "audit unavailable")
            raise
        exchange.was_allowed = True

    def withdraw_decision(self, exchange: Exchange) -> None:
        """For a call that was not sent after all. Its next decision gets a record of its own."""
        if exchange.is_recorded:
            _log_not_sent(exchange, "the rules changed")
            exchange.is_recorded = False

    def note_refusal(self, exchange: Exchange) -> None:
        """It does nothing if the call failed after it had been allowed."""
        if exchange.is_recorded:
            return
        self._settle(exchange)
        # A flood of requests that are not admitted must not fill the disk.
        if not exchange.is_admitted and self._not_admitted.wait_for("", _NOT_ADMITTED_RECORDS_PER_MINUTE):
            log.degraded("refusals_not_recorded")
            self.left_out.count(exchange.server.name, exchange.caller.name, exchange.ruling.reasons[-1])
            exchange.ref = ""
        else:
            self.audit.note(_log_decision(exchange))

    def note_failure(self, exchange: Exchange, failure: Refused) -> None:
        """If a call that is on record as allowed ended in a fault, say so. A blocked reply has its own record."""
        if exchange.was_allowed and not exchange.ruling.refused and failure.refusal not in _RECORDED_AS_BLOCKED:
            notes, named = Inspection(), exchange.ruleset.names.name_of(exchange.call)
            notes.note(failure.refusal.name.lower())
            notes.note("the call may have run" if exchange.is_sent else "the call was not sent")
            self.audit.note(_record(NOTICE, exchange, named, FAILED, notes, None, 1))

    def note_disconnection(self, exchange: Exchange) -> None:
        if exchange.call is not UNREAD and not exchange.is_recorded:
            ruling = exchange.ruling
            ruling.refuse(Refused(Refusal.APPROVAL_REQUIRED if ruling.approval_reasons else Refusal.DENIED), "hung up")
            self.note_refusal(exchange)

    def note_output(
        self, exchange: Exchange, call: Call, inspection: Inspection, digest: str | None, size: int
    ) -> None:
        """`call` is the one that the message answers. A reply that was cut off has no `digest`."""
        named, outcome, signals = exchange.ruleset.names.name_of(call), inspection.outcome, inspection.signals
        record = _record(OUTPUT, exchange, named, outcome, inspection, digest, size)
        self.audit.note(record)
        exchange.observer.inspected(inspection)
        if signals:
            log.traffic("output", _log_line(record, inspection) | {"outcome": outcome, "ref": record.ref})

    def note_access_withdrawn(self, exchange: Exchange, refused: Refused) -> None:
        """For a reply that a reload, or the expiry of a key, has cut off."""
        inspection, is_about_key = Inspection(), refused.refusal is Refusal.UNAUTHENTICATED  # its detail is fixed text
        reason = refused.detail if is_about_key else f"after a reload: {refused.refusal.name.lower()}"
        inspection.block(reason, ["access_withdrawn"])
        self.note_output(exchange, exchange.original.call, inspection, None, 0)

    @staticmethod
    def _settle(exchange: Exchange) -> None:
        trace = exchange.observer.decided(exchange)
        if exchange.trace is NO_TRACE:  # a call that is judged again keeps its trace id
            exchange.trace = trace
            # A trace id that the agent chose may be that of other calls too.
            exchange.ref = new_span(None).trace_id if exchange.parent_span() else trace.trace_id
        exchange.is_recorded = True


def digest_of(message: bytes) -> str:
    return hashlib.sha256(message).hexdigest()


def _log_not_sent(exchange: Exchange, reason: str) -> None:
    """The log already says that the call was allowed, so correct that."""
    log.traffic("not_sent", {"trace_id": exchange.trace.trace_id, "reasons": [reason]})


def _log_decision(exchange: Exchange) -> Record:
    """Write the decision's log line, and give its record."""
    ruling, named = exchange.ruling, exchange.ruleset.names.name_of(exchange.call)
    digest = None if exchange.body is None else digest_of(exchange.body)
    place = exchange.ruleset.names.place_in(exchange.call, ruling.place) if ruling.place else None
    record = _record(
        REQUEST, exchange, named, str(ruling.decision), ruling, digest, None, ruling.risk, ruling.approved_by, place
    )
    line = _log_line(record, ruling)
    line["decision"], line["risk"] = record.verdict, record.risk
    if ruling.approved_by:
        line["approved_by"] = ruling.approved_by
    if ruling.refused:
        line["ref"] = record.ref
    log.traffic("decision", line)
    return record


def _record(
    kind: str,
    exchange: Exchange,
    named: CallName,
    verdict: str,
    notes: Notes,
    sha256: str | None,
    size: int | None,
    risk: str | None = None,
    approved_by: str | None = None,
    place: str | None = None,
) -> Record:
    return Record(
        kind=kind,
        created_ms=now_ms(),
        method=named.method,
        tool_name=named.name,
        verdict=verdict,
        signals=json_list(notes.signals),
        sha256=sha256,
        size=size,
        caller=exchange.caller.name,
        risk=risk,
        reasons=json_list(notes.reasons),
        trace_id=exchange.trace.trace_id,
        approved_by=approved_by,
        server=exchange.server.name,
        approval_id=exchange.approval_id if kind == REQUEST else None,
        ref=exchange.ref,
        place=place,
    )


def _log_line(record: Record, notes: Notes) -> dict[str, object]:
    return {
        "server": record.server,
        "caller": record.caller,
        "method": record.method,
        "tool_name": record.tool_name,
        "reasons": notes.reasons,
        "signals": notes.signals,
        "trace_id": record.trace_id,
    }
