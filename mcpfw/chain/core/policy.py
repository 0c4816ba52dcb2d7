"""The default-deny policy: methods, tools, rules, resources, prompts and the limits on arguments."""

from functools import lru_cache
from typing import Any

from mcpfw.chain.core.base import CoreFilter, CoreSetup
from mcpfw.chain.core.constraints import check_constraints
from mcpfw.chain.verdicts import Pass, Refuse, RequireApproval, Verdict
from mcpfw.policy.decisions import Decision
from mcpfw.policy.rules import Rules
from mcpfw.protocol.messages import Call
from mcpfw.protocol.refusals import Refusal
from mcpfw.protocol.tree import value_at

_PASS = Pass()
_REFERENCES = ("ref/prompt", "ref/resource")


class PolicyCheck(CoreFilter):
    def on_request(self, call: Call) -> Verdict:
        if call.kind not in ("request", "notification"):
            return _PASS
        verdict = self._check_method(call) or (
            self._check_tool(call) if call.method == "tools/call" else self._check_other(call)
        )
        if isinstance(verdict, Refuse):
            return verdict
        policy = self.setup.policy
        texts = policy.text_arguments.of_tool(call.tool) if call.tool in self.setup.catalog.tools else None
        constrained = check_constraints(call, policy.constraints, texts)
        return (
            constrained if isinstance(constrained, Refuse) or (constrained and isinstance(verdict, Pass)) else verdict
        )

    def _check_method(self, call: Call) -> Refuse | None:
        decision = self.setup.policy.method_decision(call.method, modern=call.is_modern)
        if decision is None:
            refusal = Refusal.UNKNOWN_METHOD if call.is_modern else Refusal.UNKNOWN_LEGACY_METHOD
            return Refuse("neither this revision nor the policy knows it", reason="unknown method", refusal=refusal)
        if decision is Decision.DENY:
            return Refuse(f"{call.method} is not in the policy's allowed_methods", reason="allowed_methods")
        return None

    def _check_tool(self, call: Call) -> Verdict:
        if call.tool is None:
            return Refuse("name must be a string", reason="no tool name", refusal=Refusal.INVALID_ARGUMENTS)
        return _verdict("tool", *self.setup.policy.tool_outcome(call.tool, call.arguments, call.caller))

    def _check_other(self, call: Call) -> Verdict:
        policy = self.setup.policy
        for lists, what, names in (policy.resources, "resource", _resources), (policy.prompts, "prompt", _prompts):
            for name in names(call) if lists.restricts else ():
                if reason := lists.denial(name):
                    return _verdict(what, Decision.DENY, reason)
        if not policy.rules:
            return _PASS
        outcome = policy.rules.outcome(call.method, None, _rule_arguments(call), call.caller)
        return _verdict("request", *outcome) if outcome else _PASS


class RuleTrial(CoreFilter):
    """One rule that has `mode: report`. Its stage turns its verdict into a note."""

    def __init__(self, setup: CoreSetup, rule: Rules) -> None:
        super().__init__(setup)
        self._rule = rule

    def on_request(self, call: Call) -> Verdict:
        if call.kind not in ("request", "notification"):
            return _PASS
        outcome = self._rule.outcome(call.method, call.tool, _rule_arguments(call), call.caller)
        return _verdict("call", *outcome) if outcome else _PASS


def _rule_arguments(call: Call) -> Any:
    return call.arguments if call.method in ("tools/call", "prompts/get") else call.params


@lru_cache(maxsize=1024)  # all of its arguments come from the policy, and a verdict is immutable
def _verdict(what: str, decision: Decision, reason: str, message: str = "") -> Verdict:
    if decision is not Decision.DENY:
        return Pass(reason) if decision is Decision.ALLOW else RequireApproval(reason)
    if message:
        return Refuse(f"{message} ({reason})", reason=reason)
    what = "call" if reason.startswith("rules") else what
    return Refuse(f"the policy does not allow this {what} ({reason}); an operator can change the policy", reason=reason)


def _resources(call: Call) -> list[Any]:
    if call.method in ("resources/read", "resources/subscribe"):
        return [call.params.get("uri")]
    if call.method == "subscriptions/listen":
        uris = value_at(call.params, "notifications", "resourceSubscriptions")
        return uris if isinstance(uris, list) else [] if uris is None else [None]
    return _completed(call, "ref/resource", "uri")


def _prompts(call: Call) -> list[Any]:
    return [call.params.get("name")] if call.method == "prompts/get" else _completed(call, "ref/prompt", "name")


def _completed(call: Call, kind: str, key: str) -> list[Any]:
    if call.method != "completion/complete":
        return []
    named, declared = value_at(call.params, "ref", key), value_at(call.params, "ref", "type")
    # A lenient server may go by the key, and not by the type.
    return [named] if declared == kind or (named is not None and declared not in _REFERENCES) else []
