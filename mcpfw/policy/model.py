"""A policy, ready to be asked."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, NamedTuple

from mcpfw.policy.access import NameLists, UriLists
from mcpfw.policy.approvers import ApproverRules
from mcpfw.policy.conditions import Identity
from mcpfw.policy.decisions import STRICTNESS, Marks, Outcome
from mcpfw.policy.decisions import Decision as Decision
from mcpfw.policy.exemptions import Exemption
from mcpfw.policy.flow import FlowPolicy
from mcpfw.policy.patterns import Globs, PathGlobs, fold_key
from mcpfw.policy.rules import Rules
from mcpfw.policy.selector import Selector
from mcpfw.policy.servers import ServerPart, globs_for_server, unknown_servers
from mcpfw.policy.text_places import TextArguments
from mcpfw.protocol.revisions import ALL_METHODS, LEGACY_METHODS, MODERN_METHODS
from mcpfw.protocol.tree import Path
from mcpfw.util.errors import ConfigError
from mcpfw.util.patternset import PatternSet
from mcpfw.util.text import MAX_NAME_LENGTH

# Without these a 2025 client cannot connect, and no client can stop a call.
_ESSENTIAL = frozenset({"initialize", "notifications/initialized", "notifications/cancelled"})


@dataclass(frozen=True)
class ArgumentConstraints:
    max_string_length: int
    denied_keys: Globs  # over folded keys
    denied_paths: PathGlobs
    max_numeric: Mapping[str, float]  # by folded key

    plain_keys: set[str] = field(default_factory=set, compare=False)  # seen before, and subject to nothing

    def denies_key(self, key: str) -> bool:
        return self.denied_keys.match(fold_key(key)) is not None

    def numeric_limit(self, key: str) -> float | None:
        return self.max_numeric.get(fold_key(key))

    def note_plain_key(self, key: str) -> None:
        if len(self.plain_keys) >= _MAX_PLAIN_KEYS:
            self.plain_keys.clear()
        if len(key) <= MAX_NAME_LENGTH:
            self.plain_keys.add(key)


@dataclass(frozen=True)
class FilterChoice:
    """An entry of the `filters` list."""

    name: str
    place: str = ""  # its file and line, for errors
    mode: str = "enforce"
    timeout_ms: int | None = None
    options: Mapping[str, Any] = field(default_factory=dict)


_MAX_PLAIN_KEYS = 4096


@dataclass(frozen=True, eq=False)
class SizeLimits:
    """None keeps the setting's value."""

    selector: Selector
    max_bytes: int | None
    max_nodes: int | None
    max_depth: int | None


class RateLimit(NamedTuple):
    tools: Globs
    per_minute: int


class RememberLimits(NamedTuple):
    """What the policy allows of remembered approvals."""

    max_minutes: int
    never: Globs  # over tool names


class ToolLists:
    def __init__(self, allow: Globs, require_approval: Globs, deny: Globs, default: Decision) -> None:
        self.allow, self.require_approval, self.deny, self.default = allow, require_approval, deny, default
        self.unlisted = Outcome(default, f"default_decision: {default}")
        self._remembered = lru_cache(maxsize=8192)(self._rule)

    def for_server(self, name: str) -> "ToolLists":
        allow, held, deny = (globs_for_server(globs, name) for globs in (self.allow, self.require_approval, self.deny))
        return ToolLists(allow, held, deny, self.default)

    def ruling(self, name: str) -> Outcome:
        return self._remembered(name) if len(name) <= MAX_NAME_LENGTH else self._rule(name)

    def _rule(self, name: str) -> Outcome:
        if pattern := self.deny.match_name(name):
            return Outcome(Decision.DENY, f"tools.deny: {pattern}")
        if pattern := self.require_approval.match_name(name):
            return Outcome(Decision.APPROVAL_REQUIRED, f"tools.require_approval: {pattern}")
        if pattern := self.allow.match(name):
            return Outcome(Decision.ALLOW, f"tools.allow: {pattern}")
        return self.unlisted


