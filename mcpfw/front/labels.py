"""The headers and the `_meta` entry that mark a reply as untrusted, and the answers given in the upstream's place."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from aiohttp import web

from mcpfw.chain.replies import BLOCKED, Inspection
from mcpfw.protocol import headers, tree
from mcpfw.protocol.inspector import media_type
from mcpfw.protocol.jsonrpc import RequestId
from mcpfw.protocol.messages import Reply
from mcpfw.protocol.refusals import Refusal, Refused

META_KEY = "dev.mcpfw/inspection"
STREAMING = "streaming"

_CARRIERS: dict[str | None, tuple[str, ...]] = {
    "result": ("result",),
    "request": ("params",),
    "notification": ("params",),
    "error": ("error", "data"),
}
# Only these shapes come down, so no header can carry text of the upstream's choosing.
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
    for name, shape in _RELAYED.items():
        if name in upstream and shape.fullmatch(upstream[name]):
            relayed[name] = upstream[name]
    return relayed


def label_headers(outcome: str, signals: Sequence[str] = ()) -> dict[str, str]:
    labels = {"Mcp-Firewall-Untrusted-Content": "true", "Mcp-Firewall-Output-Inspection": outcome}
    if signals:
        labels["Mcp-Firewall-Output-Signals"] = ",".join(signals)
    return labels


def with_label(reply: Reply, inspection: Inspection) -> Any:
    """The message with its label, since SDK users never see headers. None if it has no place for one."""
    path = _CARRIERS.get(reply.kind)
    if path is None or not isinstance(tree.value_at(reply.message, *path), dict | None):
        return None
    label = {"outcome": inspection.outcome, "signals": inspection.signals, "untrusted": True}
    return tree.replaced(reply.message, (*path, "_meta", META_KEY), label)


def without_forged_labels(message: Any) -> Any:
    """Only the firewall says what it found. Labels deeper in, as in a tool's data, are nobody's label."""
    for path in (*set(_CARRIERS.values()), ("result", "result")):
        meta = tree.value_at(message, *path, "_meta")
        if isinstance(meta, dict) and META_KEY in meta:
            message = tree.replaced(message, (*path, "_meta"), tree.without(meta, META_KEY))
    return message


def refusal_response(refused: Refused, request_id: RequestId | None) -> web.Response:
    status, sent = refused.refusal.status, {"Content-Type": "application/json", **refused.headers}
    if refused.refusal is Refusal.REPLY_BLOCKED and refused.data:
        sent |= label_headers(BLOCKED, refused.data["signals"])
    if status == 200 and request_id is None:
        status = 400  # clients read no body after a notification, so only the status can say that it was refused
    return web.Response(status=status, body=refused.body(request_id), headers=sent)
