"""What happens to a call of a tool, as far as its name alone can tell."""

from typing import NamedTuple

from mcpfw.policy.decisions import STRICTNESS, Decision
from mcpfw.policy.model import Policy
from mcpfw.upstream.server import Server

_CONDITIONAL = "conditional"
_REPORTED = "reported"


class ToolRuling(NamedTuple):
    decision: (
        str  # a `Decision`, `conditional` if it depends on the call, or `reported` if only report mode lets it run
    )
    reason: str


def ruling_for(server: Server, name: str) -> ToolRuling:
    policy, problem = server.ruleset.policy, _catalog_problem(server, name)
    if problem and not policy.reports("catalog"):
        return ToolRuling(Decision.DENY, problem)
    decisions, reason = _by_policy(policy, name)
    idle = []
    if policy.reports("policy") and decisions != {Decision.ALLOW}:
        decisions, idle = {Decision.ALLOW}, ["policy"]
    if policy.reports("approval") and Decision.APPROVAL_REQUIRED in decisions:
        decisions, idle = decisions - {Decision.APPROVAL_REQUIRED} | {Decision.ALLOW}, ["approval"]
    if problem:
        reason, idle = f"{reason}; {problem}", [*idle, "catalog"]
    reason += "".join(f"; the {each} filter only reports" for each in idle)
    if len(decisions) > 1:
        return ToolRuling(_CONDITIONAL, reason)
    return ToolRuling(_REPORTED if idle and Decision.ALLOW in decisions else decisions.pop(), reason)


def _catalog_problem(server: Server, name: str) -> str | None:
    if (pinned := server.ruleset.catalog.tools.get(name)) is None:
        return "not in the pinned catalog"
    return "its schema differs from the pin" if name in server.drift.quarantined else pinned.problem


def _by_policy(policy: Policy, name: str) -> tuple[set[Decision], str]:
    """The possible decisions. The reason has the rules that could overrule the lists, and what holds if none does."""
    if policy.method_decision("tools/call", modern=True) is Decision.DENY:
        return {Decision.DENY}, "allowed_methods"
    listed = policy.tools.ruling(name)
    decision, reason, conditional = listed.decision, listed.reason, []
    for rule in policy.rules.selecting("tools/call", name):
        if listed is not policy.tools.unlisted and STRICTNESS[rule.decision] <= STRICTNESS[listed.decision]:
            break
        if rule.condition is None:
            decision, reason = rule.decision, f"rules: {rule.id}"
            break
        conditional.append(rule)
    decisions = {decision, *(rule.decision for rule in conditional)}
    rules = ", ".join(f"{rule.id} ({rule.decision})" for rule in conditional)
    return decisions, reason if len(decisions) == 1 else f"rules: {rules}; otherwise {reason}"
