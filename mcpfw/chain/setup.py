"""What a plugin is given at start-up. docs/plugins.md lists every public member of these classes."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from types import MappingProxyType
from typing import Any, Literal

from mcpfw.catalog.model import Catalog
from mcpfw.chain.filter_state import FilterState
from mcpfw.chain.redaction import found_texts
from mcpfw.flow.control import FlowControl
from mcpfw.policy.decisions import Decision
from mcpfw.policy.model import Policy
from mcpfw.protocol.messages import Call, Reply
from mcpfw.protocol.tree import Path, value_at
from mcpfw.scanning.extents import Beyond
from mcpfw.scanning.injection import InjectionScanner
from mcpfw.scanning.secrets import Finding, SecretScanner

_UNKNOWN = Beyond(unknown=True)


@dataclass(frozen=True)
class ReadOnlyPolicy:
    _policy: Policy

    @property
    def redacts_secrets(self) -> bool:
        return self._policy.redacts_secrets

    @property
    def fences_injection(self) -> bool:
        return self._policy.fences_injection

    def tool_decision(self, name: str) -> Decision:
        return self._policy.tool_decision(name)

    def exempts(
        self,
        side: Literal["request", "reply"],
        call: Call,
        signal: str,
        path: Path | None = None,
        value: str | None = None,
    ) -> bool:
        return self._policy.exempts(side, call.method, call.tool, signal, path, value)

    def is_untrusted_field(self, key: str) -> bool:
        return self._policy.is_untrusted_field(key)

    def matches_injection_pattern(self, text: bytes) -> bool:
        patterns = self._policy.injection_patterns
        return patterns is not None and patterns.found_in(text)


@dataclass(frozen=True)
class ReadOnlyTool:
    name: str
    _definition: dict[str, Any]

    @property
    def definition(self) -> dict[str, Any]:
        """A fresh copy each time. It is not frozen, since schema libraries change what they are given."""
        return copy.deepcopy(self._definition)


@dataclass(frozen=True)
class ReadOnlyCatalog:
    _catalog: Catalog

    @property
    def pin(self) -> str:
        return self._catalog.pin

    @property
    def instructions(self) -> str | None:
        return self._catalog.instructions

    @cached_property
    def tools(self) -> Mapping[str, ReadOnlyTool]:
        return MappingProxyType({name: ReadOnlyTool(name, tool) for name, tool in self._catalog.definitions.items()})

    def is_pinned(self, definition: Any) -> bool:
        name = value_at(definition, "name")
        pinned = self._catalog.tools.get(name) if isinstance(name, str) else None
        return pinned is not None and pinned.is_same(definition)

    def mirrored_headers(self, call: Call) -> dict[str, str]:
        return self._catalog.mirrored_headers(call.tool, call.arguments)


@dataclass(frozen=True)
class SecretSearch:
    _scanner: SecretScanner
    _policy: Policy

    def scan(self, call: Call, reply: Reply | None = None) -> list[Finding]:
        """The credentials in the call, or in `reply` if one is given, less those that the policy exempts."""
        side, document = ("request", call.document) if reply is None else ("reply", reply.document)
        findings = self._scanner.scan(document)
        if not findings:
            return findings
        document.forget_text()  # to make room for the copies that redaction needs
        if reply is not None and reply.kind in ("notification", "request"):
            # More messages follow, and the secret of a key's id may be in the next one.
            findings = [found._replace(beyond=_UNKNOWN) if found.beyond.partner else found for found in findings]
        if not self._policy.exemptions:
            return findings
        return [
            found
            for found, text in zip(findings, found_texts(document.value, findings), strict=True)
            if not self._policy.exempts(side, call.method, call.tool, found.signal, found.path, text)
        ]

    def scan_text(self, text: bytes) -> list[Finding]:
        return self._scanner.scan_text(text)


@dataclass(frozen=True, kw_only=True)
class Setup:
    """A filter's own options and state, and the parts of the firewall that it may consult."""

    options: Mapping[str, Any]
    state: FilterState
    policy: ReadOnlyPolicy
    catalog: ReadOnlyCatalog
    secrets: SecretSearch
    injection: InjectionScanner
    flow: FlowControl | None = None


def make_setup(
    policy: Policy,
    catalog: Catalog,
    secrets: SecretScanner,
    options: Mapping[str, Any],
    state: FilterState,
    flow: FlowControl | None,
) -> Setup:
    return Setup(
        options=options,
        state=state,
        policy=ReadOnlyPolicy(policy),
        catalog=ReadOnlyCatalog(catalog),
        secrets=SecretSearch(secrets, policy),
        injection=InjectionScanner(),
        flow=flow,
    )
