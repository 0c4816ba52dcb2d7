"""The life of one call. docs/architecture.md follows it file by file."""

import asyncio
from collections.abc import Callable

from mcpfw.pipeline.admission import Admission
from mcpfw.pipeline.agent import AgentRequest, RequestContent
from mcpfw.pipeline.budget import ByteBudget
from mcpfw.pipeline.exchange import Exchange, JudgeAgain, Observer
from mcpfw.pipeline.explaining import explained
from mcpfw.pipeline.judging import judge
from mcpfw.pipeline.recording import Recorder
from mcpfw.pipeline.relay import Relay
from mcpfw.pipeline.revocation import RevocationWatch
from mcpfw.pipeline.signing_in import with_link_shown
from mcpfw.protocol.messages import Caller
from mcpfw.sessions.originals import OriginalRequest
from mcpfw.upstream.server import Server
from mcpfw.upstream.transport import Response


class Pipeline:
    def __init__(
        self,
        admission: Admission,
        recorder: Recorder,
        relay: Relay,
        budget: ByteBudget,
        new_observer: Callable[[bool], Observer],
    ) -> None:
        self._admission, self._recorder, self._relay, self._budget = admission, recorder, relay, budget
        self._new_observer = new_observer  # its argument says whether the run is dry

    async def run(self, server: Server, request: AgentRequest) -> None:
        """A step that refuses the call, or blocks its reply, raises `Refused`."""
        observer = self._new_observer(False)
        exchange = Exchange(server, server.ruleset, server.transport, observer, self._budget, request.traceparent)
        server.open_calls.add(exchange)
        try:
            await self._admission.admit(exchange, request)
            await self._admission.route(exchange, request)
            await exchange.yield_if_busy()
            with RevocationWatch(exchange, request, self._recorder):
                response = await self._judge_and_send(exchange, request)
            await self._relay.release(exchange, response, request)
            if "reply" in exchange.holdings:
                await request.write_out()
        except Exception as error:
            refused = exchange.fail(error)
            self._recorder.note_refusal(exchange)
            refused = await with_link_shown(exchange, refused)
            request.refuse(
                explained(exchange, refused, OriginalRequest(exchange.call, exchange.call.id)), exchange.request_id
            )
        except asyncio.CancelledError:
            exchange.is_cancelled = True
            self._recorder.note_disconnection(exchange)
            raise
        finally:
            server.open_calls.discard(exchange)
            exchange.give_room_back(*exchange.holdings)
            if exchange.failure:
                self._recorder.note_failure(exchange, exchange.failure)
            if exchange.failure and exchange.is_sent:
                self._relay.cancel_if_abandoned(exchange)
            exchange.observer.finished(exchange, request.status)

    async def _judge_and_send(self, exchange: Exchange, request: AgentRequest) -> Response:
        """The rules may change while a call waits: for its body, a person, the audit or a connection."""
        while True:
            if exchange.ruleset is not exchange.server.ruleset:
                self._admission.readmit(exchange, request)
            try:
                await judge(exchange)
                exchange.check_rules_in_force()
                await exchange.yield_if_busy()
                await self._recorder.commit_decision(exchange)
                return await self._relay.send(exchange, request.verb)  # it checks again, just before it writes
            except JudgeAgain:
                self._recorder.withdraw_decision(exchange)
                self._admission.readmit(exchange, request)

    async def dry_run(self, server: Server, caller: Caller, content: RequestContent) -> Exchange:
        """Judge a request as `run` would. Nothing is counted, held for approval, recorded or sent."""
        exchange = Exchange(
            server, server.ruleset, server.transport, self._new_observer(True), self._budget, caller=caller
        )
        try:
            await self._admission.read(exchange, content, is_dry_run=True)
            await judge(exchange)
        except Exception as error:
            exchange.fail(error)
        return exchange
