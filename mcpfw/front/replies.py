"""Answers over HTTP: the JSON and SSE sinks, refusals, and the headers that mark a reply as untrusted."""

import asyncio
from collections.abc import Sequence

from aiohttp import web

from mcpfw.chain.replies import BLOCKED, CLEAN, Inspection
from mcpfw.pipeline.agent import AgentDisconnected
from mcpfw.protocol.jsonrpc import RequestId
from mcpfw.protocol.refusals import Refusal, Refused
from mcpfw.util.pieces import LARGE_BYTES

_UNTRUSTED = "Mcp-Firewall-Untrusted-Content"
_INSPECTION = "Mcp-Firewall-Output-Inspection"
_SIGNALS = "Mcp-Firewall-Output-Signals"
LABEL_HEADERS = (_UNTRUSTED, _INSPECTION, _SIGNALS)

_STREAMING = "streaming"
_HEADER_WAIT_SECONDS = 1.0
_KEEP_ALIVE = b": keep-alive\n\n"
_CLEAN_LABELS = {_UNTRUSTED: "true", _INSPECTION: CLEAN}


class BodySink:
    """It holds what it is given, and answers with all of that at once."""

    _stream: web.StreamResponse  # once it has started

    def __init__(self, status: int, headers: dict[str, str]) -> None:
        self.status, self._headers = status, headers
        self.has_started = False
        self.bytes_held = 0
        self._held: list[bytes] = []
        self._found = Inspection()

    def add(self, message: bytes, inspection: Inspection) -> None:
        self._held.append(message)
        self.bytes_held += len(message)
        if inspection.signals:
            self._found.note("", inspection.signals)

    def response(self) -> web.StreamResponse:
        if self.has_started:
            return self._stream
        return web.Response(status=self.status, body=b"".join(self._held), headers=self._whole_reply_headers())

    async def write_out(self, request: web.BaseRequest, more_headers: dict[str, str]) -> None:
        """Send now what `response` would give. A large reply counts against the budget until it has gone."""
        await self._start(request, self._whole_reply_headers() | more_headers)
        await self._write_held()

    def _whole_reply_headers(self) -> dict[str, str]:
        found = self._found
        labels = _label_headers(found.outcome, found.signals) if found.signals else _CLEAN_LABELS
        return {**self._headers, **labels, "Content-Length": str(self.bytes_held)}

    async def _start(self, request: web.BaseRequest, headers: dict[str, str]) -> None:
        self.has_started, self._stream = True, web.StreamResponse(status=self.status, headers=headers)
        try:
            await self._stream.prepare(request)
        except ConnectionError:
            raise AgentDisconnected from None

    async def _write_held(self) -> None:
        held = self._held if self.bytes_held > LARGE_BYTES else [b"".join(self._held)]
        self._held, self.bytes_held = [], 0
        try:
            for message in held:
                for start in range(0, len(message) or 1, LARGE_BYTES):
                    if start:
                        await asyncio.sleep(0)  # a write waits only for a slow agent
                    await self._stream.write(message[start : start + LARGE_BYTES])
        except ConnectionError:
            raise AgentDisconnected from None


class SseSink(BodySink):
    """The headers wait a second for the first message, so that they can say what the inspection found."""

    def __init__(
        self, request: web.BaseRequest, status: int, headers: dict[str, str], keep_alive_seconds: float
    ) -> None:
        super().__init__(status, headers | {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"})
        self._request, self._keep_alive_seconds = request, keep_alive_seconds
        self._now = asyncio.get_running_loop().time
        self.flush_by = self._now() + _HEADER_WAIT_SECONDS

    async def start(self) -> None:
        await self._start(self._request, self._headers | _label_headers(_STREAMING))

    async def flush(self, *, keep_alive: bool = False) -> None:
        if not self.has_started:
            await self.start()
        elif keep_alive:
            self._held.append(_KEEP_ALIVE)
        await self._write_held()
        self.flush_by = self._now() + self._keep_alive_seconds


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
