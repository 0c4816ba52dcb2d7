"""Flow control. Both filters run only under a policy that has a `flow` section."""

from collections.abc import Sequence

from mcpfw.plugin import Call, Pass, Refuse, Reply, RequestFilter, RequireApproval, ResponseFilter, Verdict

_PASS = Pass()


class FlowGuard(RequestFilter):
    async def on_request(self, call: Call) -> Verdict:
        hold = await self.setup.flow.check(call) if self.setup.flow else None
        if hold is None:
            return _PASS
        if hold.denies:
            return Refuse(f"{hold.explanation} Ask the user what to do ({hold.reason})", reason=hold.reason)
        return RequireApproval(
            hold.reason,
            explanation=hold.explanation,
            destinations=hold.destinations,
            remember="destination" if hold.can_be_remembered else "never",
        )


class FlowMarks(ResponseFilter):
    def on_response(self, call: Call, reply: Reply) -> Verdict:
        return _PASS

    async def on_release(self, call: Call, reply: Reply, signals: Sequence[str]) -> None:
        """If the mark cannot be committed, this fails, and the message is not released."""
        if self.setup.flow:
            await self.setup.flow.note(call, reply, signals)
