"""Credentials do not reach the agent."""

from mcpfw.plugin import SECRET_SIGNALS, Call, Pass, Refuse, Reply, ResponseFilter, Verdict

_PASS = Pass()


class Secrets(ResponseFilter):
    signals = SECRET_SIGNALS

    def on_response(self, call: Call, reply: Reply) -> Verdict:
        findings = self.setup.secrets.scan(reply.document)
        if reply.framing:
            findings += self.setup.secrets.scan_text(reply.framing)
        if not findings:
            return _PASS
        detectors = ", ".join(sorted({finding.detector for finding in findings}))
        return Refuse(signals=sorted({finding.signal for finding in findings}), reason=f"secrets: {detectors}")
