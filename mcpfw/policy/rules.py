"""The policy's rules, indexed by what they select."""

import copy
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, Self

from mcpfw.policy.conditions import Condition, Identity, in_nfc, is_ascii, readable, variables_of
from mcpfw.policy.decisions import STRICTNESS, Decision, Marks, Outcome
from mcpfw.policy.selector import Selector
from mcpfw.protocol.paths import DEFAULT_SERVER
from mcpfw.util.text import MAX_NAME_LENGTH

_CANNOT_JUDGE = (
    "a rule could not judge this call; an argument may be missing or of another type, "
    "or a path, URL or address may not be written in full and plainly"
)


class Rule:
    def __init__(self, entry: Mapping[str, Any], decision: Decision, place: str) -> None:
        """Raises `ValueError` if its condition does not compile."""
        self.id: str = entry["id"]
        self.when: str | None = entry.get("when")
        self.message: str = entry.get("message", "")
        self.decision = decision
        self.reports = entry.get("mode") == "report"
        self.place = place  # file:line
        self.selector = Selector({"methods": ["tools/call"], **entry})
        self.condition = None if self.when is None else Condition(self.when)
        self.reads_marks = self.condition is not None and self.condition.reads_marks
        # A rule that reads marks is flow control, which a remembered approval never lifts.
        may_be_remembered = entry.get("remember", True) and not self.reads_marks
        self.outcome = Outcome(decision, f"rules: {self.id}", self.message, may_be_remembered=may_be_remembered)

    def for_server(self, name: str) -> Self:
        view = copy.copy(self)
        view.selector = self.selector.for_server(name)
        return view

    def enforced(self) -> Self:
        twin = copy.copy(self)
        twin.reports = False
        return twin

    def selects(self, method: str, tool: str | None) -> bool:
        """Like the tool lists, a rule that restricts covers a name in any spelling."""
        covers = self.selector.covers if self.decision is Decision.ALLOW else self.selector.covers_in_any_spelling
        return covers(method, tool)


class Rules(tuple[Rule, ...]):
    """A rule in report mode is listed here, but takes no part in a decision."""

    def __init__(self, rules: Iterable[Rule]) -> None:
        self._server = DEFAULT_SERVER
        enforced = [rule for rule in self if not rule.reports]
        self._strictest_first = sorted(enforced, key=lambda rule: -STRICTNESS[rule.decision])
        self._remembered = lru_cache(maxsize=8192)(self._select)
        self.tell_callers_apart = any(rule.condition and rule.condition.may_read_caller for rule in enforced)
        self.read_marks = any(rule.reads_marks for rule in enforced)
        self._written_decomposed = any(rule.condition and rule.condition.in_nfc for rule in enforced)

    def for_server(self, name: str) -> "Rules":
        view = Rules(rule.for_server(name) for rule in self)
        view._server = name
        return view

    def on_trial(self) -> list["Rules"]:
        """Each rule in report mode, alone and as if it were enforced."""
        trials = [Rules([rule.enforced()]) for rule in self if rule.reports]
        for trial in trials:
            trial._server = self._server
        return trials

    def selecting(self, method: str, tool: str | None) -> tuple[Rule, ...]:
        """Strictest first."""
        short = len(method) + len(tool or "") <= 2 * MAX_NAME_LENGTH
        return self._remembered(method, tool) if short else self._select(method, tool)

    def _select(self, method: str, tool: str | None) -> tuple[Rule, ...]:
        return tuple(rule for rule in self._strictest_first if rule.selects(method, tool))

    def outcome(
        self,
        method: str,
        tool: str | None,
        arguments: Any,
        caller: Identity,
        marks: Marks | None = None,
        otherwise: Decision = Decision.ALLOW,
    ) -> Outcome | None:
        """The strictest decision of the rules that match, if any does. `otherwise` applies when none does."""
        rules = self.selecting(method, tool)
        if not rules:
            return None
        variables = variables_of(self._server, method, tool, caller, marks)
        if any(rule.condition and rule.condition.may_read_args for rule in rules):
            variables["args"] = readable(arguments)
        as_sent = _strictest(rules, variables)
        if not self._written_decomposed and is_ascii(variables.get("args")):
            return as_sent
        # A server may take both normal forms for the same text, or not. So the second reading can only tighten.
        restricting = [rule for rule in rules if rule.decision is not Decision.ALLOW]
        composed = _strictest(restricting, in_nfc(variables), composed=True)
        if composed and STRICTNESS[composed.decision] > STRICTNESS[as_sent.decision if as_sent else otherwise]:
            return composed
        if as_sent:
            return as_sent.joined_with(composed)
        return composed if otherwise is Decision.APPROVAL_REQUIRED else None

    def may_pass(self, tool: str, caller: Identity, *, unaided: bool) -> bool:
        """Whether some arguments and marks might get a call through. `unaided`: it passes if no rule matches."""
        rules = self.selecting("tools/call", tool)
        variables = variables_of(self._server, "tools/call", tool, caller) if rules else {}
        for rule in rules:
            holds = rule.condition.holds(variables) if rule.condition else True
            if holds is None and rule.condition and not (rule.condition.may_read_args or rule.reads_marks):
                return False
            if rule.decision is not Decision.DENY:
                unaided = unaided or holds is not False
            elif holds:
                return False
        return unaided


def _strictest(rules: Iterable[Rule], variables: dict[str, Any], *, composed: bool = False) -> Outcome | None:
    strictest: Outcome | None = None
    for rule in rules:  # all of them, since a milder one may yet fail
        condition = rule.condition
        if composed and condition:
            condition = condition.in_nfc or condition
        holds = condition.holds(variables) if condition else True
        if holds is None:
            return Outcome(Decision.DENY, f"rules: {rule.id} (error)", f"{_CANNOT_JUDGE}. {rule.message}".rstrip(". "))
        if holds:
            strictest = strictest.joined_with(rule.outcome) if strictest else rule.outcome
            if rule.decision is Decision.DENY:
                break
    return strictest
