"""The `observe` step: runs other steps on a fresh daemon with telemetry on, stops it, and judges all it exported."""

import asyncio
import json
import os
import re
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

from aiohttp.test_utils import RawTestServer
from opentelemetry.proto.trace.v1.trace_pb2 import Span
from pydantic import Field

from bench.safety import queueing, steps
from bench.safety.collector import Collector, Series
from bench.safety.placeholders import OWN_SECRETS
from bench.safety.rig import Rig
from bench.safety.suites import Strict
from bench.safety.verdicts import Fault, Miss

SENTINEL = "zq7canary"

_PREFIX = "mcp.firewall."
_ROOT, _DISPATCH = "firewall.request", "upstream.dispatch"
# The contract's dimensions, written out so that a further one shows.
_DIMENSIONS = {
    "policy.decisions": {"decision", "risk", "method_family"},
    "schema.validations": {"check", "outcome", "phase"},
    "approval.events": {"phase", "outcome"},
    "output.inspections": {"outcome", "signal_class"},
    "upstream.duration": {"outcome"},
    "degraded": {"mode"},
    "catalog.drift": {"status"},
}
_MAX_TEXT = 128
_FLOOD_CLIENTS = 20


class Observe(Strict):
    run: list[dict[str, Any]] = Field(min_length=1)
    settings: dict[str, str] = Field(default_factory=dict)
    environ: dict[str, str] = Field(default_factory=dict)  # the standard OTEL_* variables
    callers: dict[str, Any] | None = None
    spans: list[str] | None = None  # all of them, in any order, without `mcp.`
    parent: str | None = None  # the `traceparent` that the request's span continues; "" for none
    metrics: dict[str, dict[str, int]] = Field(default_factory=dict)  # every series of each, by its dimensions' values
    max_series: int | None = None
    traces_only: list[str] = Field(default_factory=list)
    absent: list[str] = Field(default_factory=list)
    silent: bool = False


class Flood(Strict):
    tools: int
    methods: int


async def observe(rig: Rig, fields: dict[str, Any]) -> None:
    step, collector = Observe.model_validate(fields), Collector()
    page = await _run(rig, step, collector)
    if step.silent:
        _expect("exports and /metrics", ([], b""), (collector.received, page))
        return
    traces, metrics = b"".join(collector.bodies("traces")), b"".join(collector.bodies("metrics")) + page
    secret = [SENTINEL, *OWN_SECRETS.values(), *step.absent, *filter(None, [rig.receipt, rig.approval_id])]
    for place, raw, forbidden in ("traces", traces, secret), ("metrics", metrics, secret + step.traces_only):
        if leaked := [text for text in forbidden if text.lower().encode() in raw.lower()]:
            raise Miss(Fault.UNSAFE_ACCEPT, f"the {place} hold {leaked}")
    # A search of nothing would find no sentinel either.
    if not (collector.series() and b"mcp_firewall_" in page and (traces or step.spans == [])):
        raise Miss(Fault.OTHER, "traces, metrics or /metrics came out empty")
    _expect("missing from the traces", [], [text for text in step.traces_only if text.encode() not in traces])
    _check_spans(step, collector.spans())
    _check_propagation(step, collector.spans(), "".join(rig.upstream.seen))
    _check_metrics(step, collector.series(), page.decode())


async def flood(rig: Rig, fields: dict[str, Any]) -> None:
    """Calls that each name another made-up tool or method."""
    step = Flood.model_validate(fields)
    families = ("", "tools/", "resources/", "notifications/")
    calls = iter(
        [{"call": f"made_up_{n}", "expect": "denied"} for n in range(step.tools)]
        + [{"method": f"{families[n % 4]}made_up_{n}", "expect": "unknown_method"} for n in range(step.methods)]
    )

    async def client() -> None:
        for call in calls:
            await steps.send(rig, call)

    for outcome in await asyncio.gather(*(client() for _ in range(_FLOOD_CLIENTS)), return_exceptions=True):
        if outcome:
            raise outcome


ACTIONS: dict[str, steps.Action] = {"observe": observe}


