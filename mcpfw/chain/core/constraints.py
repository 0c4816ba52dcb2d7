"""The policy's limits on arguments, at any depth."""

import re
from typing import Any

from mcpfw.chain.verdicts import RefuseAt, RequireApproval
from mcpfw.policy.amounts import Limit
from mcpfw.policy.model import ArgumentConstraints
from mcpfw.policy.text_places import TextPlace
from mcpfw.policy.unicode import IGNORED_IN_NAMES
from mcpfw.protocol.messages import Call
from mcpfw.protocol.tree import Path, value_at, walk

# Not a bare word: a key named `etc` is no folder.
_PATH_LIKE = re.compile(rf"\A{IGNORED_IN_NAMES}*+\.|\A[A-Za-z]:|[/\\%]")


def check_constraints(
    call: Call, limits: ArgumentConstraints, texts: TextPlace | None
) -> RefuseAt | RequireApproval | None:
    needs_approval = None
    # Each value goes with the lowest limit of the keys above it: `amount: {value: 5000}` is an amount.
    pending: list[tuple[Any, Limit | None, TextPlace | None]] = [
        (value, None, texts) for value in constrained_values(call)
    ]
    while pending:
        value, limit, text = pending.pop()
        if isinstance(value, dict):
            for key, item in value.items():
                ceiling = None
                if key not in limits.plain_keys:
                    denied, ceiling = limits.denies_key(key), limits.numeric_limit(key)
                    if denied and item is not None:
                        return _denied(call, key, "denied_keys", "this key names a secret; leave it out")
                    if _PATH_LIKE.search(key) or len(key) > limits.max_string_length:  # some tools take a map of paths
                        pending.append((key, None, None))
                    elif not denied and ceiling is None:
                        limits.note_plain_key(key)
                if ceiling is None:
                    inner = limit and limit.for_member(key)
                else:
                    inner = Limit(min(ceiling, limit.ceiling) if limit else ceiling)
                pending.append((item, inner, text and text.member(key)))
        elif isinstance(value, list):
            each = text and text.item()
            pending += [(item, limit, each) for item in value]
        elif isinstance(value, str):
            if len(value) > limits.max_string_length:
                why = f"it is longer than {limits.max_string_length} characters; send it in smaller parts"
                return _denied(call, value, "max_string_length", why)
            if not (text and text.is_text) and (pattern := limits.denied_paths.match(value)):
                return _denied(call, value, f"denied_path_patterns: {pattern}", "it names a protected path")
        if limit and not limit.allows(value):
            needs_approval = RequireApproval(f"argument_constraints.max_numeric: above {limit.ceiling}")
    return needs_approval


def constrained_values(call: Call) -> list[Any]:
    if call.method == "tools/call":
        return [call.arguments]
    subscribed = value_at(call.params, "notifications", "resourceSubscriptions")
    return [call.arguments, call.params.get("uri"), subscribed, call.params.get("argument"), call.params.get("context")]


def place_of(call: Call, found: str) -> Path:
    """Where this key or string stands in `params`. It goes by identity, since an equal string may be text."""
    return next((path for path, value in walk(call.params) if path and (value is found or path[-1] is found)), ())


def _denied(call: Call, found: str, rule: str, why: str) -> RefuseAt:
    reason = f"argument_constraints.{rule}"
    return RefuseAt(f"{why} ({reason})", reason=reason, place=place_of(call, found))
