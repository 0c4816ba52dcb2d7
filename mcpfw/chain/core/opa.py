"""Asks Open Policy Agent, once the other filters have decided. It runs only when OPA_URL is set."""

from mcpfw.chain.core.base import CoreFilter
from mcpfw.chain.verdicts import Flag, Pass, Refuse, RequireApproval, Verdict
from mcpfw.policy.decisions import Decision
from mcpfw.protocol.messages import Call
from mcpfw.protocol.refusals import Refusal

_UNAVAILABLE = "opa_unavailable"
_PASS = Pass()


class OpaCheck(CoreFilter):
    signals = frozenset({_UNAVAILABLE})

    async def on_request(self, call: Call, local_decision: Decision) -> Verdict:
        if self.setup.opa is None or call.kind not in ("request", "notification"):
            return _PASS
        decision, message, failure = await self.setup.opa.ask(call, local_decision)
        if failure and decision is Decision.DENY:
            detail = "OPA gave no decision; try again, or have an operator read the firewall's log"
            return Refuse(detail, signals=[_UNAVAILABLE], reason=f"opa: {failure}", refusal=Refusal.CANNOT_DECIDE)
        if failure:
            return Flag([_UNAVAILABLE], reason=f"opa: {failure}")
        if decision is Decision.DENY:
            # Rego can quote arguments, so its words are not recorded.
            return Refuse(f"OPA denies it: {message}" if message else "OPA denies it", reason="opa: deny")
        return _PASS if decision is Decision.ALLOW else RequireApproval("opa: require_approval")
