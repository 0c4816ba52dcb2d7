"""The decision on one call, as the request filters build it up."""

from dataclasses import replace

from mcpfw.chain.notes import Notes
from mcpfw.chain.stage import Stage
from mcpfw.chain.verdicts import Deferred, Pass, Refuse, RefuseAt, Reported, RequireApproval, Rewrite, Verdict
from mcpfw.config.files import dotted
from mcpfw.policy.decisions import Decision
from mcpfw.protocol.refusals import Refusal, Refused, retry_after
from mcpfw.protocol.tree import Path

_TEMPORARY = (Refusal.RATE_LIMITED, Refusal.OVERLOADED)


class Ruling(Notes):
    """Unless the decision is `allow` or the run was dry, `refused` is the answer that the client gets."""

    __slots__ = ("_reported", "approval_reasons", "approved_by", "decision", "holds", "place", "refused", "rewrites")

    def __init__(self, rewrites: dict[Stage, tuple[object, Rewrite]] | None = None) -> None:
        self.reasons, self.signals = [], []
        # Each filter's input and rewrite. When the call is judged again, the same input gets the same rewrite, so that
        # one which differs each time, such as a timestamp, does not undo an approval.
        self.rewrites = rewrites or {}
        self.decision = Decision.ALLOW
        self.refused: Refused | None = None
        self.place: Path = ()  # of the value for which it is refused, or would be
        self.approved_by: str | None = None
        self.approval_reasons: tuple[str, ...] = ()
        self.holds: tuple[RequireApproval, ...] = ()  # each verdict that asks for approval
        self._reported: tuple[str, ...] = ()  # the reasons of filters in report mode

    @property
    def risk(self) -> str:
        if self.decision is Decision.DENY:
            return "high"
        return ("low", "medium", "high")[bool(self.approval_reasons) + bool(self.signals)]

    def apply(self, stage: Stage, verdict: Verdict) -> None:
        if isinstance(verdict, Pass):
            return
        reason = self.note(verdict.reason or stage.name, verdict.signals)
        if isinstance(verdict, Refuse):
            detail = verdict.message or f"the filter {stage.name} refused it"
            if isinstance(verdict, RefuseAt):
                self.place, detail = verdict.place, f"{dotted(verdict.place)}: {detail}"
            result = verdict.result if isinstance(verdict, Deferred) else None
            headers = retry_after(verdict.retry_after_seconds) if verdict.refusal in _TEMPORARY else {}
            self.refuse(Refused(verdict.refusal, detail, verdict.data, headers, result), reason)
        elif isinstance(verdict, RequireApproval):
            self.decision = Decision.APPROVAL_REQUIRED
            self.approval_reasons += () if reason in self.approval_reasons else (reason,)
            hold = replace(verdict, reason=reason)
            self.holds += () if hold in self.holds else (hold,)
        elif isinstance(verdict, Reported):
            self._reported += (reason,)
            self.place = verdict.place or self.place

    def refuse(self, refused: Refused, reason: str | None = None) -> None:
        self.refused = refused
        self.decision = Decision.APPROVAL_REQUIRED if refused.refusal is Refusal.APPROVAL_REQUIRED else Decision.DENY
        if self.decision is Decision.DENY:  # the reasons why earlier filters passed it do not explain a denial
            self.reasons = [kept for kept in self.reasons if kept in self._reported]
        self.note(refused.refusal.name.lower() if reason is None else reason)
