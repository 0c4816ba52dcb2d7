"""One upstream message on its way down: tied to its request, filtered, labelled and audited."""

from dataclasses import dataclass

from mcpfw.app.firewall import Firewall
from mcpfw.chain.replies import Inspection
from mcpfw.chain.ruleset import Ruleset
from mcpfw.front import labels
from mcpfw.protocol import refusals
from mcpfw.protocol.inspector import Inspector, Message
from mcpfw.protocol.messages import Call, Reply
from mcpfw.protocol.refusals import Refused
from mcpfw.sessions.origins import Asker, started_task

_USUAL_FRAMING = ((), (b"event: message",))


@dataclass(slots=True)
class Exchange:
    """One request, from its dispatch to the end of its reply."""

    firewall: Firewall
    ruleset: Ruleset
    call: Call
    asker: Asker
    approved_by: str | None
    trace_id: str = ""

    async def screen(self, message: Message, asker: Asker) -> tuple[bytes, Inspection]:
        """The bytes to release. Raises `Refused` if the message is blocked."""
        event, inspection = message.event, Inspection()
        framing = b"" if event is None or event.fields in _USUAL_FRAMING else b"\n".join(event.fields)
        reply = original = Reply(message.document, message.kind, framing)
        if message.kind and labels.META_KEY in message.document.keys:
            unlabelled = labels.without_forged_labels(reply.message)
            reply = reply if unlabelled is reply.message else reply.with_message(unlabelled)

        reply = await self.ruleset.replies.inspect(asker.call, reply, inspection)
        if message.kind or event is None or inspection.signals:  # a clean keep-alive is not worth a record
            origin = self.ruleset.name_of(asker.call)
            self.firewall.trail.output(origin, inspection, message.raw, len(message.raw), self.trace_id)
        if inspection.blocked:
            raise refusals.blocked(inspection.signals)

        if reply.result is not None and (task_id := started_task(asker.call, reply.result)):
            await self.firewall.origins.note_task(asker.call, task_id)
        if self.approved_by and reply.result is not None and reply.result.get("resultType") == "input_required":
            await self.firewall.approvals.rounds.expect(
                self.ruleset.scope.bind(self.call), reply.result, self.approved_by
            )
        if inspection.signals and (labelled := labels.with_label(reply, inspection)):
            reply = reply.with_message(labelled)
        if reply is original:
            return message.raw, inspection
        data = reply.document.raw
        return data if event is None else event.with_data(data.replace(b"\r", b"\n")), inspection

    def block(self, signal: str, inspector: Inspector, raw: bytes | None = None) -> Refused:
        """Record a reply that no filter got to see."""
        inspection = Inspection()
        inspection.block(inspector.limits.explain(signal), [signal])
        size = max(inspector.bytes_seen, min(inspector.declared_length or 0, 2**62))
        self.firewall.trail.output(self.ruleset.name_of(self.asker.call), inspection, raw, size, self.trace_id)
        return refusals.blocked(inspection.signals)

    def credential_in(self, identifier: bytes) -> str | None:
        """The signal for a session or event id that carries one. The protocol lets such an id be a JWT."""
        signals = (finding.signal for finding in self.ruleset.secrets.scan_text(identifier))
        return next((signal for signal in signals if signal != "jwt_credential"), None)
