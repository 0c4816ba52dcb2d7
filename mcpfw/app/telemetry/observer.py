"""Wraps the parts of a firewall in spans and metrics, so that none of them need know of either."""

import asyncio
import hashlib
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from aiohttp import web
from opentelemetry.trace import SpanKind

from mcpfw.app.firewall import Firewall
from mcpfw.app.telemetry.dimensions import METHOD_FAMILIES, OTHER, UPSTREAM_OUTCOMES, schema_outcome, signal_class
from mcpfw.app.telemetry.metrics import Metrics
from mcpfw.app.telemetry.spans import SpanSink, Trace
from mcpfw.approvals.receipts import InvalidReceipt, UsedReceipt
from mcpfw.chain.replies import Inspection
from mcpfw.chain.requests import Ruling
from mcpfw.chain.ruleset import Ruleset
from mcpfw.pipeline.screening import Exchange
from mcpfw.protocol.messages import Call, CallName
from mcpfw.protocol.refusals import Refused
from mcpfw.protocol.revisions import LISTENING_METHODS
from mcpfw.protocol.trace import TraceContext, new_span, parse_traceparent
from mcpfw.util.text import short_name

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]
Dispatch = Callable[[web.BaseRequest, Exchange, TraceContext], Awaitable[web.StreamResponse]]

_CHECKS = {"integrity": "headers", "catalog": "arguments"}
_RECEIPT_FAULTS: dict[type, str] = {
    InvalidReceipt: "invalid",
    UsedReceipt: "replayed",
    asyncio.CancelledError: "cancelled",
}


@dataclass(slots=True)
class _Visit:
    """What the wrappers of one request tell each other."""

    trace: Trace | None
    attributes: dict[str, str | int] = field(default_factory=dict)
    held_at: int = 0
    inspected_from: int = 0
    stream_fault: str | None = None  # once a stream has begun, a fault is sent as an event and is not raised


_visit: ContextVar[_Visit | None] = ContextVar("visit", default=None)


