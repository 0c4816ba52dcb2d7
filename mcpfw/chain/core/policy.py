"""The default-deny policy: methods, tools, rules, resources, prompts and the limits on arguments."""

from abc import ABC, abstractmethod
from functools import lru_cache
from typing import Any, Literal

from mcpfw.chain.core.base import CoreFilter, CoreSetup
from mcpfw.chain.core.constraints import check_constraints
from mcpfw.chain.verdicts import HeldByPolicy, Pass, Refuse, Verdict
from mcpfw.policy.decisions import Decision, Marks, Outcome
from mcpfw.policy.rules import Rules
from mcpfw.protocol.messages import Call, arguments_for_rules
from mcpfw.protocol.refusals import Refusal
from mcpfw.protocol.tree import value_at
from mcpfw.util.offloading import offload

_PASS = Pass()
_ALLOWED = Outcome(Decision.ALLOW, "")
_REFERENCES = ("ref/prompt", "ref/resource")


class _RuleFilter(CoreFilter, ABC):
    """Its hook waits for the store only if one of its rules reads the caller's marks."""

    def __init__(self, setup: CoreSetup, rules: Rules) -> None:
        super().__init__(setup)
        self._rules = rules
        self.on_request = self._judge_with_marks if rules.read_marks else self._judge

    async def _judge_with_marks(self, call: Call) -> Verdict:
        flow, rules = self.setup.flow, self._rules.selecting(call.method, call.tool)
        marks = await flow.marks(call) if flow and any(rule.reads_marks for rule in rules) else None
        return await offload(len(call.document.raw), self._judge, call, marks)

    @abstractmethod
    def _judge(self, call: Call, marks: Marks | None = None) -> Verdict: ...


class PolicyCheck(_RuleFilter):
    def __init__(self, setup: CoreSetup) -> None:
        super().__init__(setup, setup.policy.rules)

    def _judge(self, call: Call, marks: Marks | None = None) -> Verdict:
        if call.kind not in ("request", "notification"):
            return _PASS
        is_tool = call.method == "tools/call"
        found = self._check_method(call) or (self._check_tool if is_tool else self._check_other)(call, marks)
        if isinstance(found, Refuse):
            return found
        if found.decision is Decision.DENY:
            return _verdict("tool" if is_tool else "request", found)
        policy = self.setup.policy
        texts = policy.text_arguments.of_tool(call.tool) if call.tool in self.setup.catalog.tools else None
        constrained = check_constraints(call, policy.constraints, texts)
        if isinstance(constrained, Refuse):
            return constrained
        if constrained:
            found = constrained if found.decision is Decision.ALLOW else found.joined_with(constrained)
        return _verdict("call", found)

    def _check_method(self, call: Call) -> Refuse | None:
        decision = self.setup.policy.method_decision(call.method, modern=call.is_modern)
        if decision is None:
            refusal = Refusal.UNKNOWN_METHOD if call.is_modern else Refusal.UNKNOWN_LEGACY_METHOD
            return Refuse("neither this revision nor the policy knows it", reason="unknown method", refusal=refusal)
        if decision is Decision.DENY:
            return Refuse(f"{call.method} is not in the policy's allowed_methods", reason="allowed_methods")
        return None

    def _check_tool(self, call: Call, marks: Marks | None) -> Refuse | Outcome:
        if call.tool is None:
            return Refuse("name must be a string", reason="no tool name", refusal=Refusal.INVALID_ARGUMENTS)
        return self.setup.policy.tool_outcome(call.tool, call.arguments, call.caller, marks)

    def _check_other(self, call: Call, marks: Marks | None) -> Refuse | Outcome:
        policy = self.setup.policy
        for lists, what, names in (policy.resources, "resource", _resources), (policy.prompts, "prompt", _prompts):
            for name in names(call) if lists.restricts else ():
                if reason := lists.denial(name):
                    return _denial(what, reason)
        if not policy.rules:
            return _ALLOWED
        return policy.rules.outcome(call.method, None, arguments_for_rules(call), call.caller, marks) or _ALLOWED


class RuleTrial(_RuleFilter):
    """One rule that has `mode: report`. Its stage turns its verdict into a note."""

    def _judge(self, call: Call, marks: Marks | None = None) -> Verdict:
        if call.kind not in ("request", "notification"):
            return _PASS
        outcome = self._rules.outcome(call.method, call.tool, arguments_for_rules(call), call.caller, marks)
        return _verdict("call", outcome) if outcome else _PASS


@lru_cache(maxsize=1024)  # all of its arguments come from the policy, and a verdict is immutable
def _verdict(what: str, outcome: Outcome) -> Verdict:
    if outcome.decision is Decision.ALLOW:
        return Pass(outcome.reason)
    if outcome.decision is Decision.DENY:
        return _denial(what, outcome.reason, outcome.message)
    remember: Literal["tool", "never"] = "tool" if outcome.may_be_remembered else "never"
    return HeldByPolicy(outcome.reason, remember=remember, other_reasons=outcome.other_reasons)


def _denial(what: str, reason: str, message: str = "") -> Refuse:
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
