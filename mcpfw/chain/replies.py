"""The response filters, run in order on one message."""

from collections.abc import Sequence

from mcpfw.chain.notes import Notes
from mcpfw.chain.stage import BadVerdict, Notification, Stage
from mcpfw.chain.verdicts import Pass, Refuse, RequireApproval, Rewrite, Verdict
from mcpfw.protocol import jsonrpc, refusals
from mcpfw.protocol.messages import Call, Reply
from mcpfw.protocol.refusals import Refused
from mcpfw.util.offloading import offload

CLEAN, FLAGGED, BLOCKED = "clean", "flagged", "blocked"
FILTER_REFUSED = "filter_refused"


class Inspection(Notes):
    __slots__ = ("blocked",)

    def __init__(self) -> None:
        self.reasons, self.signals = [], []
        self.blocked = False

    @property
    def outcome(self) -> str:
        return BLOCKED if self.blocked else FLAGGED if self.signals else CLEAN

    def block(self, reason: str, signals: Sequence[str]) -> None:
        self.note(reason, signals)
        self.blocked = True

    def refusal(self) -> Refused:
        """For a message that is blocked. No filter runs after the one that blocks, so its reason is the last."""
        return refusals.blocked(self.signals, self.reasons[-1])

    def apply(self, stage: Stage, verdict: Verdict) -> None:
        if isinstance(verdict, Refuse):
            self.block(verdict.reason or stage.name, verdict.signals or [FILTER_REFUSED])
        elif not isinstance(verdict, Pass):
            self.note(verdict.reason or stage.name, verdict.signals)


class ReplyChain:
    def __init__(self, stages: Sequence[Stage], release_hooks: Sequence[Notification]) -> None:
        self._stages = stages
        self.release_hooks = release_hooks

    async def inspect(self, call: Call, reply: Reply, inspection: Inspection) -> Reply:
        """Fill `inspection` in, and give the message as it may be released. Each filter sees what the last one left."""
        for stage in self._stages:
            if reply.document.is_large:
                verdict = await stage.run_on_large(len(reply.document.raw), call, reply)
            else:
                verdict = await stage.run(call, reply) if stage.waits else stage.run(call, reply)
            if isinstance(verdict, Pass):
                continue
            try:
                reply = await offload(len(reply.document.raw), reply_after, reply, verdict)
            except Exception as error:
                verdict = stage.failure(error)
            inspection.apply(stage, verdict)
            if isinstance(verdict, Refuse):
                break
        return reply

    async def notify_release(self, call: Call, reply: Reply, inspection: Inspection) -> None:
        """A hook that fails blocks the message."""
        signals = tuple(inspection.signals)
        for hook in self.release_hooks:
            inspection.apply(
                hook, await hook.run(call, reply, signals) if hook.waits else hook.run(call, reply, signals)
            )
            if inspection.blocked:
                break


def reply_after(reply: Reply, verdict: Verdict) -> Reply:
    """No size limit applies to a rewrite: those are for what an upstream sends."""
    if isinstance(verdict, RequireApproval):
        raise BadVerdict("only a request filter can require approval")
    if not isinstance(verdict, Rewrite):
        return reply
    new = reply.with_message(verdict.message)
    value = new.message
    if reply.kind is None:
        if jsonrpc.claims_to_be_message(value):
            raise BadVerdict("a rewrite must not turn other data into a message")
    elif jsonrpc.message_kind(value) != reply.kind or any(
        value.get(k) != reply.message.get(k) for k in ("id", "method")
    ):
        raise BadVerdict("a rewrite must keep the message's kind, id and method")
    return new
