"""Asking a client to show a link to its user."""

from typing import Any

from mcpfw.protocol.messages import Call
from mcpfw.protocol.revisions import META_CAPABILITIES
from mcpfw.protocol.tree import value_at

_MAY_ASK_FOR_INPUT = ("tools/call", "prompts/get", "resources/read")


def declares_links(capabilities: Any) -> bool:
    return isinstance(value_at(capabilities, "elicitation", "url"), dict)


def can_ask_to_open(call: Call) -> bool:
    # A 2025 client would read `input_required` as an empty success.
    capabilities = value_at(call.params, "_meta", META_CAPABILITIES)
    return call.is_modern and call.method in _MAY_ASK_FOR_INPUT and declares_links(capabilities)


def ask_to_open(url: str, message: str, key: str) -> dict[str, Any]:
    """The result. `key` is both the input request's key and the `requestState`; it proves nothing."""
    ask = {"method": "elicitation/create", "params": {"mode": "url", "url": url, "message": message}}
    return {"resultType": "input_required", "inputRequests": {key: ask}, "requestState": key}


def has_declined(call: Call, key: str) -> bool:
    return value_at(call.params, "inputResponses", key, "action") in ("decline", "cancel")
