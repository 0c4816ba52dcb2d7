"""Credentials do not reach the agent: the reply is blocked, or they are taken out of it."""

from mcpfw.plugin import (
    SECRET_SIGNALS,
    Call,
    Finding,
    Pass,
    Refuse,
    Reply,
    ResponseFilter,
    Rewrite,
    Verdict,
    redacted,
)
from mcpfw_filters.findings import described, scan_beside, signals_of

REDACTED = "redacted"
_PASS = Pass()


class Secrets(ResponseFilter):
    signals = SECRET_SIGNALS | {REDACTED}

    def on_response(self, call: Call, reply: Reply) -> Verdict:
        findings = self._findings(call, reply)
        framed = scan_beside(self.setup, "reply", call, reply.framing.decode(), "event") if reply.framing else []
        if not findings and not framed:
            return _PASS
        signals, reason = signals_of(findings + framed), f"secrets: {described(self.setup, call, findings + framed)}"
        if self.setup.policy.redacts_secrets and not framed and all(map(_can_be_redacted, findings)):
            message = redacted(reply.message, findings)
            # Scanned again, since the text on both sides of a marker could form a new secret.
            if not self._findings(call, reply.with_message(message)):
                return Rewrite(message, signals=[*signals, REDACTED], reason=reason)
        return Refuse(signals=signals, reason=reason)

    def _findings(self, call: Call, reply: Reply) -> list[Finding]:
        findings = self.setup.secrets.scan(call, reply)
        return findings and [finding for finding in findings if not self._is_reviewed_example(reply, finding)]

    def _is_reviewed_example(self, reply: Reply, finding: Finding) -> bool:
        """A pinned tool may show `{"password": "hunter2"}` as an example. A provider's key is never one."""
        if finding.signal != "sensitive_key" or finding.path[:2] != ("result", "tools") or len(finding.path) < 4:
            return False
        return self.setup.catalog.is_pinned(reply.message["result"]["tools"][finding.path[2]])


def _can_be_redacted(finding: Finding) -> bool:
    return not finding.in_key and finding.path not in (("id",), ("method",))
