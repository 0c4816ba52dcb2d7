"""What the work profile would draft for a tool's flow control, and a policy lacks."""

from collections.abc import Iterator
from typing import Any

from mcpfw.policy.drafting.draft import tool_pattern
from mcpfw.policy.drafting.flow_text import flow_items
from mcpfw.policy.drafting.roles import Role, role_of
from mcpfw.policy.flow import Guard
from mcpfw.policy.model import Decision, Policy


def flow_gaps(policy: Policy, tool: dict[str, Any], server: str | None) -> Iterator[str]:
    """Each as advice. `policy` is the server's view. One that has no flow control has no gaps."""
    name = tool["name"]
    is_denied_by_name = policy.tools.deny.match_name(name) is not None
    if policy.flow is None or is_denied_by_name:
        return
    role = role_of(tool, server)
    present = {
        "untrusted": policy.flow.untrusted.match_name(name),
        "private": policy.flow.private.match_name(name),
        "guard": any(_is_enough(guard, role) for guard in policy.flow.guards_of("tools/call", name)),
    }
    for key, item in flow_items(tool_pattern(name, server), role).items():
        if not present[key]:
            yield f"add to flow.{key}: {item}"
    rules = [rule for rule in policy.rules.selecting("tools/call", name) if rule.decision is not Decision.ALLOW]
    conditions = " ".join(rule.when or "" for rule in rules)
    if all(rule.when for rule in rules):
        for places, function in (role.urls, "isPublicUrl"), (role.paths, "isAutorunPath"):
            if places and not (function in conditions and all(str(place[0]) in conditions for place in places)):
                yield f"add a rule that checks its arguments with {function}; docs/conditions.md has one"


def _is_enough(guard: Guard, role: Role) -> bool:
    if guard.reads and not role.urls:
        return False
    return all(map(guard.checks, role.to))
