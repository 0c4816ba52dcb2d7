"""A child's messages for one request, in the form of an HTTP response."""

import asyncio
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from time import monotonic
from typing import Any

from mcpfw.protocol.inspector import EVENT_STREAM
from mcpfw.protocol.jsonrpc import RequestId
from mcpfw.protocol.refusals import Refused

_FULL_BYTES = 262144
_JSON = {"Content-Type": "application/json"}
_EVENTS = {"Content-Type": EVENT_STREAM}


def _nothing(*arguments: object) -> None:
    pass


class Stream:
    """A `Response`. It is one JSON body if the answer is the first thing to come, and SSE otherwise."""

    def __init__(self, limit: int = 0, on_close: Callable[[Any], None] = _nothing) -> None:
        self.status = 200
        self.headers: Mapping[str, str] = _EVENTS
        self.content_length: int | None = None
        self.limit = limit  # for one message
        self.is_open = False  # its status and headers are final
        self.on_drained: Callable[[], None] | None = None
        self.on_close = on_close
        self._chunks: deque[bytes | memoryview] = deque()
        self.bytes_held = 0
        self.is_over = False
        self._error: Exception | None = None
        self._wake_up: asyncio.Future[None] | None = None

    @classmethod
    def whole(cls, status: int, body: bytes = b"") -> "Stream":
        stream = cls()
        stream.answer(body, status)
        return stream

    @property
    def is_full(self) -> bool:
        return self.bytes_held > _FULL_BYTES

    def open(self) -> None:
        self.is_open = True
        if self._wake_up and not self._wake_up.done():
            self._wake_up.set_result(None)

    def add(self, message: bytes) -> None:
        """`message` is valid JSON, so a CR in it is white space. In SSE, a CR would end the line."""
        self._keep(b"event: message\ndata: ", message.replace(b"\r", b" "), b"\n\n")
        self.open()

    def answer(self, message: bytes, status: int = 200) -> None:
        if self.is_open:
            self.add(message)
        else:
            self.status, self.headers, self.content_length = status, _JSON, len(message)
            self._keep(message)
        self.end()

    def end(self, error: Exception | None = None) -> None:
        """`error` is raised when all that came before it has been read."""
        self.is_over, self._error = True, error
        self.open()

    async def opened(self) -> None:
        """Raises `Refused` if it failed before anything came."""
        if not self.is_open:
            await self._wait()
        if isinstance(self._error, Refused) and not self._chunks:
            raise self._error

    async def read(self) -> bytes:
        while (chunk := self.read_ready()) is None:
            await self._wait()
        return chunk

    def read_ready(self) -> bytes | None:
        if self._chunks:
            return self._take()
        if self._error:
            error, self._error = self._error, None  # its traceback would keep this stream alive
            raise error
        return b"" if self.is_over else None

    def close(self) -> None:
        on_close, self.on_close = self.on_close, _nothing
        on_close(self)
        self.drop_rest(self._error)

    def drop_rest(self, error: Exception | None) -> None:
        """Its reader gets `error` in place of what it has not read."""
        self._chunks.clear()
        self.bytes_held, self._error = 0, error
        self._note_drained()

    def close_soon(self) -> None:
        if self.is_over:
            self.on_close = _nothing
        self.close()

    def _keep(self, *chunks: bytes) -> None:
        self._chunks += filter(None, chunks)
        self.bytes_held += sum(map(len, chunks))

    def _take(self) -> bytes:
        """A large message goes in parts, as from a socket, so that its reader can wait for room between them."""
        parts, room = [], _FULL_BYTES
        while self._chunks and room:
            if len(part := self._chunks.popleft()) > room:
                self._chunks.appendleft(memoryview(part)[room:])
                part = part[:room]
            parts.append(part)
            room -= len(part)
        data = b"".join(parts)
        self.bytes_held -= len(data)
        if not self._chunks:
            self._note_drained()
        return data

    def _note_drained(self) -> None:
        if on_drained := self.on_drained:
            self.on_drained = None
            on_drained()

    def _wait(self) -> asyncio.Future[None]:
        self._wake_up = asyncio.get_running_loop().create_future()
        return self._wake_up


@dataclass(slots=True)
class Request:
    """A request as its client sent it."""

    id: RequestId
    method: str
    progress_token: Any
    is_listening: bool


class CallStream(Stream):
    """The response to a request that the child has been sent."""

    def __init__(self, request: Request, sent_id: RequestId, limit: int, on_close: Callable[[Any], None]) -> None:
        super().__init__(limit, on_close)
        self.request = request
        self.sent_id = sent_id  # the id that the child knows it by
        self.key = str(sent_id)  # some servers answer request 1 with the id "1"
        self.sent_at = self.heard_at = monotonic()
        self.doubt: tuple[float, str] | None = None  # when an unreadable line may have been its answer, and the signal

    def note_doubt(self, signal: str) -> None:
        self.doubt = self.doubt or (monotonic(), signal)