@dataclass(frozen=True)
class Policy:
    digest: str
    revisions: tuple[str, ...]
    allowed_methods: Globs | None  # None: all of the protocol's own
    tools: ToolLists
    constraints: ArgumentConstraints
    text_arguments: TextArguments
    untrusted_fields: Globs  # over folded keys
    injection_patterns: PatternSet | None
    filters: tuple[FilterChoice, ...]
    refuses_with_results: bool
    redacts_secrets: bool
    fences_injection: bool
    limits: tuple[SizeLimits, ...]
    exemptions: tuple[Exemption, ...]
    rules: Rules
    resources: UriLists
    prompts: NameLists
    rate_limits: tuple[RateLimit, ...]
    denied_server_requests: frozenset[str]  # of `sampling`, `roots` and `elicitation`
    flow: FlowPolicy | None
    remember: RememberLimits
    approvers: ApproverRules
    server_parts: tuple[ServerPart, ...]

    def for_server(self, name: str) -> "Policy":
        """The policy as it applies to one server of a servers file. Ask the policy as it was loaded, not a view."""
        self.check_server_parts()
        return replace(
            self,
            tools=self.tools.for_server(name),
            text_arguments=self.text_arguments.for_server(name),
            rules=self.rules.for_server(name),
            limits=tuple(replace(limits, selector=limits.selector.for_server(name)) for limits in self.limits),
            exemptions=tuple(exemption.for_server(name) for exemption in self.exemptions),
            rate_limits=tuple(limit._replace(tools=globs_for_server(limit.tools, name)) for limit in self.rate_limits),
            flow=self.flow and self.flow.for_server(name),
            remember=self.remember._replace(never=globs_for_server(self.remember.never, name)),
            approvers=self.approvers.for_server(name),
        )

    def check_server_parts(self) -> None:
        """Only for a servers file. With one server, a `/` is part of a tool's name."""
        for part in self.server_parts:
            if part.problem:
                raise ConfigError(f"{part.place}: {part.problem}")

    def unknown_servers(self, names: Collection[str]) -> list[str]:
        """A warning, with its file and line, for each server that the policy names and that is not among `names`."""
        return unknown_servers(self.server_parts, names)

    def reports(self, filter_name: str) -> bool:
        """Whether that filter only records what it would block."""
        return any(choice.name == filter_name and choice.mode == "report" for choice in self.filters)

    def exempts(
        self, side: str, method: str, tool: str | None, signal: str, path: Path | None = None, value: str | None = None
    ) -> bool:
        """Whether a finding is to be ignored. `side` is `request` or `reply`."""
        return any(exemption.covers(side, method, tool, signal, path, value) for exemption in self.exemptions)

    def size_limits(self, method: str, tool: str | None) -> SizeLimits | None:
        return next((limits for limits in self.limits if limits.selector.covers(method, tool)), None)

    def is_untrusted_field(self, key: str) -> bool:
        return self.untrusted_fields.match(fold_key(key)) is not None

    def method_decision(self, method: str, *, modern: bool) -> Decision | None:
        """None if neither the protocol's era nor the policy knows the method."""
        listed = self.allowed_methods is not None and self.allowed_methods.match(method) is not None
        if method in (MODERN_METHODS if modern else LEGACY_METHODS):
            return Decision.ALLOW if listed or self.allowed_methods is None or method in _ESSENTIAL else Decision.DENY
        return Decision.ALLOW if listed and method not in ALL_METHODS and not method.startswith("(") else None

    def tool_decision(self, name: str) -> Decision:
        """What the tool's name alone leads to, by the tool lists and before any rule."""
        return self.tools.ruling(name).decision

    def tool_outcome(self, name: str, arguments: Any, caller: Identity, marks: Marks | None = None) -> Outcome:
        """The strictest decision of the lists and the rules, or the default if none of them gives one."""
        listed = self.tools.ruling(name)
        unlisted = listed is self.tools.unlisted
        if self.rules and (unlisted or listed.decision is not Decision.DENY):
            ruled = self.rules.outcome("tools/call", name, arguments, caller, marks, listed.decision)
            if ruled and (unlisted or STRICTNESS[ruled.decision] >= STRICTNESS[listed.decision]):
                return ruled if unlisted else ruled.joined_with(listed)
            if unlisted and any(rule.reads_marks for rule in self.rules.selecting("tools/call", name)):
                return listed._replace(may_be_remembered=False)  # a mark may be why no rule allowed the call
        return listed

    def lists_tool(self, name: str, caller: Identity) -> bool:
        """False if this caller would be denied the tool whatever the arguments."""
        listed = self.tools.ruling(name)
        passes = listed.decision is not Decision.DENY
        if self.rules and (passes or listed is self.tools.unlisted):
            return self.rules.may_pass(name, caller, unaided=passes)
        return passes

    def calls_per_minute(self, tool: str) -> int | None:
        """The limit for each caller of this tool, if it has one."""
        return next((limit.per_minute for limit in self.rate_limits if limit.tools.match_name(tool)), None)
