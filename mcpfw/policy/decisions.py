"""What a policy can decide."""

from enum import StrEnum
from typing import NamedTuple


class Decision(StrEnum):
    ALLOW = "allow"
    APPROVAL_REQUIRED = "approval_required"
    DENY = "deny"


STRICTNESS = {Decision.ALLOW: 0, Decision.APPROVAL_REQUIRED: 1, Decision.DENY: 2}


class Outcome(NamedTuple):
    decision: Decision
    reason: str  # the part of the policy that decided
    message: str = ""  # for the agent
