"""The status of one entry of the queue, as an operator is told it."""

import math
import time
from contextlib import suppress
from typing import Literal, NamedTuple

from mcpfw.approvals.history import Decided
from mcpfw.approvals.queue import NotWaiting
from mcpfw.approvals.service import ApprovalService


class Status(NamedTuple):
    status: Literal["waiting", "approved", "denied", "used", "expired", "void"]
    decided_by: str | None = None
    decided_at: float | None = None


async def status_of(service: ApprovalService, approval_id: str) -> Status | None:
    """None if the id is not known. It reads in the order in which an entry moves, so that it misses no step."""
    asked = await service.history.asked(approval_id)
    is_outdated = asked is not None and not service.grants.is_in_force(asked.server, asked.configuration)
    with suppress(NotWaiting):
        await service.queue.find(approval_id)
        return Status("void" if is_outdated else "waiting")
    # The answer stands in for a decision that is not yet noted, or that an earlier release took.
    answer = await service.queue.own_answer(approval_id, asked.binding) if asked else None
    decided = await service.history.decided(approval_id)
    if decided is None and answer:
        decided = Decided(answer.receipt is not None, answer.approver, None, math.inf)
    if decided is None:
        return asked and Status("expired" if time.time() >= asked.expires_at else "void")
    who_and_when = decided.by, decided.at
    if not decided.is_approved:
        return Status("denied", *who_and_when)
    if await service.history.is_used(approval_id):
        return Status("used", *who_and_when)
    if time.time() >= decided.expires_at:
        return Status("expired", *who_and_when)
    has_lost_grant = decided.grants and not {grant.id for grant in await service.grants.live()} >= set(decided.grants)
    return Status("void" if is_outdated or has_lost_grant else "approved", *who_and_when)
