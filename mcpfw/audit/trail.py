"""Turns each decision into its audit record and its log line."""

import asyncio
import hashlib
import time
from typing import TYPE_CHECKING

import orjson

from mcpfw.audit.records import OUTPUT, REQUEST, Record
from mcpfw.audit.writer import AuditWriter
from mcpfw.chain.replies import Inspection
from mcpfw.chain.requests import Ruling
from mcpfw.policy.model import Decision
from mcpfw.protocol.messages import CallName
from mcpfw.util import log

if TYPE_CHECKING:
    from mcpfw.app.telemetry.observer import Observer


class AuditTrail:
    def __init__(self, writer: AuditWriter) -> None:
        self.writer = writer
        self.observer: Observer | None = None  # set while telemetry is on

    def request(
        self, caller: str, origin: CallName, ruling: Ruling, body: bytes | None, trace_id: str
    ) -> asyncio.Future[None] | None:
        """Record a decision. If it lets the call go ahead, the call must wait for the future that is returned."""
        decision, risk = ruling.decision, ruling.risk
        digest = None if body is None else hashlib.sha256(body).hexdigest()
        about = REQUEST, time.time_ns() // 1_000_000, *origin, str(decision), _json(ruling.signals), digest, None
        record = Record(*about, caller, risk, _json(ruling.reasons), trace_id, ruling.approved_by)
        line: dict[str, object] = {
            "caller": caller,
            "method": origin.method,
            "tool_name": origin.name,
            "decision": decision,
            "risk": risk,
            "reasons": ruling.reasons,
            "signals": ruling.signals,
            "trace_id": trace_id,
        }
        if ruling.approved_by:
            line["approved_by"] = ruling.approved_by
        log.traffic("decision", line)
        if decision is Decision.ALLOW:
            return self.writer.commit(record)
        self.writer.note(record)
        return None

    def output(self, origin: CallName, inspection: Inspection, raw: bytes | None, size: int, trace_id: str) -> None:
        """`raw` is None for a reply that was cut off, which has no hash."""
        now, outcome, signals = time.time_ns() // 1_000_000, inspection.outcome, inspection.signals
        digest = None if raw is None else hashlib.sha256(raw).hexdigest()
        self.writer.note(Record(OUTPUT, now, origin.method, origin.name, outcome, _json(signals), digest, size))
        if signals:
            about = {"method": origin.method, "tool_name": origin.name, "trace_id": trace_id}
            log.traffic("output", {**about, "outcome": outcome, "signals": signals, "reasons": inspection.reasons})


def _json(words: list[str]) -> str:
    return orjson.dumps(words).decode() if words else "[]"
