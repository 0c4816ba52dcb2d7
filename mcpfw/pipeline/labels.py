"""The `_meta` entries in which the firewall says what it found in a message, or why it refused a call."""

from typing import Any

from mcpfw.chain.replies import Inspection
from mcpfw.protocol import tree
from mcpfw.protocol.messages import Reply

META_KEY = "dev.mcpfw/inspection"
REFUSAL_KEY = "dev.mcpfw/refusal"
OWN_KEYS = frozenset({META_KEY, REFUSAL_KEY})

_CARRIERS: dict[str | None, tuple[str, ...]] = {
    "result": ("result",),
    "request": ("params",),
    "notification": ("params",),
    "error": ("error", "data"),
}


def with_label(reply: Reply, inspection: Inspection) -> Any:
    """The message with its label, since SDK users never see headers. None if it has no place for one."""
    path = _CARRIERS.get(reply.kind)
    if path is None or not isinstance(tree.value_at(reply.message, *path), dict | None):
        return None
    label = {"outcome": inspection.outcome, "signals": inspection.signals, "untrusted": True}
    return tree.replaced(reply.message, (*path, "_meta", META_KEY), label)


def without_forged_labels(message: Any) -> Any:
    """Remove any label that the server wrote. One that stands deeper, as in a tool's data, is just data."""
    for path in (*set(_CARRIERS.values()), ("result", "result")):
        meta = tree.value_at(message, *path, "_meta")
        if isinstance(meta, dict) and not OWN_KEYS.isdisjoint(meta):
            message = tree.replaced(message, (*path, "_meta"), tree.without(meta, *OWN_KEYS))
    return message
