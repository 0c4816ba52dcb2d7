"""What the firewall changes around a message: the trace context and cookies going up, and the headers coming down."""

import re
from collections.abc import Mapping
from typing import Any

from mcpfw.approvals.binding import ROUND_MEMBERS
from mcpfw.protocol import headers, splicing, tree, wirejson
from mcpfw.protocol.inspector import media_type
from mcpfw.protocol.messages import Call
from mcpfw.protocol.revisions import LISTENING_METHODS, REPEATABLE_METHODS
from mcpfw.protocol.trace import CONTEXT_KEYS, TraceContext
from mcpfw.upstream.transport import Outgoing

_OF_THE_SESSION = (headers.VERSION_KEY, headers.SESSION_KEY, "accept")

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


def outgoing(call: Call, verb: str, trace: TraceContext, cookies: str) -> Outgoing:
    sent, body, value = {**call.headers, "traceparent": trace.traceparent}, None, call.message
    if call.kind is not None:
        sent["content-type"], value = "application/json", _with_trace(call, sent["traceparent"])
        body = call.document.raw if value is call.message else splicing.spliced(call.document.raw, call.message, value)
    is_listening = call.method in LISTENING_METHODS
    return Outgoing(verb, sent, body, cookies, is_listening, _is_repeatable(call), caller=call.caller.name, value=value)


def cancellation(call: Call, cookies: str) -> Outgoing:
    """What a 2025 client would send to cancel `call`."""
    params = {"requestId": call.id, "reason": "the firewall no longer waits for this request"}
    value = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": params}
    sent = {name: value for name, value in call.headers.items() if name in _OF_THE_SESSION}
    sent["content-type"], body = "application/json", wirejson.encode(value)
    return Outgoing("POST", sent, body, cookies, is_repeatable=True, caller=call.caller.name, value=value)


def _is_repeatable(call: Call) -> bool:
    """A later round carries a person's answers, on which the server may act."""
    return call.method in REPEATABLE_METHODS and not any(member in call.params for member in ROUND_MEMBERS)


def _with_trace(call: Call, traceparent: str) -> Mapping[str, Any]:
    meta = call.params.get("_meta")
    if not meta or CONTEXT_KEYS.isdisjoint(meta):
        return call.message
    own = tree.without(meta, *CONTEXT_KEYS) | {"traceparent": traceparent}
    return {**call.message, "params": {**call.params, "_meta": own}}
