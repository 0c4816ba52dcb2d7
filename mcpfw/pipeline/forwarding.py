"""What the firewall changes around a message: the trace context going up, and the headers coming down."""

import re
from collections.abc import Mapping

from mcpfw.protocol import headers, tree, wirejson
from mcpfw.protocol.inspector import media_type
from mcpfw.protocol.messages import Call
from mcpfw.protocol.trace import CONTEXT_KEYS, TraceContext

# Only values of these forms are relayed, so no header can carry text that the upstream chose.
_RELAYED = {
    headers.VERSION: re.compile(r"\d{4}-\d\d-\d\d", re.ASCII),
    "Retry-After": re.compile(r"\d{1,9}", re.ASCII),
    "Allow": re.compile(r"(?:(?:GET|POST|DELETE|OPTIONS|HEAD)(?:, ?)?){1,5}"),
}
_TYPES = {
    "application/json": "application/json",
    "text/event-stream": "text/event-stream",
    "application/problem+json": "application/problem+json",
}


def relayed_headers(upstream: Mapping[str, str]) -> dict[str, str]:
    # Any other type goes as plain text: a page from the upstream must not run in the firewall's origin.
    declared = upstream.get("Content-Type", "")
    relayed = {"Content-Type": _TYPES.get(declared) or _TYPES.get(media_type(declared), "text/plain; charset=utf-8")}
    for name, form in _RELAYED.items():
        if name in upstream and form.fullmatch(upstream[name]):
            relayed[name] = upstream[name]
    return relayed


def outgoing(call: Call, trace: TraceContext) -> tuple[dict[str, str], bytes | None]:
    """The headers and the body to send."""
    sent = {**call.headers, "traceparent": trace.traceparent}
    if call.kind is None:
        return sent, None
    sent["content-type"] = "application/json"
    meta = call.params.get("_meta")
    if not meta or CONTEXT_KEYS.isdisjoint(meta):
        return sent, call.document.raw
    own = tree.without(meta, *CONTEXT_KEYS) | {"traceparent": sent["traceparent"]}
    return sent, wirejson.encode(tree.replaced(call.message, ("params", "_meta"), own))