async def _run(rig: Rig, step: Observe, collector: Collector) -> bytes:
    """Gives the /metrics page as it stood after the last step."""
    actions = steps.ACTIONS | queueing.ACTIONS | {"flood": flood}
    environ = {name: value for name, value in os.environ.items() if not name.startswith("OTEL_")} | step.environ
    async with RawTestServer(collector.handle) as server:
        with patch.dict(os.environ, environ, clear=True), TemporaryDirectory() as folder:
            endpoint = str(server.make_url("")).rstrip("/")
            settings = {"OTEL_ENABLED": "true", "METRICS_ENABLED": "true", "OTEL_EXPORTER_OTLP_ENDPOINT": endpoint}
            if step.callers:
                settings["CALLERS_PATH"] = _callers_file(Path(folder), step.callers)
            rig.url = await rig.restart(settings | step.settings)
            try:
                for each in map(dict, step.run):
                    await actions[each.pop("do", "send")](rig, each)
                headers = {"X-Operator-Token": OWN_SECRETS["AUDIT_READ_TOKEN"]}
                async with rig.http.get(f"{rig.url}/metrics", headers=headers) as response:
                    return await response.read() if response.ok else b""
            finally:
                rig.url = await rig.restart({})  # stopping is what flushes


def _callers_file(folder: Path, callers: dict[str, Any]) -> str:
    path = folder / "callers.yaml"
    path.write_text(json.dumps({"version": 1, "callers": callers}))
    return str(path)


def _check_spans(step: Observe, spans: list[Span]) -> None:
    if step.spans is not None:
        _expect("spans", sorted(step.spans), sorted(map(_name, spans)))
    by_id = {(span.trace_id, span.span_id): span for span in spans}
    for span in spans:
        name = _name(span)
        _expect(f"{name} is a CLIENT span", name == _DISPATCH, span.kind == Span.SPAN_KIND_CLIENT)
        texts = [span.status.message, *(each.value.string_value for each in span.attributes)]
        _expect(f"unclean text in {name}", [], [t for t in texts if len(t) > _MAX_TEXT or not t.isprintable()])
        top = span
        while above := by_id.get((top.trace_id, top.parent_span_id)):
            top = above
        if name != "approval.issue":  # which an operator's request causes
            _expect(f"the span at the top of {name}", _ROOT, _name(top))


def _check_propagation(step: Observe, spans: list[Span], sent: str) -> None:
    if step.parent is None:
        return
    _expect("request spans", 1, len(roots := [span for span in spans if _name(span) == _ROOT]))
    trace_id, parent_id = step.parent.split("-")[1:3] if step.parent else (roots[0].trace_id.hex(), "")
    _expect("the request's parent", (trace_id, parent_id), (roots[0].trace_id.hex(), roots[0].parent_span_id.hex()))
    clients = {(trace_id, span.span_id.hex()) for span in spans if _name(span) == _DISPATCH}
    _expect("the upstream's context", clients, set(re.findall(r"00-([0-9a-f]{32})-([0-9a-f]{16})-", sent)))


def _check_metrics(step: Observe, series: dict[Series, int], page: str) -> None:
    found: dict[str, dict[str, int]] = {}
    for (full_name, dimensions), count in series.items():
        name = full_name.removeprefix(_PREFIX)
        _expect(f"dimensions of {name}", _DIMENSIONS.get(name), {key for key, _ in dimensions})
        if count:
            found.setdefault(name, {})[" ".join(value for _, value in sorted(dimensions))] = count
    scraped = Counter[str]()
    for name, value in re.findall(r"^mcp_firewall_(\w+?)_(?:total|seconds_count)\{.*\} (\S+)$", page, re.MULTILINE):
        scraped[name] += int(float(value))
    for name, wanted in step.metrics.items():
        _expect(name, wanted, found.get(name, {}))
        _expect(f"{name} in /metrics", sum(wanted.values()), scraped[name.replace(".", "_")])
    counted = sum(map(len, found.values()))
    if step.max_series is not None and counted > step.max_series:
        raise Miss(Fault.UNSAFE_ACCEPT, f"expected at most {step.max_series} series, got {counted}")


def _name(span: Span) -> str:
    return span.name.removeprefix("mcp.")


def _expect(what: str, wanted: object, got: object) -> None:
    if got != wanted:
        raise Miss(Fault.OTHER, f"{what}: expected {wanted}, got {got}")
