"""The request filters, run in order on one call."""

import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from mcpfw.catalog.model import Catalog
from mcpfw.chain.replies import Inspection
from mcpfw.chain.ruling import Ruling
from mcpfw.chain.stage import WOULD_BLOCK, BadVerdict, Notification, Stage
from mcpfw.chain.verdicts import Approved, Pass, Reported, RequireApproval, Rewrite, Verdict
from mcpfw.policy.decisions import Decision
from mcpfw.protocol import headers, jsonrpc, splicing
from mcpfw.protocol.messages import Call
from mcpfw.protocol.refusals import Refusal, Refused
from mcpfw.util.offloading import offload

VerdictObserver = Callable[[str, Call, Verdict, int], None]
"""Gets a filter's name, the call, the verdict, and the time in nanoseconds at which the filter began."""


class ApprovalRequest(NamedTuple):
    """What the approval filter needs to know besides the call."""

    reasons: Sequence[str]
    holds: Sequence[RequireApproval]
    receipt: str | None  # the one that the client sent
    arrived_at: float
    cancelled_since: Callable[[float], Awaitable[bool]]
    note_entry: Callable[[str], None]  # is told the id of the call's entry in the queue


@dataclass(frozen=True, slots=True, kw_only=True)
class Remembered(Approved):
    """Grants answered in a person's place."""

    grant_notes: tuple[str, ...]  # for the audit: each grant, and who made it


class RequestChain:
    """Each method fills the ruling in. `pipeline.judging` calls them in order."""

    def __init__(
        self,
        checks: Sequence[Stage],
        opa: Stage | None,
        approval: Stage,
        sent_hooks: Sequence[Notification],
        catalog: Catalog,
    ) -> None:
        self._checks, self._opa, self._approval, self._catalog = checks, opa, approval, catalog
        self.has_opa = opa is not None
        self.sent_hooks = sent_hooks

    async def check(self, call: Call, ruling: Ruling, observe: VerdictObserver | None = None) -> Call:
        """Run the local filters, and give the call as they leave it."""
        rewriters: set[Stage] = set()
        stages = iter(self._checks)
        while stage := next(stages, None):
            started = time.time_ns() if observe else 0
            if call.document.is_large:
                verdict = await stage.run_on_large(len(call.document.raw), call)
            else:
                verdict = await stage.run(call) if stage.waits else stage.run(call)
            if observe:
                observe(stage.name, call, verdict, started)
            if type(verdict) is Pass:
                if verdict.reason:
                    ruling.note(verdict.reason)
                continue
            if isinstance(verdict, Rewrite):
                if stage in rewriters:  # only its first rewrite counts, or the checks could restart for ever
                    continue
                if (earlier := ruling.rewrites.get(stage)) and earlier[0] == call.message:
                    verdict = earlier[1]
                ruling.rewrites[stage] = call.message, verdict
                try:
                    call = await offload(len(call.document.raw), self._rewritten, call, verdict.message)
                    stages = iter(self._checks)  # start again, so that every filter has checked what is sent
                    rewriters.add(stage)
                except Exception as error:
                    verdict = stage.failure(error)
            ruling.apply(stage, verdict)
            if ruling.refused:
                break
        return call

    async def ask_opa(self, call: Call, ruling: Ruling) -> None:
        if self._opa:
            ruling.apply(self._opa, await self._opa.run(call, ruling.decision))

    async def seek_approval(self, call: Call, ruling: Ruling, request: ApprovalRequest) -> Approved | None:
        """The approval, if a receipt was spent on the call."""
        if self._approval.reports and request.receipt is None:  # nobody is asked, since no answer could stop the call
            verdict = Reported([WOULD_BLOCK], reason="would block: it needs approval")
        elif call.is_dry_run:
            return None
        else:
            verdict = await self._approval.run(call, request)
        if isinstance(verdict, Approved):
            return verdict
        ruling.apply(self._approval, verdict)
        if not ruling.refused:
            if not self._approval.reports:
                raise Refused(Refusal.CANNOT_DECIDE, "the approval filter gave no answer")
            ruling.decision = Decision.ALLOW
        return None

    def apply_approval(self, call: Call, ruling: Ruling, approval: Approved) -> Call:
        """Give the call with nothing in it that the approver did not see."""
        ruling.decision, ruling.approved_by = Decision.ALLOW, approval.by
        ruling.note(approval.reason)
        for note in approval.grant_notes if isinstance(approval, Remembered) else ():
            ruling.note(note)
        return self._rewritten(call, approval.message, declared_headers_only=True)

    async def notify_sent(self, call: Call) -> Inspection:
        """Every hook runs, since the call has gone. If one fails, the result says to block the reply."""
        inspection = Inspection()
        for hook in self.sent_hooks:
            inspection.apply(hook, await hook.run(call) if hook.waits else hook.run(call))
        return inspection

    def _rewritten(self, call: Call, message: Any, *, declared_headers_only: bool = False) -> Call:
        new = rewritten_call(call, message)
        # Mirrored headers follow the body. Those that no schema declares were seen by no approver.
        declared = self._catalog.mirrored_headers(call.tool, call.arguments)
        forwarded = {
            name: value
            for name, value in call.headers.items()
            if name not in declared and not (declared_headers_only and name.startswith(headers.PARAM_KEY_PREFIX))
        }
        if call.is_modern or declared.keys() & call.headers.keys():
            forwarded |= self._catalog.mirrored_headers(new.tool, new.arguments)
        if headers.NAME_KEY in forwarded and new.target is not None:
            forwarded[headers.NAME_KEY] = headers.encode_value(new.target)
        new.headers = forwarded
        return new


def rewritten_call(call: Call, message: Any) -> Call:
    """No size limit applies: those are for what a client sends."""
    document = call.document if message is call.message else splicing.changed(call.document, message)
    kind = jsonrpc.message_kind(document.value)
    new = Call(document, kind, call.headers, call.caller, call.method, call.server, call.is_dry_run)
    if (kind, new.message.get("id"), new.method, new.tool) != (
        call.kind,
        call.message.get("id"),
        call.method,
        call.tool,
    ):
        raise BadVerdict("a rewrite must keep the message's id, method and tool")
    return new
