"""What an approver sees and decides, from the API or the console. Each decision gets its audit record here."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from mcpfw.admin.authority import Authority, refuse_if
from mcpfw.admin.records import record_approver_action
from mcpfw.admin.remembering import GrantActions, Remember
from mcpfw.approvals.grants import CannotRemember, Grant
from mcpfw.approvals.history import Asked
from mcpfw.approvals.holds import Holds
from mcpfw.approvals.queue import NotWaiting, Waiting
from mcpfw.approvals.receipts import Issued
from mcpfw.approvals.service import ApprovalService
from mcpfw.approvals.status import CallState, states_of, waiting_calls
from mcpfw.audit.actions import Action, record_action
from mcpfw.audit.writer import AuditWriter
from mcpfw.flow.holds import Cause
from mcpfw.flow.state import FlowState
from mcpfw.pipeline.exchange import Exchange
from mcpfw.policy.approvers import Approver
from mcpfw.upstream.server import Server
from mcpfw.util import log
from mcpfw.util.errors import Unavailable
from mcpfw.util.text import short_name


class Details(NamedTuple):
    """What an approver needs in order to decide. It is erased with the decision."""

    entry: Waiting
    holds: Holds
    why_not_approve: str  # empty if this approver may


class _DescribedCall(NamedTuple):
    server: str
    caller: str
    exact_tool: str | None
    groups: Sequence[str] = ()  # the operator may have made up those of a dry run


class ApproverActions:
    """Where the policy does not let the approver see or do something, a method raises `Rejected`."""

    def __init__(
        self,
        approvals: ApprovalService,
        authority: Authority,
        grants: GrantActions,
        flow: FlowState,
        audit: AuditWriter,
        servers: Mapping[str, Server],
    ) -> None:
        self._approvals = approvals
        self._authority = authority
        self._grants = grants
        self._flow = flow
        self._audit = audit
        self._servers = servers

    async def waiting(self, approver: Approver) -> tuple[list[CallState], int]:
        """The calls that this approver may see, oldest first, and how many wait in all."""
        everyones = await waiting_calls(self._approvals)
        return self._seen_by(approver, everyones), len(everyones)

    async def states(self, approver: Approver, ids: Iterable[str]) -> list[CallState]:
        """Of the calls that are known, and that this approver may see."""
        return self._seen_by(approver, await states_of(self._approvals, ids))

    async def state(self, approver: Approver, approval_id: str) -> CallState | None:
        """None if the id is not known."""
        for state in await states_of(self._approvals, [approval_id]):
            self._authority.check_sight(approver, state.asked)
            return state
        return None

    async def details(self, approver: Approver, state: CallState) -> Details | None:
        """None if the call no longer waits."""
        entry = await self._approvals.queue.entry(state.asked) if state.status == "waiting" else None
        if entry is None:
            return None
        holds = await self._grants.holds_of(state.asked, approver)
        return Details(entry, holds, self._authority.why_not_approve(approver, state.asked))

    async def approve(self, approval_id: str, approver: Approver, remember: Remember | None = None) -> list[Grant]:
        """Raises `NotWaiting` or `CannotRemember`, and then nothing is approved."""
        asked = await self._find_waiting(approver, approval_id)
        refuse_if(self._authority.why_not_approve(approver, asked), approver, asked.caller)
        try:
            grants = await self._grants.prepare(asked, approver, remember) if remember else []
        except CannotRemember:
            await self._find_waiting(approver, approval_id)  # if someone has just decided it, that is the better answer
            raise
        # Shielded, so that a decision which takes effect is recorded even if the approver disconnects.
        await asyncio.shield(self._decide(approval_id, approver.name, approves=True, grants=grants))
        return grants

    async def deny(self, approval_id: str, approver: Approver, reason: str) -> None:
        """Raises `NotWaiting`. `reason` goes to the agent, and is not recorded."""
        await self._find_waiting(approver, approval_id)
        await asyncio.shield(self._decide(approval_id, approver.name, approves=False, reason=reason))

    async def issue_receipt(self, exchange: Exchange, approver: Approver, ttl: int) -> Issued:
        """Approve the call of a dry run in advance."""
        ruleset, call = exchange.ruleset, exchange.call
        described = _DescribedCall(call.server, call.caller.name, call.tool)
        refuse_if(self._authority.why_not_approve(approver, described), approver, call.caller.name)
        issued = await self._approvals.receipts.issue(ruleset.scope.bind(call), approver.name, ttl)
        named, caller = ruleset.names.name_of(call), short_name(call.caller.name)
        log.info("receipt_issued", approver=approver.name, server=call.server, caller=caller, tool_name=named.name)
        record_action(
            self._audit,
            "approve",
            approver.name,
            server=call.server,
            caller=caller,
            method=named.method,
            tool_name=named.name,
            reasons=list(exchange.ruling.approval_reasons),
        )
        return issued

    def _seen_by(self, approver: Approver, states: Iterable[CallState]) -> list[CallState]:
        return [state for state in states if self._authority.may_see(approver, state.asked)]

    async def _find_waiting(self, approver: Approver, approval_id: str) -> Asked:
        state = await self.state(approver, approval_id)
        if state is None or state.status != "waiting":
            raise NotWaiting
        return state.asked

    async def _decide(
        self, approval_id: str, approver: str, *, approves: bool, reason: str = "", grants: Sequence[Grant] = ()
    ) -> None:
        queue = self._approvals.queue
        entry = await (queue.approve(approval_id, approver) if approves else queue.deny(approval_id, approver, reason))
        action: Action = "approve" if approves else "deny"
        record_approver_action(self._audit, self._servers, action, approver, entry, entry.reasons)
        if approves and Cause.TOO_MANY_LINKS.reason in entry.reasons:
            with suppress(Unavailable):  # the approval stands, and the next link asks again
                await self._flow.reset_followed_links(entry.caller)
        if grants:
            await self._grants.add(grants)
