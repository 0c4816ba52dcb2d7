"""What the policy in force lets an approver see and do."""

from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

from mcpfw.admin.http import Rejected
from mcpfw.policy.approvers import Approver, ApproverRules
from mcpfw.upstream.server import Server
from mcpfw.util import log
from mcpfw.util.text import short_name

_OUTSIDE = "the policy's approvers.people limits you to other servers, tools or groups, so ask another approver"


class About(Protocol):
    """A call, or a grant that was made for one."""

    @property
    def server(self) -> str: ...
    @property
    def caller(self) -> str: ...
    @property
    def groups(self) -> Sequence[str]: ...
    @property
    def exact_tool(self) -> str | None: ...


class Authority:
    def __init__(self, servers: Mapping[str, Server], rules_in_force: Callable[[], ApproverRules]) -> None:
        self._servers, self._rules = servers, rules_in_force

    def may_see(self, approver: Approver, about: About) -> bool:
        """Whoever may see a call may also deny it."""
        server = self._servers.get(about.server)  # a reload may have removed it
        rules, tool = (server.ruleset.policy.approvers, about.exact_tool) if server else (self._rules(), None)
        return rules.person(approver).covers(about.server, tool, about.groups)

    def check_sight(self, approver: Approver, about: About) -> None:
        if not self.may_see(approver, about):
            raise Rejected(403, _OUTSIDE)

    def why_not_approve(self, approver: Approver, about: About) -> str:
        """Empty if the approver may."""
        return self._rules().why_not_approve(approver, about.caller) if self.may_see(approver, about) else _OUTSIDE

    def why_not_clear(self, approver: Approver, caller: str) -> str:
        if self._rules().person(approver).is_limited:
            return "marks count on every server, and the policy's approvers.people limits you to some calls"
        return self._rules().why_not_approve(approver, caller)

    def why_not_remember_destinations(self, approver: Approver) -> str:
        person = self._rules().person(approver)
        if person.servers is None and person.tools is None:
            return ""
        return "a remembered destination counts for every tool, and the policy's approvers.people limits you to some"


def refuse_if(problem: str, approver: Approver, caller: str) -> None:
    if problem:
        log.warning("approver_refused", approver=approver.name, caller=short_name(caller), problem=problem)
        raise Rejected(403, problem)
