"""The pipeline with no daemon around it, for commands that explain a decision."""

from collections.abc import Awaitable
from functools import partial
from typing import Any

from mcpfw.app.offline import offline_approvals
from mcpfw.audit.records import Record
from mcpfw.catalog.drift import Drift
from mcpfw.chain.replies import Inspection
from mcpfw.chain.ruleset import Ruleset
from mcpfw.chain.ruling import Ruling
from mcpfw.config.servers import ServerConfig
from mcpfw.config.settings import LimitSettings, UpstreamSettings
from mcpfw.pipeline.admission import Admission
from mcpfw.pipeline.agent import PreparedRequest
from mcpfw.pipeline.budget import ByteBudget
from mcpfw.pipeline.exchange import Observer
from mcpfw.pipeline.limits import Limits
from mcpfw.pipeline.pipeline import Pipeline
from mcpfw.pipeline.rates import RateLimits
from mcpfw.pipeline.recording import Recorder
from mcpfw.pipeline.relay import Relay
from mcpfw.pipeline.screening import Screening
from mcpfw.policy.model import Policy
from mcpfw.protocol import wirejson
from mcpfw.protocol.messages import Call, Caller, Reply
from mcpfw.protocol.paths import DEFAULT_SERVER
from mcpfw.protocol.requests import build_request
from mcpfw.protocol.revisions import LEGACY_METHODS, MODERN, MODERN_METHODS, TARGET_PARAMETER, TASK_METHODS
from mcpfw.sessions.tasks import named_tasks, remember_task
from mcpfw.state.memory import MemoryStore
from mcpfw.upstream.server import Server
from mcpfw.upstream.transport import Outgoing, Response
from mcpfw.util.errors import Unavailable
from mcpfw.util.shutdown import Shutdown


class _NotRunning:
    """Stands in for the audit and the transport, which a dry run never reaches."""

    fetched_tokens = ()
    sign_ins = None
    start_seconds = 0.0
    is_behind = False

    def catch_up(self) -> Awaitable[None]:
        raise Unavailable("no firewall is running")

    def commit(self, record: Record) -> Awaitable[None]:
        raise Unavailable("no firewall is running")

    def note(self, record: Record) -> None:
        raise Unavailable("no firewall is running")

    def retire(self) -> None:
        pass

    def health(self) -> dict[str, Any]:
        return {}

    async def send(self, message: Outgoing) -> Response:
        raise Unavailable("no firewall is running")


class DryRuns:
    """They test the policy, so no size limit applies, and every task counts as started."""

    def __init__(self, ruleset: Ruleset, server: str = DEFAULT_SERVER) -> None:
        store, recorder, approvals = MemoryStore(), Recorder(_NotRunning()), offline_approvals()
        relay = Relay(Limits(LimitSettings()), Screening(recorder, approvals.rounds), Shutdown())
        admission = Admission(wirejson.TRUSTED, RateLimits(0, store), approvals.sealer)
        self._pipeline = Pipeline(admission, recorder, relay, ByteBudget(0), lambda is_dry_run: Observer())
        self._server = Server(ServerConfig(server, UpstreamSettings()), _NotRunning(), store, ruleset, Drift())

    async def ruling(self, method: str, target: str | None, arguments: dict[str, Any] | None, caller: Caller) -> Ruling:
        """The ruling on the message that a correct client would send for this."""
        params = dict(arguments or {})  # what a rule sees as `args`
        if method in ("tools/call", "prompts/get"):
            params = {"arguments": params}
        if target is not None:
            params[TARGET_PARAMETER[method]] = target
        if method in TASK_METHODS:
            params.setdefault("taskId", "any")
        revision = _revision_for(method, self._server.ruleset.policy)
        if revision == MODERN:
            params.pop("_meta", None)
        message, headers = build_request(method, params, revision, None if method.startswith("notifications/") else 1)
        for task_id in named_tasks(method, params):
            await remember_task(self._server.store, Call(wirejson.Document(b"", {}), None, {}, caller), task_id)
        content = PreparedRequest(headers, wirejson.encode(message))
        return (await self._pipeline.dry_run(self._server, caller, content)).ruling

    async def replay(self, tool: str, arguments: dict[str, Any], answer: Any, caller: Caller) -> Inspection:
        """Tell flow control of a call that ran and gave `answer`, whatever the policy says of that call."""
        ruleset, inspection = self._server.ruleset, Inspection()
        request, _ = build_request("tools/call", {"name": tool, "arguments": arguments}, MODERN, 1)
        call = partial(Call, _document(request), "request", {}, caller, server=self._server.name)
        text = answer if isinstance(answer, str) else wirejson.encode(answer).decode()
        result = {"jsonrpc": "2.0", "id": 1, "result": {"content": [{"type": "text", "text": text}]}}
        reply = await ruleset.replies.inspect(call(is_dry_run=True), Reply(_document(result), "result"), inspection)
        if ruleset.flow:
            await ruleset.flow.check(call())
            if not inspection.blocked:
                await ruleset.flow.note(call(), reply, inspection.signals)
        return inspection


def _document(message: dict[str, Any]) -> wirejson.Document:
    return wirejson.parse(wirejson.encode(message), wirejson.TRUSTED)


def _revision_for(method: str, policy: Policy) -> str:
    """The first of the policy's revisions that has the method."""
    having = (r for r in policy.revisions if method in (MODERN_METHODS if r == MODERN else LEGACY_METHODS))
    return next(having, policy.revisions[0])
