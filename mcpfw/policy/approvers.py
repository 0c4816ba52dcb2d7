"""The `approvers` section: who may decide which calls."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from mcpfw.config.files import YamlFile
from mcpfw.policy.patterns import Globs
from mcpfw.policy.servers import globs_for_server
from mcpfw.protocol.messages import TOKEN_PREFIX
from mcpfw.util.text import visible


class Approver(NamedTuple):
    name: str
    has_own_token: bool  # False: the name was typed, and proves nothing


class Person(NamedTuple):
    """An entry of `approvers.people`. None sets no limit."""

    own_callers: Sequence[str] = ()
    servers: Globs | None = None
    tools: Globs | None = None
    groups: Globs | None = None

    @property
    def is_limited(self) -> bool:
        return (self.servers, self.tools, self.groups) != (None, None, None)

    def covers(self, server: str, tool: str | None, groups: Sequence[str]) -> bool:
        """Whether a call is within every limit. `tool` is None for other methods, and if its exact name is unknown."""
        limits = ((self.servers, [server]), (self.tools, [] if tool is None else [tool]), (self.groups, groups))
        return all(globs is None or any(map(globs.match, names)) for globs, names in limits)


@dataclass(frozen=True)
class ApproverRules:
    """The defaults are those of a policy without the section."""

    self_approval: bool = True
    shared_token: bool = True
    people: Mapping[str, Person] = field(default_factory=dict)  # by name, in lower case

    def for_server(self, name: str) -> "ApproverRules":
        people = {
            key: person._replace(tools=person.tools and globs_for_server(person.tools, name))
            for key, person in self.people.items()
        }
        return replace(self, people=people)

    def person(self, approver: Approver) -> Person:
        return self.people.get(approver.name.casefold(), Person())

    def why_not_approve(self, approver: Approver, caller: str) -> str:
        """Empty if this approver may open something for this caller."""
        if not (self.shared_token or approver.has_own_token):
            return "the policy has rules for approvers, so only an approver's own token can approve"
        if not self.self_approval and self._is_own(approver, caller):
            return "the policy forbids approving for your own caller (approvers.self_approval), so ask another approver"
        return ""

    def _is_own(self, approver: Approver, caller: str) -> bool:
        if caller.casefold().removeprefix(TOKEN_PREFIX) == approver.name.casefold():
            return True
        return any(fnmatchcase(caller.casefold(), glob.casefold()) for glob in self.person(approver).own_callers)


def approver_rules(section: Mapping[str, Any], file: YamlFile) -> ApproverRules:
    if not section:
        return ApproverRules()
    self_approval, people = section.get("self_approval", True), {}
    for name, entry in section.get("people", {}).items():
        place = ("approvers", "people", name)
        if name.casefold() in people:
            raise file.error(place, f"names {visible(name)} for the second time; keep one entry")
        if self_approval and "own_callers" in entry:
            raise file.error((*place, "own_callers"), "has no effect without self_approval: false")
        limits = {key: Globs(entry[key]) for key in ("servers", "tools", "groups") if key in entry}
        people[name.casefold()] = Person(entry.get("own_callers", ()), **limits)
    # Whoever holds the shared token could type any name, and so pass every rule.
    return ApproverRules(self_approval, section.get("shared_token", False), people)
