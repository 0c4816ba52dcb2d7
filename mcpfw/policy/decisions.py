"""What a policy can decide."""

from enum import StrEnum
from typing import NamedTuple


class Decision(StrEnum):
    ALLOW = "allow"
    APPROVAL_REQUIRED = "approval_required"
    DENY = "deny"


STRICTNESS = {Decision.ALLOW: 0, Decision.APPROVAL_REQUIRED: 1, Decision.DENY: 2}
DECISIONS = {**{decision.value: decision for decision in Decision}, "require_approval": Decision.APPROVAL_REQUIRED}


class Outcome(NamedTuple):
    decision: Decision
    reason: str  # the part of the policy that decided
    message: str = ""  # for the agent
    # For a call that needs approval. A remembered approval must answer every part that asks, not only the first.
    other_reasons: tuple[str, ...] = ()
    may_be_remembered: bool = True

    def joined_with(self, other: "Outcome | None") -> "Outcome":
        """This outcome, which also takes note of `other` if both ask for approval."""
        if other is None or not (self.decision is other.decision is Decision.APPROVAL_REQUIRED):
            return self
        reasons = dict.fromkeys((self.reason, *self.other_reasons, other.reason, *other.other_reasons))
        may_be_remembered = self.may_be_remembered and other.may_be_remembered
        return self._replace(other_reasons=tuple(reasons)[1:], may_be_remembered=may_be_remembered)


class Marks(NamedTuple):
    """What a caller has read, as flow control knows it."""

    untrusted: bool = False
    private: bool = False
