"""The policy's `flow` section. docs/flow.md explains it."""

from dataclasses import dataclass, replace
from typing import Any, Self

from mcpfw.config.files import YamlFile
from mcpfw.policy.decisions import DECISIONS, Decision
from mcpfw.policy.known import Matcher, known_matcher
from mcpfw.policy.patterns import Globs, fold_key
from mcpfw.policy.selector import Selector
from mcpfw.policy.servers import globs_for_server
from mcpfw.protocol.destinations import Destination
from mcpfw.protocol.tree import steps_of
from mcpfw.protocol.wirejson import digest
from mcpfw.util.text import visible

Keys = tuple[str, ...]  # from an outer object to an inner one; a list takes no step

_FORGET_AFTER_MINUTES = 480
_MAX_FOLLOWED_LINKS = 32


@dataclass(frozen=True)
class Guard:
    selector: Selector
    to: frozenset[Keys]  # folded, since a server may read keys in any case
    known: tuple[Matcher, ...]
    reads: bool

    def checks(self, argument: str) -> bool:
        """Whether an unknown destination in this argument stops a call."""
        keys = tuple(map(fold_key, keys_of(argument)))
        return not self.to or any(keys[: len(named)] == named for named in self.to)

    def knows(self, destination: Destination) -> bool:
        return any(matches(destination) for matches in self.known)


@dataclass(frozen=True)
class Voucher:
    tools: Globs
    fields: tuple[Keys, ...]


@dataclass(frozen=True)
class FlowPolicy:
    vouch_digest: str
    untrusted: Globs
    private: Globs
    vouchers: tuple[Voucher, ...]
    guards: tuple[Guard, ...]
    decision: Decision
    forget_after_seconds: float
    assume_untrusted: bool
    max_followed_links: int

    def for_server(self, name: str) -> Self:
        return replace(
            self,
            untrusted=globs_for_server(self.untrusted, name),
            private=globs_for_server(self.private, name),
            vouchers=tuple(replace(entry, tools=globs_for_server(entry.tools, name)) for entry in self.vouchers),
            guards=tuple(replace(guard, selector=guard.selector.for_server(name)) for guard in self.guards),
        )

    def guards_of(self, method: str, tool: str | None) -> list[Guard]:
        return [guard for guard in self.guards if guard.selector.covers_in_any_spelling(method, tool)]

    def vouched_fields(self, tool: str) -> list[Keys]:
        return [field for entry in self.vouchers if entry.tools.match(tool) for field in entry.fields]


def flow_policy(section: dict[str, Any], file: YamlFile) -> FlowPolicy:
    return FlowPolicy(
        vouch_digest=digest(section.get("vouch")),
        untrusted=Globs(section.get("untrusted", ())),
        private=Globs(section.get("private", ())),
        vouchers=tuple(
            Voucher(Globs(entry["tools"]), tuple(map(keys_of, entry["fields"]))) for entry in section.get("vouch", ())
        ),
        guards=tuple(_guard(entry, index, file) for index, entry in enumerate(section.get("guard", ()))),
        decision=DECISIONS[section.get("decision", "require_approval")],
        forget_after_seconds=section.get("forget_after_minutes", _FORGET_AFTER_MINUTES) * 60,
        assume_untrusted=section.get("assume_untrusted", False),
        max_followed_links=section.get("max_followed_links", _MAX_FOLLOWED_LINKS),
    )


def keys_of(written: str) -> Keys:
    """`attendees.email` and `attendees.*.email` have the same two."""
    return tuple(step for step in steps_of(written) if step != "*")


def _guard(entry: dict[str, Any], index: int, file: YamlFile) -> Guard:
    place = ("flow", "guard", index)
    if not entry.keys() & {"tools", "methods"}:
        raise file.error(place, "name its tools or methods")
    if entry.get("known") and not entry.get("to"):
        raise file.error((*place, "known"), "has no effect without `to`, which names the arguments to look in")
    known = []
    for at, pattern in enumerate(entry.get("known") or ()):
        try:
            known.append(known_matcher(pattern))
        except ValueError as error:
            raise file.error((*place, "known", at), visible(str(error))) from None
    to = frozenset(tuple(map(fold_key, keys_of(written))) for written in entry.get("to") or ())
    return Guard(Selector({"methods": ["tools/call"], **entry}), to, tuple(known), entry.get("reads", False))
