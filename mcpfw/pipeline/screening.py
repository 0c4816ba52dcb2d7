"""One message from the server on its way to the agent: judged, recorded, remembered and labelled."""

from typing import Any

from mcpfw.approvals.rounds import Rounds
from mcpfw.chain.replies import Inspection
from mcpfw.chain.requests import Remembered
from mcpfw.chain.ruleset import Ruleset
from mcpfw.pipeline import labels
from mcpfw.pipeline.exchange import Exchange
from mcpfw.pipeline.recording import Recorder, digest_of
from mcpfw.protocol import splicing, tree
from mcpfw.protocol.inspector import Inspector, Message
from mcpfw.protocol.messages import Call, Reply
from mcpfw.protocol.refusals import Refusal, Refused
from mcpfw.protocol.sse import Event
from mcpfw.sessions.tasks import own_tasks, remember_task, started_task
from mcpfw.util.offloading import offload

_USUAL_FRAMING = ((), (b"event: message",))


async def judge_message(ruleset: Ruleset, call: Call, message: Message, inspection: Inspection) -> Reply:
    """Run the response filters, and give the message as they leave it."""
    event = message.event
    framing = b"" if event is None or event.fields in _USUAL_FRAMING else b"\n".join(event.fields)
    reply = Reply(message.document, message.kind, framing)
    if message.kind and not labels.OWN_KEYS.isdisjoint(message.document.keys):
        unlabelled = labels.without_forged_labels(reply.message)
        if unlabelled is not reply.message:
            reply = await offload(len(message.raw), reply.with_message, unlabelled)
    return await ruleset.replies.inspect(call, reply, inspection)


class Screening:
    def __init__(self, recorder: Recorder, rounds: Rounds) -> None:
        self.recorder = recorder
        self._rounds = rounds

    async def screen(self, exchange: Exchange, call: Call, message: Message) -> tuple[bytes, Inspection]:
        """The bytes to release for a message that answers `call`. Raises `Refused` if it is blocked."""
        ruleset, event, inspection = exchange.ruleset, message.event, Inspection()
        is_keep_alive = event is not None and message.kind is None
        if self.recorder.audit.is_behind:  # this holds the server back, as a slow agent does
            await self.recorder.audit.catch_up()
        if not is_keep_alive:
            exchange.observer.inspecting()
        if call.method == "tasks/list" and message.kind == "result":
            message = await _with_own_tasks(exchange, message)
        size = len(message.raw)
        digest = await offload(size, digest_of, message.raw)
        reply = await judge_message(ruleset, call, message, inspection)
        if not is_keep_alive or inspection.signals:  # a clean keep-alive is not worth a record
            if ruleset.replies.release_hooks and not inspection.blocked:
                if event is None:  # a stream has many messages, and yields by itself
                    await exchange.yield_if_busy()
                await ruleset.replies.notify_release(call, reply, inspection)
            self.recorder.note_output(exchange, call, inspection, digest, size)
        if inspection.blocked:
            raise inspection.refusal()

        shown = reply.message
        if (result := reply.result) is not None:
            if call.method == "initialize":
                _check_agreed_revision(exchange, result.get("protocolVersion"))
            if result.get("cacheScope") == "public" and _depends_on_caller(exchange):
                shown = tree.replaced(shown, ("result", "cacheScope"), "private")
            if task_id := started_task(call, result):
                await remember_task(exchange.server.store, call, task_id)
            if result.get("resultType") == "input_required" and (approver := _approver_in_person(exchange)):
                await self._rounds.expect(ruleset.scope.bind(exchange.call), result, approver)
        if inspection.signals:
            shown = labels.with_label(shown, reply.kind, inspection)
        if shown is message.document.value and not message.is_cleaned:
            return message.raw, inspection
        return await offload(size, _written, reply, shown, event), inspection

    def block_unreadable(
        self, exchange: Exchange, signal: str, inspector: Inspector, raw: bytes | None = None
    ) -> Refused:
        """Record a reply that was stopped before any filter saw it."""
        inspection = Inspection()
        inspection.block(inspector.limits.explain(signal), [signal])
        size = max(inspector.bytes_seen, min(inspector.declared_length or 0, 2**62))
        self.recorder.note_output(exchange, exchange.original.call, inspection, digest_of(raw) if raw else None, size)
        return inspection.refusal()

    def check_sent_hooks(self, exchange: Exchange, outcome: Inspection) -> None:
        """If an `on_sent` hook failed, that gets an output record. Raises `Refused`, unless its filter only reports."""
        if outcome.signals:
            self.recorder.note_output(exchange, exchange.original.call, outcome, None, 0)
        if outcome.blocked:
            raise outcome.refusal()


def _written(reply: Reply, shown: Any, event: Event | None) -> bytes:
    reply.document.forget_text()
    raw = reply.document.raw
    data = raw if shown is reply.message else splicing.spliced(raw, reply.message, shown)
    return data if event is None else event.with_data(data.replace(b"\r", b"\n"))


def _approver_in_person(exchange: Exchange) -> str | None:
    """A remembered approval earns no receipt for the next round, which would outlast its grant."""
    is_remembered = exchange.approval is not None and isinstance(exchange.approval.verdict, Remembered)
    return None if is_remembered else exchange.ruling.approved_by


async def _with_own_tasks(exchange: Exchange, message: Message) -> Message:
    """Before the filters, so that another caller's task can neither block this list nor reach a plugin."""
    value = message.document.value
    listed = value["result"].get("tasks", [])
    own = await own_tasks(exchange.server.store, exchange.call, listed)
    if own == listed:
        return message
    return await offload(len(message.raw), message.changed_to, tree.replaced(value, ("result", "tasks"), own))


def _check_agreed_revision(exchange: Exchange, agreed: Any) -> None:
    """Otherwise the handshake would succeed, and every request after it would fail."""
    supported = list(exchange.ruleset.policy.revisions)
    if isinstance(agreed, str) and agreed not in supported:
        detail = (
            f"the server chose a revision that the policy's protocol_version leaves out: it has {', '.join(supported)}"
        )
        data = {"supported": supported, "requested": exchange.received.params.get("protocolVersion")}
        raise Refused(Refusal.UNSUPPORTED_REVISION, detail, data)


def _depends_on_caller(exchange: Exchange) -> bool:
    """Whether another caller might have been refused this result, or given another. No shared cache may keep it."""
    method = exchange.call.method
    is_personal = method.startswith("tasks/") or bool(exchange.ruling.approval_reasons or exchange.transport.sign_ins)
    return is_personal or exchange.ruleset.may_refuse_some_callers(method, exchange.call.tool)
