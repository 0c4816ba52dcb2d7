"""Answers over HTTP: the JSON and SSE sinks, refusals, and the headers that mark a reply as untrusted."""

import asyncio
from collections.abc import Sequence

from aiohttp import web

from mcpfw.chain.replies import BLOCKED, CLEAN, Inspection
from mcpfw.pipeline.agent import AgentDisconnected
from mcpfw.protocol.jsonrpc import RequestId
from mcpfw.protocol.refusals import Refusal, Refused

_UNTRUSTED = "Mcp-Firewall-Untrusted-Content"
_INSPECTION = "Mcp-Firewall-Output-Inspection"
_SIGNALS = "Mcp-Firewall-Output-Signals"
LABEL_HEADERS = (_UNTRUSTED, _INSPECTION, _SIGNALS)

_STREAMING = "streaming"
_HEADER_WAIT_SECONDS = 1.0
_KEEP_ALIVE = b": keep-alive\n\n"
_CLEAN_LABELS = {_UNTRUSTED: "true", _INSPECTION: CLEAN}


class JsonSink:
    has_started = False

    def __init__(self, status: int, headers: dict[str, str]) -> None:
        self.status = status
        self._headers = headers
        self._body: bytes | None = None
        self._labels = _CLEAN_LABELS

    def add(self, message: bytes, inspection: Inspection) -> None:
        self._body = message
        if inspection.signals:
            self._labels = _label_headers(inspection.outcome, inspection.signals)

    def response(self) -> web.StreamResponse:
        return web.Response(status=self.status, body=self._body, headers=self._headers | self._labels)


class SseSink:
    """The headers wait a second for the first message, so that they can say what the inspection found."""

    def __init__(
        self, request: web.BaseRequest, status: int, headers: dict[str, str], keep_alive_seconds: float
    ) -> None:
        self.status = status
        self.has_started = False
        self._request, self._keep_alive_seconds = request, keep_alive_seconds
        self._headers = headers | {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
        self._now = asyncio.get_running_loop().time
        self.flush_by = self._now() + _HEADER_WAIT_SECONDS
        self._held = bytearray()
        self._found = Inspection()

    @property
    def bytes_held(self) -> int:
        return len(self._held)

    def add(self, message: bytes, inspection: Inspection) -> None:
        self._held += message
        if inspection.signals:
            self._found.note("", inspection.signals)

    async def start(self) -> None:
        self.has_started = True
        self._stream = web.StreamResponse(status=self.status, headers=self._headers | _label_headers(_STREAMING))
        try:
            await self._stream.prepare(self._request)
        except ConnectionError:
            raise AgentDisconnected from None

    async def flush(self, *, keep_alive: bool = False) -> None:
        if not self.has_started:
            await self.start()
        elif keep_alive:
            self._held += _KEEP_ALIVE
        data = bytes(self._held)
        self._held.clear()
        try:
            await self._stream.write(data)
        except ConnectionError:
            raise AgentDisconnected from None
        self.flush_by = self._now() + self._keep_alive_seconds

    def response(self) -> web.StreamResponse:
        if self.has_started:
            return self._stream
        sent = self._headers | _label_headers(self._found.outcome, self._found.signals)
        return web.Response(status=self.status, body=bytes(self._held), headers=sent)


def refusal_response(refused: Refused, request_id: RequestId | None) -> web.Response:
    status, sent = refused.status, {"Content-Type": "application/json", **refused.headers}
    if refused.refusal is Refusal.REPLY_BLOCKED and refused.data:
        sent |= _label_headers(BLOCKED, refused.data["signals"])
    if status == 200 and request_id is None:
        status = 400  # clients read no body after a notification, so only the status can say that it was refused
    return web.Response(status=status, body=refused.body(request_id), headers=sent)


def _label_headers(outcome: str, signals: Sequence[str] = ()) -> dict[str, str]:
    labels = _CLEAN_LABELS | {_INSPECTION: outcome}
    if signals:
        labels[_SIGNALS] = ",".join(signals)
    return labels
