"""Maps what callers, upstreams and plugins choose onto fixed sets of words."""

from collections.abc import Sequence

from mcpfw.chain.stage import FILTER_FAILED
from mcpfw.chain.verdicts import Pass, Refuse, Verdict
from mcpfw.protocol import errors
from mcpfw.protocol.refusals import Refusal
from mcpfw.protocol.revisions import ALL_METHODS, CLIENT_REPLY, END_SESSION, OPEN_STREAM
from mcpfw.scanning.injection import SIGNAL as INJECTION_SIGNAL
from mcpfw.scanning.secrets import SIGNALS as SECRET_SIGNALS

OTHER = "other"

METHOD_FAMILIES = {
    **{method: method.partition("/")[0] for method in ALL_METHODS},
    **dict.fromkeys(("initialize", "ping", "server/discover", OPEN_STREAM, END_SESSION, CLIENT_REPLY), "session"),
}

# The gravest first: a message is counted once.
_SIGNAL_CLASSES = {
    "credential": SECRET_SIGNALS,
    "injection": frozenset({INJECTION_SIGNAL}),
    "limit": frozenset({errors.TOO_LARGE, errors.TOO_COMPLEX}),
    "malformed": frozenset({errors.INVALID_JSON, errors.NOT_TEXT, errors.TYPE_NOT_ALLOWED}),
    "filter_failed": frozenset({FILTER_FAILED}),
}
_SCHEMA_OUTCOMES = {Refusal.NOT_IN_CATALOG: "unavailable", Refusal.CANNOT_DECIDE: "error"}

UPSTREAM_OUTCOMES = {
    Refusal.UPSTREAM_TIMEOUT: "timeout",
    Refusal.UPSTREAM_UNREACHABLE: "unreachable",
    Refusal.REPLY_BLOCKED: "blocked",
}


def signal_class(signals: Sequence[str]) -> str:
    if not signals:
        return "none"
    return next((name for name, members in _SIGNAL_CLASSES.items() if not members.isdisjoint(signals)), OTHER)


def schema_outcome(verdict: Verdict) -> str:
    if isinstance(verdict, Pass):
        return "valid"
    return _SCHEMA_OUTCOMES.get(verdict.refusal, "invalid") if isinstance(verdict, Refuse) else "invalid"
