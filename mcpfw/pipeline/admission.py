"""The steps before the filters: who is calling, what they ask, and which session that belongs to."""

from functools import partial
from weakref import WeakKeyDictionary

from mcpfw.chain.ruling import Ruling
from mcpfw.pipeline.agent import AgentRequest, RequestContent
from mcpfw.pipeline.exchange import Exchange
from mcpfw.pipeline.rates import RateLimits
from mcpfw.pipeline.signing_in import SignInWait
from mcpfw.protocol import headers, jsonrpc, leniency
from mcpfw.protocol.messages import ANONYMOUS, Call, from_caller
from mcpfw.protocol.refusals import Refusal, Refused
from mcpfw.protocol.requests import parse_body
from mcpfw.protocol.revisions import CLIENT_REPLY, END_SESSION, MODERN, OPEN_STREAM
from mcpfw.protocol.wirejson import Document, JsonLimits
from mcpfw.sessions.memory import SessionMemory
from mcpfw.sessions.session import Session
from mcpfw.state.sealing import Sealer
from mcpfw.upstream.server import Server
from mcpfw.util.offloading import offload

_BODILESS = {"GET": OPEN_STREAM, "DELETE": END_SESSION}
_FAILED_SIGN_IN = (Refusal.UNAUTHENTICATED, Refusal.INSUFFICIENT_SCOPE)


class Admission:
    def __init__(
        self, json_limits: JsonLimits, rates: RateLimits, sealer: Sealer, sign_in_wait: SignInWait | None = None
    ) -> None:
        self._sign_in_wait = sign_in_wait
        self._json_limits = json_limits
        self._rates = rates
        self._sealer = sealer
        self._memories: WeakKeyDictionary[Server, SessionMemory] = WeakKeyDictionary()

    async def admit(self, exchange: Exchange, request: AgentRequest) -> None:
        """No body is read until its sender has signed in, and is within the rate limit."""
        if not exchange.server.watch.ready.is_set():
            await exchange.server.watch.ready.wait()
        try:
            exchange.caller = await request.identify()
        except Refused as refused:
            if refused.refusal in _FAILED_SIGN_IN:  # so that guessing keys has a limit too
                await self._rates.count_request(ANONYMOUS, request)
            raise
        await self._rates.count_request(exchange.caller, request, exchange.server.name)
        exchange.is_admitted, exchange.receipt = True, request.receipt
        await self.read(exchange, request)

    async def read(self, exchange: Exchange, content: RequestContent, *, is_dry_run: bool = False) -> None:
        server = exchange.server
        if content.verb == "POST":
            body = exchange.body = await content.read_body(partial(exchange.make_room, "request"))
            await exchange.yield_if_busy()  # not sooner: a disconnection drops a body that is still unread
            (document, kind), method = await offload(len(body), self._parsed, exchange, body), CLIENT_REPLY
        else:
            document, kind, method = Document(b"", {}), None, _bodiless_method(exchange, content.verb)
        call = Call(document, kind, content.forwarded_headers(), exchange.caller, method, server.name, is_dry_run)
        exchange.call, exchange.received, exchange.request_id = call, call, call.id
        exchange.session = self._session_of(exchange)
        if is_dry_run:  # whoever describes a call does not know which of its arguments belong in headers
            call.headers = {**call.headers, **exchange.ruleset.catalog.mirrored_headers(call.tool, call.arguments)}

    def _parsed(self, exchange: Exchange, body: bytes) -> tuple[Document, jsonrpc.MessageKind | None]:
        document = parse_body(body, self._json_limits)
        try:
            return leniency.read_message(document)
        except jsonrpc.BadEnvelope as error:
            exchange.request_id = jsonrpc.request_id(document.value)
            raise Refused(Refusal.BAD_ENVELOPE, str(error)) from None

    async def route(self, exchange: Exchange, request: AgentRequest) -> None:
        call, session = exchange.call, exchange.session
        is_cancellation = call.method == "notifications/cancelled"
        if session.id is not None:
            await session.check_owner(may_go_by_memory=is_cancellation)  # so that it gets through a store's outage
        if call.tool is not None and exchange.ruleset.policy.rate_limits:
            await self._rates.count_tool_call(exchange, call.tool, request)
        if is_cancellation:
            await session.cancellations.note(call.params.get("requestId"))
        if exchange.transport.sign_ins and self._sign_in_wait:
            await self._sign_in_wait.wait_if_asked(exchange, exchange.transport.sign_ins)

    def readmit(self, exchange: Exchange, request: AgentRequest) -> None:
        """Go back to the call as it came, under the rules and keys that are now in force. Nothing is counted again."""
        server, exchange.ruling = exchange.server, Ruling(exchange.ruling.rewrites)
        if server.is_removed:
            raise Refused(Refusal.UNKNOWN_SERVER, "it has been removed from the firewall; the call was not sent")
        exchange.ruleset, exchange.transport, exchange.own_answer = server.ruleset, server.transport, None
        exchange.caller = request.confirm(exchange.caller)
        exchange.call = from_caller(exchange.received, exchange.caller)
        exchange.session = self._session_of(exchange)

    def _session_of(self, exchange: Exchange) -> Session:
        server = exchange.server
        memory, identity = self._memories.get(server), server.ruleset.scope.server_identity
        if memory is None or memory.server_identity != identity:
            memory = self._memories[server] = SessionMemory(server.store, self._sealer, identity)
        return Session(memory, exchange.caller, exchange.call.headers.get(headers.SESSION_KEY))


def _bodiless_method(exchange: Exchange, verb: str) -> str:
    has_sessions = exchange.ruleset.policy.revisions != (MODERN,)
    if verb not in _BODILESS or not has_sessions:
        allowed = "GET, POST, DELETE" if has_sessions else "POST"
        raise Refused(Refusal.WRONG_HTTP_METHOD, f"use {allowed}", headers={"Allow": allowed})
    return _BODILESS[verb]
