"""The request filters, run in order on one call."""

from collections.abc import Sequence
from typing import Any

from mcpfw.catalog.model import Catalog
from mcpfw.chain.notes import Notes
from mcpfw.chain.stage import BadVerdict, Stage
from mcpfw.chain.verdicts import Approved, Deferred, Pass, Refuse, RequireApproval, Rewrite, Verdict
from mcpfw.policy.model import Decision
from mcpfw.protocol import headers, jsonrpc
from mcpfw.protocol.messages import Call
from mcpfw.protocol.refusals import Refusal, Refused
from mcpfw.protocol.wirejson import Document

_WANTS_APPROVAL = (Refusal.APPROVAL_REQUIRED,)


class Ruling(Notes):
    """The chain's decision on a call. Unless it is `allow` or the run was dry, `refused` is the answer."""

    __slots__ = ("approval_reasons", "approved_by", "decision", "refused")

    def __init__(self) -> None:
        self.reasons, self.signals = [], []
        self.decision = Decision.ALLOW
        self.refused: Refused | None = None
        self.approved_by: str | None = None
        self.approval_reasons: tuple[str, ...] = ()

    @property
    def risk(self) -> str:
        if self.decision is Decision.DENY:
            return "high"
        return ("low", "medium", "high")[bool(self.approval_reasons) + bool(self.signals)]

    def refuse(self, refused: Refused, reason: str | None = None) -> None:
        self.refused = refused
        self.decision = Decision.APPROVAL_REQUIRED if refused.refusal in _WANTS_APPROVAL else Decision.DENY
        if self.decision is Decision.DENY:  # what let it pass the earlier filters did not decide
            self.reasons = [kept for kept in self.reasons if kept.startswith("would ")]
        self.note(refused.refusal.name.lower() if reason is None else reason)


class RequestChain:
    def __init__(self, checks: Sequence[Stage], approval: Stage, catalog: Catalog) -> None:
        self.checks = list(checks)
        self.approval = approval
        self._catalog = catalog

    async def judge(self, call: Call, ruling: Ruling, *, dry_run: bool = False) -> Call:
        """Fill `ruling` in, and give the call as it is to be sent. A dry run spends no approval."""
        rewriters: set[Stage] = set()
        stages = iter(self.checks)
        while stage := next(stages, None):
            verdict = await stage.run(call) if stage.waits else stage.run(call)
            if type(verdict) is Pass:
                if verdict.reason:
                    ruling.note(verdict.reason)
                continue
            if isinstance(verdict, Rewrite):
                if stage in rewriters:  # it may still refuse, but one that rewrote for ever would hang the call
                    continue
                try:
                    call = self._rewritten(call, verdict.message)
                    stages = iter(self.checks)  # what is sent is what all have checked
                    rewriters.add(stage)
                except Exception as error:
                    verdict = stage.failure(error)
            if not self._apply(stage, verdict, ruling):
                return call
        if not ruling.approval_reasons:
            return call
        ruling.decision = Decision.APPROVAL_REQUIRED
        return call if dry_run else await self._seek_approval(call, ruling)

    async def _seek_approval(self, call: Call, ruling: Ruling) -> Call:
        call._reasons = ruling.approval_reasons
        verdict = await self.approval.run(call)
        if isinstance(verdict, Approved):
            # Its tool may have been quarantined while it was held.
            if not all(self._apply(stage, stage.run(call), ruling) for stage in self.checks if stage.name == "catalog"):
                return call
            ruling.decision, ruling.approved_by = Decision.ALLOW, verdict.by
            ruling.note(verdict.reason)
            return self._rewritten(call, verdict.message, declared_headers_only=True)
        if self._apply(self.approval, verdict, ruling):
            if not self.approval.reports:
                raise Refused(Refusal.CANNOT_DECIDE, "the approval filter gave no answer")
            ruling.decision = Decision.ALLOW
        return call

    @staticmethod
    def _apply(stage: Stage, verdict: Verdict, ruling: Ruling) -> bool:
        """Whether the chain goes on."""
        if isinstance(verdict, Pass):
            return True
        reason = ruling.note(verdict.reason or stage.name, verdict.signals)
        if isinstance(verdict, Refuse):
            detail = verdict.message or f"the filter {stage.name} refused it"
            result = verdict.result if isinstance(verdict, Deferred) else None
            ruling.refuse(Refused(verdict.refusal, detail, verdict.data, result=result), reason)
            return False
        if isinstance(verdict, RequireApproval) and reason not in ruling.approval_reasons:
            ruling.approval_reasons += (reason,)
        return True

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
        new.headers, new._receipt = forwarded, call._receipt
        return new


def rewritten_call(call: Call, message: Any) -> Call:
    """No size limit applies: those are for what a client sends."""
    document = call.document if message is call.message else Document.of(message)
    kind = jsonrpc.message_kind(document.value)
    new = Call(document, kind, call.headers, call.caller, call.method)
    if (kind, new.message.get("id"), new.method, new.tool) != (
        call.kind,
        call.message.get("id"),
        call.method,
        call.tool,
    ):
        raise BadVerdict("a rewrite must keep the message's id, method and tool")
    return new
