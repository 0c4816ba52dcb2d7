"""An approver's decisions, from the API or the console. Each one gets its audit record here."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

from mcpfw.admin.records import record_approver_action
from mcpfw.admin.remembering import GrantActions, Remember
from mcpfw.approvals.grants import Grant
from mcpfw.approvals.holds import Holds
from mcpfw.approvals.queue import Waiting
from mcpfw.approvals.receipts import Issued
from mcpfw.approvals.service import ApprovalService
from mcpfw.approvals.status import Status, status_of
from mcpfw.audit.actions import Action, record_action
from mcpfw.audit.writer import AuditWriter
from mcpfw.flow.holds import Cause
from mcpfw.flow.state import FlowState
from mcpfw.pipeline.exchange import Exchange
from mcpfw.upstream.server import Server
from mcpfw.util import log
from mcpfw.util.errors import Unavailable
from mcpfw.util.text import short_name


class ApproverActions:
    def __init__(
        self,
        approvals: ApprovalService,
        grants: GrantActions,
        flow: FlowState,
        audit: AuditWriter,
        servers: Mapping[str, Server],
    ) -> None:
        self._approvals = approvals
        self._grants = grants
        self._flow = flow
        self._audit = audit
        self._servers = servers

    async def waiting(self) -> list[Waiting]:
        return await self._approvals.queue.waiting()

    async def with_holds(self, entries: Iterable[Waiting]) -> list[tuple[Waiting, Holds]]:
        return [(entry, await self._grants.holds_of(entry)) for entry in entries]

    async def status(self, approval_id: str) -> Status | None:
        return await status_of(self._approvals, approval_id)

    async def approve(self, approval_id: str, approver: str, remember: Remember | None = None) -> list[Grant]:
        """Raises `NotWaiting` or `CannotRemember`, and then nothing is approved."""
        grants = await self._grants.prepare(approval_id, approver, remember) if remember else []
        # Shielded, so that a decision which takes effect is recorded even if the approver disconnects.
        await asyncio.shield(self._decide(approval_id, approver, approves=True, grants=grants))
        return grants

    async def deny(self, approval_id: str, approver: str, reason: str) -> None:
        """Raises `NotWaiting`. `reason` goes to the agent, and is not recorded."""
        await asyncio.shield(self._decide(approval_id, approver, approves=False, reason=reason))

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

    async def issue_receipt(self, exchange: Exchange, approver: str, ttl: int) -> Issued:
        """Approve the call of a dry run in advance."""
        ruleset, call = exchange.ruleset, exchange.call
        issued = await self._approvals.receipts.issue(ruleset.scope.bind(call), approver, ttl)
        named, caller = ruleset.names.name_of(call), short_name(call.caller.name)
        log.info("receipt_issued", approver=approver, server=call.server, caller=caller, tool_name=named.name)
        record_action(
            self._audit,
            "approve",
            approver,
            server=call.server,
            caller=caller,
            method=named.method,
            tool_name=named.name,
            reasons=list(exchange.ruling.approval_reasons),
        )
        return issued
