"""Why a call is held: what its approver is told, and what a remembered approval would have to answer."""

from collections.abc import Sequence
from dataclasses import dataclass

TOOL, DESTINATION = "tool", "destination"
SCOPES = (TOOL, DESTINATION)


@dataclass(frozen=True, kw_only=True)
class Holds:
    """The explanation and both lists of destinations are payload."""

    configuration: str = ""  # the digest of the `Scope` under which the call was judged
    tool: str = ""  # a digest of the exact name, since the name on record may be cut or withheld
    groups: Sequence[str] = ()  # the caller's
    explanation: str = ""
    destinations: Sequence[str] = ()  # all that the approver is shown

    tool_reasons: Sequence[str] = ()  # a grant for the tool answers these
    needed_destinations: Sequence[str] = ()  # grants for destinations answer these
    fixed_reasons: Sequence[str] = ()  # no grant answers these

    max_minutes: int = 0
    forbidden: str = ""  # if nothing may be remembered for this call: why not
    destinations_forbidden: str = ""  # likewise, if one approver may not remember its destinations

    @property
    def may_be_covered(self) -> bool:
        return bool(self.scopes) and not self.fixed_reasons

    @property
    def scopes(self) -> list[str]:
        """Those that an approver may remember."""
        return [scope for scope in SCOPES if not self.why_not(scope)]

    @property
    def note(self) -> str:
        """Tells the approver when one remembered scope will not stop the questions."""
        if self.scopes and self.fixed_reasons:
            return f"Whatever you remember, a call like this one will ask again ({'; '.join(self.fixed_reasons)})."
        if self.scopes and self.needed_destinations and self.destinations_forbidden:
            return "A call to these destinations will ask again, since you may not remember destinations."
        if len(self.scopes) > 1:
            return "A call like this one will ask again unless you remember both the tool and the destinations."
        return ""

    def why_not(self, scope: str) -> str:
        """Empty if the scope may be remembered."""
        if self.forbidden:
            return self.forbidden
        if scope == DESTINATION and self.destinations_forbidden:
            return self.destinations_forbidden
        if self.tool_reasons if scope == TOOL else self.needed_destinations:
            return ""
        if self.fixed_reasons:
            return f"the call is held for a reason that always asks ({'; '.join(self.fixed_reasons)})"
        if scope == TOOL:
            return "the call is held only for its destinations, so use the scope destination"
        return "the call is not held for an unknown destination"


UNKNOWN_HOLDS = Holds(forbidden="the firewall has no record of all that holds this call")
"""For a call that an earlier release put in the queue."""
