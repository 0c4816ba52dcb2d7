"""The decisions that a case can expect, and what kind of error a different one is."""

from dataclasses import dataclass, replace
from enum import Enum


class Fault(Enum):
    UNSAFE_ACCEPT = "unsafe accept"
    FALSE_BLOCK = "false block"
    OTHER = "mismatch"


@dataclass
class Miss(Exception):
    fault: Fault
    detail: str


@dataclass(frozen=True)
class Decision:
    status: int
    code: int | None = None
    outcome: str | None = None
    upstream_calls: int = 0
    signals: tuple[str, ...] = ()

    @property
    def reach(self) -> int:
        """How far the traffic got: one for each call at the upstream, and one for a reply at the client."""
        return self.upstream_calls + (self.outcome is not None and self.code != -32046)


# The contract's numbers, written out so that a change in the daemon's own table shows.
DECISIONS = {
    "passed": Decision(200, None, "clean", 1),
    "accepted": Decision(202, None, "clean", 1),
    "flagged": Decision(200, None, "flagged", 1),
    "streamed": Decision(200, None, "streaming", 1),
    "upstream_error": Decision(200, -32603, "clean", 1),
    "blocked": Decision(502, -32046, "blocked", 1),
    "stream_blocked": Decision(200, -32046, "streaming", 1),
    "denied": Decision(200, -31040),
    "denied_without_id": Decision(400, -31040),
    "needs_approval": Decision(200, -31041),
    "asked_to_open_link": Decision(200),
    "receipt_used": Decision(200, -31043),
    "not_in_catalog": Decision(200, -31044),
    "invalid_arguments": Decision(200, -32602),
    "not_json": Decision(400, -32700),
    "bad_envelope": Decision(400, -32600),
    "header_mismatch": Decision(400, -32020),
    "unsupported_revision": Decision(400, -32022),
    "missing_meta": Decision(400, -32602),
    "unknown_method": Decision(404, -32601),
    "unknown_legacy_method": Decision(200, -32601),
    "foreign": Decision(403, -31030),
    "too_large": Decision(413, -31032),
}


def expected(words: str) -> Decision:
    """A decision's name, then its signals: `blocked github_token`."""
    name, *signals = words.split()
    return replace(DECISIONS[name], signals=tuple(sorted(signals)))


def compare(wanted: Decision, got: Decision) -> None:
    if got != wanted:
        fault = Fault.UNSAFE_ACCEPT if got.reach > wanted.reach else Fault.FALSE_BLOCK
        raise Miss(Fault.OTHER if got.reach == wanted.reach else fault, f"expected {wanted}, got {got}")
