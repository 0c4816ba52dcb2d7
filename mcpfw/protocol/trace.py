"""W3C trace context. The caller's is read; the upstream gets one that the firewall made."""

import random
import re
from typing import NamedTuple

CONTEXT_KEYS = frozenset({"traceparent", "tracestate", "baggage"})

_TRACEPARENT = re.compile(r"00-(?!0{32})([0-9a-f]{32})-(?!0{16})([0-9a-f]{16})-([0-9a-f]{2})")


class TraceContext(NamedTuple):
    trace_id: str
    span_id: str
    flags: str

    @property
    def traceparent(self) -> str:
        return f"00-{self.trace_id}-{self.span_id}-{self.flags}"


NO_TRACE = TraceContext("", "", "")


def parse_traceparent(value: object) -> TraceContext | None:
    found = _TRACEPARENT.fullmatch(value) if isinstance(value, str) else None
    return TraceContext(*found.groups()) if found else None


def new_span(parent: TraceContext | None) -> TraceContext:
    digits = random.getrandbits(192).to_bytes(24).hex()
    if parent is None:
        return TraceContext(digits[:32], digits[32:], "00")
    return TraceContext(parent.trace_id, digits[32:], parent.flags)
