"""The `_meta` entries in which the firewall says what it found in a message, or why it refused a call."""

from typing import Any

from mcpfw.chain.replies import Inspection
from mcpfw.protocol import tree

META_KEY = "dev.mcpfw/inspection"
REFUSAL_KEY = "dev.mcpfw/refusal"
OWN_KEYS = frozenset({META_KEY, REFUSAL_KEY})

_CARRIERS: dict[str | None, tuple[str, ...]] = {
    "result": ("result",),
    "request": ("params",),
    "notification": ("params",),
    "error": ("error", "data"),
}


def with_label(message: Any, kind: str | None, inspection: Inspection) -> Any:
    """The message with its label, if it has a place for one, since SDK users never see headers."""
    path = _CARRIERS.get(kind)
    if path is None or not isinstance(tree.value_at(message, *path), dict | None):
        return message
    label = {"outcome": inspection.outcome, "signals": inspection.signals, "untrusted": True}
    return tree.replaced(message, (*path, "_meta", META_KEY), label)


def without_forged_labels(message: Any) -> Any:
    """Remove any label that the server wrote. One that stands deeper, as in a tool's data, is just data."""
    for path in (*set(_CARRIERS.values()), ("result", "result")):
        meta = tree.value_at(message, *path, "_meta")
        if isinstance(meta, dict) and not OWN_KEYS.isdisjoint(meta):
            message = tree.replaced(message, (*path, "_meta"), tree.without(meta, *OWN_KEYS))
    return message
