"""The last request filter. It runs only for a call that needs a person's approval, and only a receipt passes it."""

import asyncio
import time
from dataclasses import replace
from typing import Any

from mcpfw.approvals.binding import first_round
from mcpfw.approvals.grants import Grant
from mcpfw.approvals.holds import Holds
from mcpfw.approvals.queue import ApprovalAnswer, QueueFull, Ticket
from mcpfw.approvals.receipts import InvalidReceipt, UsedReceipt
from mcpfw.approvals.status import drop_void
from mcpfw.chain.core.base import CoreFilter, CoreSetup
from mcpfw.chain.core.holds import holds_of
from mcpfw.chain.requests import ApprovalRequest, Remembered
from mcpfw.chain.verdicts import Approved, Deferred, Refuse, Verdict
from mcpfw.protocol.elicitation import ask_to_open, can_ask_to_open, has_declined
from mcpfw.protocol.messages import Call
from mcpfw.protocol.paths import qualified
from mcpfw.protocol.refusals import Refusal
from mcpfw.util import log
from mcpfw.util.offloading import offload

_POLL_SECONDS = 0.2  # the answer may be given on another worker or replica
_HELD_NOTE_SECONDS = 3.0  # how long approvers may still be told that an agent waits, after it has gone
_ASKED = "mcpfw-approval"
_RETRY = "retry the same call once it is approved"


