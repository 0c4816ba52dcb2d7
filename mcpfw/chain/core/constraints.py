"""The policy's limits on arguments, at any depth."""

import re
from typing import Any

from mcpfw.chain.verdicts import RefuseAt
from mcpfw.policy.amounts import Limit
from mcpfw.policy.decisions import Decision, Outcome
from mcpfw.policy.model import ArgumentConstraints
from mcpfw.policy.text_places import TextPlace
from mcpfw.policy.unicode import IGNORED_IN_NAMES
from mcpfw.protocol.messages import Call
from mcpfw.protocol.tree import Path, value_at

# Not a bare word: a key named `etc` is no folder.
_PATH_LIKE = re.compile(rf"\A{IGNORED_IN_NAMES}*+\.|\A[A-Za-z]:|[/\\%]")

Trail = tuple[Any, str | int]  # the trail to the container, or None, and the step from there


def check_constraints(call: Call, limits: ArgumentConstraints, texts: TextPlace | None) -> RefuseAt | Outcome | None:
    """A refusal, or the need for approval."""
    needs_approval = None
    # Each value goes with the lowest limit of the keys above it: `amount: {value: 5000}` is an amount.
    pending: list[tuple[Any, Trail, Limit | None, TextPlace | None]] = [
        (value, (None, name), None, texts) for name, value in constrained_values(call).items()
    ]
    while pending:
        value, trail, limit, text = pending.pop()
        if isinstance(value, dict):
            for key, item in value.items():
                ceiling = None
                if key not in limits.plain_keys:
                    denied, ceiling = limits.denies_key(key), limits.numeric_limit(key)
                    if denied and item is not None:
                        return _denied((trail, key), "denied_keys", "this key names a secret; leave it out")
                    if _PATH_LIKE.search(key) or len(key) > limits.max_string_length:  # some tools take a map of paths
                        pending.append((key, (trail, key), None, None))
                    elif not denied and ceiling is None:
                        limits.note_plain_key(key)
                if ceiling is None:
                    inner = limit and limit.for_member(key)
                else:
                    inner = Limit(min(ceiling, limit.ceiling) if limit else ceiling)
                pending.append((item, (trail, key), inner, text and text.member(key)))
        elif isinstance(value, list):
            each = text and text.item()
            pending += [(item, (trail, index), limit, each) for index, item in enumerate(value)]
        elif isinstance(value, str):
            if len(value) > limits.max_string_length:
                why = f"it is longer than {limits.max_string_length} characters; send it in smaller parts"
                return _denied(trail, "max_string_length", why)
            if not (text and text.is_text) and (pattern := limits.denied_paths.match(value)):
                is_tried_from_root = pattern.startswith("/") and not value.startswith("/")
                advice = "; if you mean another file, give its full path" if is_tried_from_root else ""
                return _denied(trail, f"denied_path_patterns: {pattern}", f"it names a protected path{advice}")
        if limit and not limit.allows(value):
            reason = f"argument_constraints.max_numeric: above {limit.ceiling}"
            needs_approval = Outcome(Decision.APPROVAL_REQUIRED, reason).joined_with(needs_approval)
    return needs_approval


def constrained_values(call: Call) -> dict[str, Any]:
    """By the protocol's name for each."""
    if call.method == "tools/call":
        return {"arguments": call.arguments}
    subscribed = value_at(call.params, "notifications", "resourceSubscriptions")
    others = {name: call.params.get(name) for name in ("uri", "argument", "context")}
    return {"arguments": call.arguments, "resourceSubscriptions": subscribed, **others}


def _denied(trail: Trail | None, rule: str, why: str) -> RefuseAt:
    place: Path = ()
    while trail:
        trail, place = trail[0], (trail[1], *place)
    reason = f"argument_constraints.{rule}"
    return RefuseAt(f"{why} ({reason})", reason=reason, place=place)
