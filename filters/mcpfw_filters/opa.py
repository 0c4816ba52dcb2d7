"""Open Policy Agent's say. It is in the chain only when OPA_URL is set."""

from mcpfw.plugin import Call, Decision, Flag, Pass, Refusal, Refuse, RequestFilter, RequireApproval, Verdict

_UNAVAILABLE = "opa_unavailable"
_PASS = Pass()


class OpaCheck(RequestFilter):
    signals = frozenset({_UNAVAILABLE})

    async def on_request(self, call: Call) -> Verdict:
        if self.setup.opa is None or call.kind not in ("request", "notification"):
            return _PASS
        decision, message, failure = await self.setup.opa.ask(call)
        if failure and decision is Decision.DENY:
            detail = "OPA gave no decision; try again, or have an operator read the firewall's log"
            return Refuse(detail, signals=[_UNAVAILABLE], reason=f"opa: {failure}", refusal=Refusal.CANNOT_DECIDE)
        if failure:
            return Flag([_UNAVAILABLE], reason=f"opa: {failure}")
        if decision is Decision.DENY:
            # Rego can quote arguments, so its words are not recorded.
            return Refuse(f"OPA denies it: {message}" if message else "OPA denies it", reason="opa: deny")
        return _PASS if decision is Decision.ALLOW else RequireApproval("opa: require_approval")
