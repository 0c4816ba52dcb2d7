"""The spans of one request.

They are handed to the SDK when they have ended, and not made by its tracer: the parent may be in the body, which is
read after the first span has begun, and one sampling decision a request costs less than one a span.
"""

import random
import time
from collections.abc import Mapping
from dataclasses import dataclass

from opentelemetry.context import Context
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan, SpanProcessor
from opentelemetry.sdk.trace.sampling import Decision, Sampler
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import (
    NonRecordingSpan,
    SpanContext,
    SpanKind,
    Status,
    StatusCode,
    TraceFlags,
    set_span_in_context,
)

from mcpfw import __version__
from mcpfw.protocol.trace import TraceContext

Attributes = Mapping[str, str | int]

_SCOPE = InstrumentationScope("mcpfw", __version__)
_SAMPLED = TraceFlags(TraceFlags.SAMPLED)
_UNSET, _ERROR = Status(StatusCode.UNSET), Status(StatusCode.ERROR)
_NO_CONTEXT = Context()


@dataclass(frozen=True)
class SpanSink:
    sampler: Sampler
    resource: Resource
    processor: SpanProcessor


class Trace:
    """A root span and its children. Those that end before `join` wait for it."""

    __slots__ = ("_client_id", "_early", "_kind", "_name", "_parent", "_root", "_sink", "_started", "joined")

    def __init__(self, sink: SpanSink, name: str, kind: SpanKind) -> None:
        self.joined = False
        self._sink, self._name, self._kind = sink, name, kind
        self._started = time.time_ns()
        self._client_id = _new_id(64)
        self._early: list[tuple[str, int, int, Attributes, bool]] = []
        self._parent: SpanContext | None = None
        self._root: SpanContext | None = None  # stays None unless the trace is sampled

    def join(self, parent: TraceContext | None) -> TraceContext:
        """Take the caller's trace, or begin one. Gives the context of the CLIENT span."""
        context = _NO_CONTEXT
        if parent is None:
            trace_id = _new_id(128)
        else:
            trace_id = int(parent.trace_id, 16)
            self._parent = SpanContext(trace_id, int(parent.span_id, 16), True, TraceFlags(int(parent.flags, 16)))
            context = set_span_in_context(NonRecordingSpan(self._parent), context)
        self.joined = True
        if (
            self._sink.sampler.should_sample(context, trace_id, self._name, self._kind).decision
            is Decision.RECORD_AND_SAMPLE
        ):
            self._root = SpanContext(trace_id, _new_id(64), False, _SAMPLED)
            for early in self._early:
                self.child(*early)
        self._early.clear()
        return TraceContext(f"{trace_id:032x}", f"{self._client_id:016x}", "00" if self._root is None else "01")

    def child(self, name: str, started: int, ended: int, attributes: Attributes, failed: bool = False) -> None:
        if (root := self._root) is not None:
            own = SpanContext(root.trace_id, _new_id(64), False, _SAMPLED)
            self._emit(name, own, root, SpanKind.INTERNAL, started, ended, attributes, failed)
        elif not self.joined:
            self._early.append((name, started, ended, attributes, failed))

    def client(self, name: str, started: int, attributes: Attributes, failed: bool) -> None:
        if (root := self._root) is not None:
            own = SpanContext(root.trace_id, self._client_id, False, _SAMPLED)
            self._emit(name, own, root, SpanKind.CLIENT, started, time.time_ns(), attributes, failed)

    def end(self, attributes: Attributes, failed: bool) -> None:
        if (root := self._root) is not None:
            self._emit(self._name, root, self._parent, self._kind, self._started, time.time_ns(), attributes, failed)

    def _emit(
        self,
        name: str,
        own: SpanContext,
        parent: SpanContext | None,
        kind: SpanKind,
        started: int,
        ended: int,
        attributes: Attributes,
        failed: bool,
    ) -> None:
        span = ReadableSpan(
            name,
            own,
            parent,
            self._sink.resource,
            attributes,
            kind=kind,
            status=_ERROR if failed else _UNSET,
            start_time=started,
            end_time=ended,
            instrumentation_scope=_SCOPE,
        )
        self._sink.processor.on_end(span)


def _new_id(bits: int) -> int:
    return random.getrandbits(bits) or 1