class Observer:
    def __init__(self, firewall: Firewall, sink: SpanSink | None, metrics: Metrics) -> None:
        self._firewall, self._sink, self._metrics = firewall, sink, metrics
        self.wrap_ruleset(firewall.ruleset)
        _wrap(firewall.trail, "output", self._around_output)
        receipts = firewall.approvals.receipts
        _wrap(receipts, "issue", lambda issue: self._around_awaited(issue, "issue", "issued"))
        _wrap(receipts, "verify", lambda verify: self._approval_event("verify", "valid")(verify))
        _wrap(receipts, "consume", lambda consume: self._around_awaited(consume, "consume", "consumed"))

    def wrap_ruleset(self, ruleset: Ruleset) -> None:
        for stage in ruleset.requests.checks:
            if check := _CHECKS.get(stage.name):
                stage.run = self._around_check(stage.run, check)
        if self._sink is not None:
            _wrap(ruleset.requests, "judge", _around_judge)
            _wrap(ruleset.requests.approval, "run", _noting_hold)
            _wrap(ruleset.replies, "inspect", _noting_inspection)

    def around_request(self, handle: Handler) -> Handler:
        async def observed(request: web.Request) -> web.StreamResponse:
            visit = _Visit(Trace(self._sink, "mcp.firewall.request", SpanKind.SERVER) if self._sink else None)
            token, failed = _visit.set(visit), False
            try:
                response = await handle(request)
                if 100 <= response.status < 600:
                    visit.attributes["http.response.status_code"] = response.status
                failed = response.status >= 500 or visit.stream_fault is not None
                return response
            except Exception:
                failed = True
                raise
            finally:
                _visit.reset(token)
                if trace := visit.trace:
                    if not trace.joined:
                        trace.join(parse_traceparent(request.headers.get("traceparent")))
                    trace.end(visit.attributes, failed)

        return observed

    def decided(
        self, parent: TraceContext | None, call: Call | None, ruling: Ruling, body: bytes | None
    ) -> TraceContext:
        """Gives the context for the audit and the upstream."""
        decision, risk = ruling.decision.value, ruling.risk
        family = METHOD_FAMILIES.get(call.method, OTHER) if call else OTHER
        self._metrics.decisions[decision, risk, family] += 1
        visit = _visit.get()
        if visit is None or visit.trace is None:
            return new_span(parent)
        attributes = visit.attributes
        attributes["mcp.firewall.decision"], attributes["mcp.firewall.risk"] = decision, risk
        if ruling.refused:
            attributes["mcp.firewall.refusal"] = ruling.refused.refusal.name.lower()
        if call:
            attributes["mcp.method.name"] = OTHER if family == OTHER else call.method
            if call.tool in self._firewall.ruleset.catalog.tools:
                attributes["gen_ai.tool.name"] = short_name(call.tool or "")
        if body is not None:
            attributes["mcp.firewall.request_sha256"] = hashlib.sha256(body).hexdigest()
        return visit.trace.join(parent)

    def around_dispatch(self, run: Dispatch) -> Dispatch:
        async def observed(request: web.BaseRequest, exchange: Exchange, context: TraceContext) -> web.StreamResponse:
            visit, outcome = _visit.get() or _Visit(None), "error"
            started, clock = time.time_ns(), time.perf_counter()
            try:
                response = await run(request, exchange, context)
                outcome = visit.stream_fault or ("ok" if response.status < 400 else "http_error")
                return response
            except Refused as refused:
                outcome = UPSTREAM_OUTCOMES.get(refused.refusal, outcome)
                raise
            except asyncio.CancelledError:
                outcome = "cancelled"
                raise
            finally:
                if exchange.call.method not in LISTENING_METHODS:  # those last for as long as the client likes
                    self._metrics.upstream_took(time.perf_counter() - clock, outcome)
                if visit.trace:
                    failed = outcome not in ("ok", "cancelled")
                    visit.trace.client("mcp.upstream.dispatch", started, {"mcp.firewall.outcome": outcome}, failed)

        return observed

    def logged(self, event: str, fields: Mapping[str, object]) -> None:
        if event == "degraded":
            self._metrics.degraded[(str(fields["mode"]),)] += 1
            if fields["mode"] == "upstream_failed" and (visit := _visit.get()):
                visit.stream_fault = "timeout" if "Timeout" in str(fields.get("error")) else "unreachable"
        elif event in ("catalog_drift", "instructions_drift"):
            self._metrics.drift[(str(fields["status"]),)] += 1

    def _around_check(self, run: Callable[..., Any], check: str) -> Callable[..., Any]:
        def observed(call: Call) -> Any:
            if call.method != "tools/call":
                return run(call)
            visit, started = _visit.get(), time.time_ns()
            verdict = run(call)
            outcome = schema_outcome(verdict)
            phase = "dry_run" if visit is None else "after_approval" if call._reasons else "request"
            self._metrics.validations[check, outcome, phase] += 1
            if check == "arguments" and visit and visit.trace:
                attributes = {"mcp.firewall.outcome": outcome}
                visit.trace.child("mcp.schema.validate", started, time.time_ns(), attributes, outcome == "error")
            return verdict

        return observed

    def _around_output(self, record: Callable[..., None]) -> Callable[..., None]:
        """The trail hears of each message but a clean keep-alive, and of replies that no filter got to see."""

        def observed(origin: CallName, inspection: Inspection, *rest: Any) -> None:
            outcome, signals = inspection.outcome, signal_class(inspection.signals)
            self._metrics.inspections[outcome, signals] += 1
            if visit := _visit.get():
                if inspection.blocked:
                    visit.stream_fault = "blocked"
                if visit.trace:
                    now = time.time_ns()
                    attributes = {"mcp.firewall.outcome": outcome, "mcp.firewall.signal_class": signals}
                    visit.trace.child("mcp.output.inspect", visit.inspected_from or now, now, attributes)
                    visit.inspected_from = 0
            record(origin, inspection, *rest)

        return observed

    def _around_awaited(self, step: Callable[..., Awaitable[Any]], phase: str, success: str) -> Callable[..., Any]:
        async def observed(*args: Any, **kwargs: Any) -> Any:
            with self._approval_event(phase, success):
                return await step(*args, **kwargs)

        return observed

    @contextmanager
    def _approval_event(self, phase: str, outcome: str) -> Iterator[None]:
        name, visit, started = f"mcp.approval.{phase}", _visit.get(), time.time_ns()
        # An operator's decision is part of no call, so it is a trace by itself.
        alone = Trace(self._sink, name, SpanKind.INTERNAL) if self._sink and visit is None else None
        try:
            yield
        except BaseException as error:
            outcome = _RECEIPT_FAULTS.get(type(error), "error")
            raise
        finally:
            self._metrics.approvals[phase, outcome] += 1
            attributes, failed = {"mcp.firewall.outcome": outcome}, outcome == "error"
            if alone:
                alone.join(None)
                alone.end(attributes, failed)
            elif visit and visit.trace:
                visit.trace.child(name, started, time.time_ns(), attributes, failed)


def _wrap(owner: object, method: str, wrapper: Callable[[Any], object]) -> None:
    setattr(owner, method, wrapper(getattr(owner, method)))


def _around_judge(judge: Callable[..., Awaitable[Call]]) -> Callable[..., Awaitable[Call]]:
    async def observed(call: Call, ruling: Ruling, *, dry_run: bool = False) -> Call:
        visit, started, failed = _visit.get(), time.time_ns(), False
        try:
            return await judge(call, ruling, dry_run=dry_run)
        except Exception:
            failed = True
            raise
        finally:
            if visit and visit.trace:  # the wait for a person is not part of it
                decision = "approval_required" if visit.held_at else "deny" if failed else ruling.decision.value
                ended = visit.held_at or time.time_ns()
                visit.trace.child("mcp.policy.evaluate", started, ended, {"mcp.firewall.decision": decision}, failed)

    return observed


def _noting_hold(run: Callable[..., Any]) -> Callable[..., Any]:
    def observed(call: Call) -> Any:
        if visit := _visit.get():
            visit.held_at = time.time_ns()
        return run(call)

    return observed


def _noting_inspection(inspect: Callable[..., Any]) -> Callable[..., Any]:
    def observed(call: Call, reply: Any, inspection: Inspection) -> Any:
        if visit := _visit.get():
            visit.inspected_from = time.time_ns() if reply.kind else 0
        return inspect(call, reply, inspection)

    return observed
