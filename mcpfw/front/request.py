"""An agent's HTTP request, in the form that the pipeline takes."""

from collections.abc import Awaitable
from contextlib import suppress

from aiohttp import web

from mcpfw.config.settings import Settings
from mcpfw.front import intake
from mcpfw.front.addresses import client_address
from mcpfw.front.cors import Cors
from mcpfw.front.replies import BodySink, SseSink, refusal_response
from mcpfw.front.sign_in import SignIn
from mcpfw.pipeline.agent import AgentDisconnected, MakeRoom
from mcpfw.protocol import headers
from mcpfw.protocol.jsonrpc import RequestId
from mcpfw.protocol.messages import Caller
from mcpfw.protocol.refusals import Refused


class HttpRequest:
    """It implements `AgentRequest`. When the pipeline has run, `response` gives the answer."""

    def __init__(self, request: web.BaseRequest, settings: Settings, sign_in: SignIn, cors: Cors) -> None:
        self._request, self._settings, self._sign_in, self._cors = request, settings, sign_in, cors
        self.verb = request.method
        self.receipt = request.headers.get(headers.RECEIPT)
        self.traceparent = request.headers.get("traceparent")
        self.status: int | None = None
        self._sink: BodySink | None = None

    @property
    def address(self) -> str:
        return client_address(self._request, self._settings.trusted_proxies)

    def identify(self) -> Awaitable[Caller]:
        return self._sign_in.identify(self._request)

    def confirm(self, caller: Caller) -> Caller:
        return self._sign_in.confirm(self._request, caller)

    def key_expiry(self, caller: Caller) -> float | None:
        return self._sign_in.key_expiry(caller)

    def forwarded_headers(self) -> dict[str, str]:
        return intake.forwarded_headers(self._request)

    def read_body(self, make_room: MakeRoom) -> Awaitable[bytes]:
        settings = self._settings
        return intake.read_body(self._request, settings.max_body_bytes, settings.read_timeout_seconds, make_room)

    def open_reply(self, status: int, headers: dict[str, str]) -> BodySink:
        sink = BodySink(status, headers)
        self.status, self._sink = status, sink
        return sink

    def open_stream(self, status: int, headers: dict[str, str]) -> SseSink:
        headers = headers | self._cors.headers_for(self._request)
        sink = SseSink(self._request, status, headers, self._settings.stream_keepalive_seconds)
        self.status, self._sink = status, sink
        return sink

    async def write_out(self) -> None:
        if self._sink and not self._sink.has_started:
            with suppress(AgentDisconnected):
                await self._sink.write_out(self._request, self._cors.headers_for(self._request))

    def refuse(self, refused: Refused, request_id: RequestId | None) -> None:
        if self._sink and self._sink.has_started:
            raise refused
        self._refusal = refusal_response(refused, request_id)
        self.status, self._sink = self._refusal.status, None

    def response(self) -> web.StreamResponse:
        return self._sink.response() if self._sink else self._refusal
