"""The MCP endpoint: the path of a call, from the gate to the relay."""

import asyncio

from aiohttp import web

from mcpfw.app.firewall import Firewall
from mcpfw.callers import challenges
from mcpfw.chain.requests import Ruling
from mcpfw.front import intake
from mcpfw.front.gate import Gate
from mcpfw.front.labels import refusal_response
from mcpfw.pipeline.relay import Relay
from mcpfw.pipeline.screening import Exchange
from mcpfw.protocol import headers, jsonrpc, trace
from mcpfw.protocol.messages import ANONYMOUS, Call, Caller, CallName
from mcpfw.protocol.refusals import Refusal, Refused
from mcpfw.protocol.revisions import MODERN
from mcpfw.protocol.wirejson import JsonLimits
from mcpfw.sessions.session import check_session
from mcpfw.util import log
from mcpfw.util.errors import Unavailable
from mcpfw.util.ratelimit import RateLimiter

_UNREAD = CallName("(unread)")
_TURNED_AWAY_RECORDS_PER_MINUTE = 600


class _Arrival:
    """What is known of a request so far, so that a refusal at any step can be answered and recorded."""

    __slots__ = ("admitted", "body", "call", "caller", "id")

    def __init__(self) -> None:
        self.caller = ANONYMOUS
        self.admitted = False
        self.body: bytes | None = None
        self.id: jsonrpc.RequestId | None = None
        self.call: Call | None = None


class Endpoint:
    def __init__(self, firewall: Firewall) -> None:
        settings = firewall.settings
        self._firewall = firewall
        self._gate = Gate(settings, firewall.store)
        self._observer = observer = firewall.trail.observer
        relay = Relay(settings)
        self._dispatch = observer.around_dispatch(relay.run) if observer else relay.run
        self.handle = observer.around_request(self._handle) if observer else self._handle
        self._json_limits = JsonLimits(settings.max_json_depth, settings.max_json_nodes)
        self._turned_away = RateLimiter()

    def metadata_routes(self) -> list[web.RouteDef]:
        paths = ("", "/mcp") if self._firewall.settings.jwt_issuer else ()
        return [web.get(challenges.METADATA_PATH + path, self._metadata) for path in paths]

    async def _metadata(self, request: web.Request) -> web.Response:
        try:
            self._gate.hosts.check(request)
        except Refused as refused:
            return refusal_response(refused, None)
        return web.json_response(challenges.metadata(self._firewall.settings, request.host))

    async def _handle(self, request: web.Request) -> web.StreamResponse:
        if not self._firewall.watch.ready.is_set():
            await self._firewall.watch.ready.wait()
        arrival, ruling, exchange = _Arrival(), Ruling(), None
        try:
            exchange = await self._decide(request, arrival, ruling)
        except Exception as error:
            ruling.refuse(_as_refusal(error))
        except asyncio.CancelledError:
            if arrival.call:
                self._record_hang_up(request, arrival, ruling)
            raise

        context = self._trace_context(request, arrival, ruling)
        committed = self._record(arrival, ruling, context.trace_id)
        if exchange is None or committed is None:
            return refusal_response(ruling.refused or Refused(Refusal.CANNOT_DECIDE), arrival.id)
        exchange.trace_id = context.trace_id
        try:
            await committed
        except Unavailable as error:  # its log line said that it was allowed
            log.traffic("not_sent", {"trace_id": context.trace_id, "reasons": ["audit unavailable"]})
            return refusal_response(_as_refusal(error), arrival.id)

        try:
            return await self._dispatch(request, exchange, context)
        except Exception as error:
            if request.writer.output_size:  # a response has begun, so all that is left is to cut it
                raise
            return refusal_response(_as_refusal(error), arrival.id)

    async def _decide(self, request: web.Request, arrival: _Arrival, ruling: Ruling) -> Exchange | None:
        """The exchange, if the call may go ahead."""
        firewall, ruleset = self._firewall, self._firewall.ruleset
        caller = arrival.caller = await self._gate.identify(request, firewall.keys)
        await self._gate.admit(request, caller)
        arrival.admitted = True
        call = arrival.call = await self._read_call(request, caller, arrival)
        if caller is not ANONYMOUS:
            await check_session(firewall.store, call)
        if call.tool is not None and ruleset.policy.rate_limits:
            await self._gate.admit_tool(request, caller, call.tool, ruleset)
        if call.method == "notifications/cancelled":
            await firewall.approvals.cancellations.note(call)
        call = await ruleset.requests.judge(call, ruling)
        if ruling.refused:
            return None
        arrival.body = call.document.raw
        return Exchange(firewall, ruleset, call, await firewall.origins.asker_of(call), ruling.approved_by)

    async def _read_call(self, request: web.Request, caller: Caller, arrival: _Arrival) -> Call:
        forwarded, settings = intake.forwarded_headers(request), self._firewall.settings
        if request.method != "POST":
            has_sessions = self._firewall.ruleset.policy.revisions != (MODERN,)
            return intake.bodiless_call(request.method, forwarded, caller, has_sessions=has_sessions)
        arrival.body = await intake.read_body(request, settings.max_body_bytes, settings.read_timeout_seconds)
        document = intake.parse_body(arrival.body, self._json_limits)
        arrival.id = jsonrpc.request_id(document.value)
        call = intake.make_call(document, forwarded, caller)
        arrival.id, call._receipt = call.id, request.headers.get(headers.RECEIPT)
        return call

    def _trace_context(self, request: web.Request, arrival: _Arrival, ruling: Ruling) -> trace.TraceContext:
        parent = _parent_span(request, arrival.call)
        if self._observer is None:
            return trace.new_span(parent)
        return self._observer.decided(parent, arrival.call, ruling, arrival.body)

    def _record_hang_up(self, request: web.Request, arrival: _Arrival, ruling: Ruling) -> None:
        ruling.refuse(Refused(Refusal.APPROVAL_REQUIRED if ruling.approval_reasons else Refusal.DENIED), "hung up")
        self._record(arrival, ruling, self._trace_context(request, arrival, ruling).trace_id)

    def _record(self, arrival: _Arrival, ruling: Ruling, trace_id: str) -> asyncio.Future[None] | None:
        # A flood that the gate turns away must not fill the disk in its place.
        if not arrival.admitted and self._turned_away.wait_for("", _TURNED_AWAY_RECORDS_PER_MINUTE):
            log.degraded("refusals_not_recorded")
            return None
        origin = self._firewall.ruleset.name_of(arrival.call) if arrival.call else _UNREAD
        return self._firewall.trail.request(arrival.caller.name, origin, ruling, arrival.body, trace_id)


def _parent_span(request: web.Request, call: Call | None) -> trace.TraceContext | None:
    meta = call.params.get("_meta") if call else None
    written = (meta and meta.get("traceparent")) or request.headers.get("traceparent")
    return trace.parse_traceparent(written) if written else None


def _as_refusal(error: Exception) -> Refused:
    if isinstance(error, Refused):
        return error
    if isinstance(error, Unavailable):
        return Refused(Refusal.CANNOT_DECIDE, str(error))
    log.degraded("internal_error", error=log.fault(error))
    return Refused(Refusal.CANNOT_DECIDE, "a fault in the firewall; its log says where")
