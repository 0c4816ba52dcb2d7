"""A policy, ready to be asked."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import lru_cache
from typing import Any, NamedTuple

from mcpfw.policy.patterns import Globs, PathGlobs, fold_key
from mcpfw.policy.remedies import Exemption, SizeLimits
from mcpfw.protocol.revisions import ALL_METHODS, LEGACY_METHODS, MODERN_METHODS
from mcpfw.protocol.tree import Path
from mcpfw.scanning.patternset import PatternSet
from mcpfw.text import MAX_NAME_LENGTH

# Without these a 2025 client cannot connect, and no client can stop a call.
_ESSENTIAL = frozenset({"initialize", "notifications/initialized", "notifications/cancelled"})


class Decision(StrEnum):
    ALLOW = "allow"
    APPROVAL_REQUIRED = "approval_required"
    DENY = "deny"


class ToolRuling(NamedTuple):
    decision: Decision
    reason: str  # the part of the policy that decided


@dataclass(frozen=True)
class ArgumentConstraints:
    max_string_length: int
    denied_keys: Globs  # over folded keys
    denied_paths: PathGlobs
    max_numeric: Mapping[str, float]  # by folded key

    def denies_key(self, key: str) -> bool:
        return self.denied_keys.match(fold_key(key)) is not None

    def numeric_limit(self, key: str) -> float | None:
        return self.max_numeric.get(fold_key(key))


@dataclass(frozen=True)
class FilterChoice:
    """An entry of the `filters` list."""

    name: str
    place: str = ""  # its file and line, for errors
    mode: str = "enforce"
    timeout_ms: int | None = None
    options: Mapping[str, Any] = field(default_factory=dict)


class ToolLists:
    def __init__(self, allow: Globs, require_approval: Globs, deny: Globs, default: Decision) -> None:
        self.allow, self.require_approval, self.deny, self.default = allow, require_approval, deny, default
        self._remembered = lru_cache(maxsize=8192)(self._rule)

    def ruling(self, name: str) -> ToolRuling:
        return self._remembered(name) if len(name) <= MAX_NAME_LENGTH else self._rule(name)

    def _rule(self, name: str) -> ToolRuling:
        if pattern := self.deny.match_name(name):
            return ToolRuling(Decision.DENY, f"tools.deny: {pattern}")
        if pattern := self.require_approval.match_name(name):
            return ToolRuling(Decision.APPROVAL_REQUIRED, f"tools.require_approval: {pattern}")
        if pattern := self.allow.match(name):
            return ToolRuling(Decision.ALLOW, f"tools.allow: {pattern}")
        return ToolRuling(self.default, f"default_decision: {self.default}")


@dataclass(frozen=True)
class Policy:
    digest: str
    revisions: tuple[str, ...]
    allowed_methods: Globs | None  # None: all of the protocol's own
    tools: ToolLists
    constraints: ArgumentConstraints
    untrusted_fields: Globs  # over folded keys
    injection_patterns: PatternSet | None
    filters: tuple[FilterChoice, ...]
    redacts_secrets: bool
    fences_injection: bool
    limits: tuple[SizeLimits, ...]
    exemptions: tuple[Exemption, ...]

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
        """What the tool's name alone leads to. Its arguments can only tighten that."""
        return self.tools.ruling(name).decision
