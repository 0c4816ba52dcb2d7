"""The state of each call that has joined the queue. The operator API, the console and every decision read it here."""

import math
import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from mcpfw.approvals.history import Asked, Decided
from mcpfw.approvals.service import ApprovalService

Status = Literal["waiting", "approved", "denied", "used", "expired", "void"]


@dataclass(frozen=True)
class CallState:
    asked: Asked
    status: Status
    decided: Decided | None = None
    is_held: bool = False  # an agent's request is open, and will get the answer at once

    @property
    def is_final(self) -> bool:
        """An approval that is void counts again if the policy is changed back in time."""
        return self.status not in ("waiting", "approved") and not (self.status == "void" and self.decided)


async def waiting_calls(service: ApprovalService) -> list[CallState]:
    """Those that a person can decide, oldest first."""
    states = [await _undecided(service, each.asked) for each in await service.queue.listed()]
    return [state for state in states if state.status == "waiting"]


async def states_of(service: ApprovalService, ids: Iterable[str]) -> list[CallState]:
    """Unknown ids are left out. It reads in the order in which an entry moves, so that it misses no step."""
    in_queue, states = {each.asked.id: each.asked for each in await service.queue.listed()}, []
    for approval_id in ids:
        if approval_id in in_queue:
            states.append(await _undecided(service, in_queue[approval_id]))
        elif asked := await service.history.asked(approval_id):
            states.append(await _out_of_queue(service, asked))
    return states


async def drop_void(service: ApprovalService) -> bool:
    """Make room in the queue by removing the entries that no approval could open. Says whether there were any."""
    outdated = [each for each in await service.queue.listed() if _is_outdated(service, each.asked)]
    void = [each.ticket for each in outdated if not await service.history.is_held(each.asked.id)]
    for ticket in void:
        await service.queue.withdraw(ticket)
    return bool(void)


async def _undecided(service: ApprovalService, asked: Asked) -> CallState:
    is_held = await service.history.is_held(asked.id)
    return CallState(asked, "void" if _is_outdated(service, asked) and not is_held else "waiting", is_held=is_held)


async def _out_of_queue(service: ApprovalService, asked: Asked) -> CallState:
    # The answer stands in for a decision that is not yet noted, or that an earlier release took.
    answer = await service.queue.own_answer(asked.id, asked.binding)
    decided = await service.history.decided(asked.id)
    if decided is None and answer:
        decided = Decided(answer.receipt is not None, answer.approver, None, math.inf)
    if decided is None:
        return CallState(asked, "expired" if time.time() >= asked.expires_at else "void")
    if not decided.is_approved:
        return CallState(asked, "denied", decided)
    is_held = await service.history.is_held(asked.id)
    if await service.history.is_used(asked.id):
        return CallState(asked, "used", decided)
    if time.time() >= decided.expires_at:
        return CallState(asked, "expired", decided)
    live_grants = await service.grants.live(asked.caller) if decided.grants else []
    has_lost_grant = not {grant.id for grant in live_grants} >= set(decided.grants)
    is_void = has_lost_grant or (_is_outdated(service, asked) and not is_held)
    return CallState(asked, "void" if is_void else "approved", decided, is_held)


def _is_outdated(service: ApprovalService, asked: Asked) -> bool:
    """A retry cannot use such an entry, since it is judged by other rules. A call that is still held can."""
    return bool(asked.configuration) and not service.grants.is_in_force(asked.server, asked.configuration)
