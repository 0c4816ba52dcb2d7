"""Callers that flow control has marked, as operators see and clear them."""

import asyncio

from mcpfw.admin.authority import Authority, refuse_if
from mcpfw.audit.actions import record_action
from mcpfw.audit.writer import AuditWriter
from mcpfw.flow.state import CallerFlow, FlowState
from mcpfw.policy.approvers import Approver
from mcpfw.util import log
from mcpfw.util.text import short_name


class MarkActions:
    def __init__(self, state: FlowState, authority: Authority, audit: AuditWriter) -> None:
        self._state, self._audit = state, audit
        self.why_not_clear = authority.why_not_clear

    async def marked(self) -> list[CallerFlow]:
        return await self._state.marked()

    async def of(self, caller: str) -> CallerFlow:
        return await self._state.get(caller)

    async def clear(self, caller: str, approver: Approver) -> list[str]:
        """Gives the marks that the caller had. Raises `Rejected` if the policy does not let this approver."""
        refuse_if(self.why_not_clear(approver, caller), approver, caller)
        # Shielded, so that it is recorded even if the approver disconnects.
        return await asyncio.shield(self._clear(caller, approver.name))

    async def _clear(self, caller: str, approver: str) -> list[str]:
        cleared = list((await self._state.get(caller)).sources)
        await self._state.clear(caller)
        log.info("flow_cleared", caller=short_name(caller), approver=approver)
        reasons = [f"flow: {mark}" for mark in cleared]
        record_action(self._audit, "clear", approver, caller=short_name(caller), reasons=reasons)
        return cleared