class ApprovalHandler(CoreFilter):
    def __init__(self, setup: CoreSetup) -> None:
        super().__init__(setup)
        self._service = setup.approvals

    async def on_request(self, call: Call, request: ApprovalRequest) -> Verdict:
        if not self._service.keyring:
            return _required("no signing key", f"{_why(request)}, but this firewall has no APPROVAL_SIGNING_KEY")
        binding = await offload(len(call.document.raw), self.setup.scope.bind, call)
        if later := await self._service.rounds.expected(binding, call):
            return await self._redeem(later.receipt, later.binding, later.message, "a later round of an approved call")
        if request.receipt is not None:
            return await self._redeem(request.receipt, binding, first_round(call), "receipt")
        if answer := await self._service.queue.answer_for(binding):
            return await self._act_on(answer, call, request, binding)
        holds = holds_of(call, request.holds, self.setup)
        if grants := await self._service.grants.covering(call.caller.name, call.server, holds):
            return await self._use_grants(grants, call, request, binding)
        try:
            # Shielded: if the client disconnects now, the entry must still be announced, since no retry would.
            ticket = await asyncio.shield(self._join(call, request, binding, holds))
        except QueueFull:
            if await drop_void(self._service):
                return await self.on_request(call, request)
            return _required("the queue is full", "too many calls are waiting for approval; try again later")
        if ticket is None:
            return await self.on_request(call, request)
        request.note_entry(ticket.id)
        if can_ask_to_open(call) and call.params.get("requestState") != _ASKED:
            return self._ask_to_open(ticket, call)
        declined = has_declined(call, _ASKED)
        verdict = await self._hold(call, request, ticket, 0 if declined else self._service.wait_seconds)
        return replace(verdict, was_held=True) if isinstance(verdict, Approved) else verdict

    async def _join(self, call: Call, request: ApprovalRequest, binding: str, holds: Holds) -> Ticket | None:
        """None if an identical call was decided meanwhile, or a new grant covers this one."""
        named = self.setup.names.name_of(call)
        left = await self._service.grants.unanswered(call.caller.name, call.server, holds)
        ticket, is_new = await self._service.queue.join(call, binding, named.name, request.reasons, left)
        if is_new and (
            await self._service.queue.answer_for(binding)
            or await self._service.grants.covering(call.caller.name, call.server, holds)
        ):
            await self._service.queue.withdraw(ticket)
            return None
        if is_new:
            log.info("approval_waiting", id=ticket.id, caller=call.caller.name, tool_name=named.name)
            self._service.announce(ticket.id, qualified(call.server, named.name or named.method), call.caller.name)
        return ticket

    async def _hold(self, call: Call, request: ApprovalRequest, ticket: Ticket, seconds: float) -> Verdict:
        # Counted from its arrival, since the client's own timeout is.
        queue, deadline = self._service.queue, time.monotonic() + seconds - max(0, time.time() - request.arrived_at)
        renew_at = 0.0
        while (left := deadline - time.monotonic()) > 0:
            if time.monotonic() >= renew_at:
                renew_at = time.monotonic() + _HELD_NOTE_SECONDS / 3
                await self._service.history.note_held(ticket.id, min(_HELD_NOTE_SECONDS, left))
            await asyncio.sleep(min(_POLL_SECONDS, left))
            if self.setup.shutdown.has_begun:
                break
            if await request.cancelled_since(request.arrived_at):
                return _required("cancelled", "the call was cancelled while it waited")
            if await queue.is_waiting(ticket):
                continue
            if answer := await queue.answer_to(ticket):
                return await self._act_on(answer, call, request, ticket.binding)
            if await queue.released_id(ticket.binding) == ticket.id:
                return await self.on_request(call, request)
            return _required("expired", "nobody decided in time; make the call again to ask once more")
        link = self._service.link(ticket.id)
        message = f"{_why(request)}. A person can decide at {link} - {_RETRY}"
        return _required("waiting", message, {"approval_id": ticket.id, "url": link})

    async def _act_on(self, answer: ApprovalAnswer, call: Call, request: ApprovalRequest, binding: str) -> Verdict:
        request.note_entry(answer.id)
        await self._service.queue.close(binding, answer)
        if answer.receipt is not None:
            verdict = await self._redeem(answer.receipt, binding, first_round(call), "approved in the queue")
            if isinstance(verdict, Approved):
                await self._service.history.note_used(answer.id)
            return verdict
        said = f": {answer.reason}" if answer.reason else ""
        return Refuse(f"{answer.approver} denied this call{said}", reason=f"denied by {answer.approver}")

    async def _use_grants(self, grants: list[Grant], call: Call, request: ApprovalRequest, binding: str) -> Verdict:
        """A covered call gets a receipt of its own, so that a receipt is still the only thing that opens a call."""
        released_id = await self._service.queue.released_id(binding)
        issued = await self._service.receipts.issue(binding, grants[0].approver, self._service.receipt_seconds)
        # A later round has no receipt in advance. It is checked against the grants like any other call.
        message = first_round(call) if call.params.get("requestState") == _ASKED else call.message
        verdict = await self._redeem(issued.receipt, binding, message, "remembered approval")
        if not isinstance(verdict, Approved):
            return verdict
        if released_id:
            request.note_entry(released_id)
            await self._service.history.note_used(released_id)
        notes = tuple(f"grant {grant.id} by {grant.approver}" for grant in grants)
        return Remembered(verdict.reason, by=verdict.by, message=verdict.message, grant_notes=notes)

    async def _redeem(self, receipt: str, binding: str, message: Any, reason: str) -> Verdict:
        try:
            claims = self._service.receipts.verify(receipt, binding)
            await self._service.receipts.consume(claims)
        except InvalidReceipt as error:
            return _required(f"invalid receipt: {error}", f"the receipt is not valid: {error}. Ask for a new one")
        except UsedReceipt:
            detail = "an approval opens one call, and an identical call has had it"
            return Refuse(detail, reason="used receipt", refusal=Refusal.RECEIPT_USED)
        return Approved(reason, by=claims.approver, message=message)

    def _ask_to_open(self, ticket: Ticket, call: Call) -> Deferred:
        message = (
            f"A person must approve {self.setup.names.name_of(call).name or call.method} on this page before it runs."
        )
        result = ask_to_open(self._service.link(ticket.id), message, _ASKED)
        return Deferred(reason="waiting", refusal=Refusal.APPROVAL_REQUIRED, result=result)


def _why(request: ApprovalRequest) -> str:
    return f"this call needs approval ({'; '.join(request.reasons)})"


def _required(reason: str, message: str, data: dict[str, str] | None = None) -> Refuse:
    return Refuse(message, reason=reason, refusal=Refusal.APPROVAL_REQUIRED, data=data)
