"""Every use of aiohttp that its manual does not cover. Check this module first when you upgrade aiohttp.

tests/test_aiohttp_internals.py names each member that it relies on.
"""

import asyncio
import re
import ssl
import time
from collections import deque
from collections.abc import Awaitable, Callable, Mapping
from typing import cast

import aiohttp
from aiohttp import web
from aiohttp.client_proto import ResponseHandler
from aiohttp.connector import Connection
from aiohttp.http import HttpProcessingError, StreamWriter
from aiohttp.http_exceptions import LineTooLong
from yarl import URL

MAX_HEADER_BYTES = 32768
"""Of one header, in either direction. A token that lists many groups is far past aiohttp's own 8 KB."""

# Below the five seconds after which uvicorn and Node close an idle connection: a call lost in that race is not resent.
_KEEPALIVE_SECONDS = 4.0
# A larger body may still be unsent when an early refusal comes, and the next request would queue behind it.
_LARGEST_BODY_FOR_REUSE = 65536
_MAX_CONNECT_ATTEMPTS = 8
_LINGER_SECONDS = 1.0
_KEEP_ALIVE_TIMEOUT = re.compile(r"\btimeout ?= ?([0-9]{1,9})", re.IGNORECASE)
_MAX_HEAD_BYTES = 1 << 20  # of all of a request's headers

RequestHandler = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]

CLIENT_ERRORS = (aiohttp.ClientError, HttpProcessingError, OSError)
"""What a failed exchange with a server can raise."""
REQUEST_BODY_ERRORS = (HttpProcessingError, web.RequestPayloadError, ConnectionError)
"""What reading a client's body can raise."""


def is_header_too_long(error: BaseException | None) -> bool:
    return isinstance(error, LineTooLong) or isinstance(getattr(error, "__cause__", None), LineTooLong)


class Response:
    """The body is not decompressed. At its end the connection returns to the pool; `close` before that drops it."""

    __slots__ = ("_connection", "_pool", "_protocol", "content", "headers", "is_on_reused_connection", "status")

    def __init__(self, pool: "Pool", connection: Connection, protocol: ResponseHandler, is_reused: bool) -> None:
        self._pool, self._protocol = pool, protocol
        self._connection: Connection | None = connection
        self.is_on_reused_connection = is_reused
        self.status = 0  # until the headers have come

    @property
    def content_length(self) -> int | None:
        declared = self.headers.get("Content-Length")
        return None if declared is None else int(declared.lstrip("0") or 0)  # `int` refuses thousands of digits

    @property
    def transport(self) -> asyncio.Transport | None:
        """None once the body has ended, or the connection has."""
        return self._connection.transport if self._connection else None

    @property
    def bytes_received(self) -> int:
        return self.content.total_bytes

    def on_end(self, callback: Callable[[], None]) -> None:
        """Call `callback` when the whole body has arrived."""
        self.content.on_eof(callback)

    async def start(self) -> None:
        """Wait for the status and headers, past any interim response."""
        try:
            message, content = await self._protocol.read()
            while 100 <= message.code < 200 and message.code != 101:
                message, content = await self._protocol.read()
            if message.code < 200:
                raise aiohttp.ClientConnectionError("not a status that can be relayed")
        except BaseException:
            self.close()
            raise
        self.status, self.headers, self.content = message.code, message.headers, content
        if "Keep-Alive" in self.headers:
            self._pool.heed_keep_alive(self.headers["Keep-Alive"])
        content.on_eof(self._release)

    def _release(self) -> None:
        if self._connection:
            self._pool.keep(self._connection)
            self._connection = None

    def read_ready(self) -> bytes | None:
        try:
            chunk = self.content.read_nowait()
        except OSError:
            raise
        except CLIENT_ERRORS as error:
            raise ConnectionResetError from error
        return chunk if chunk or self.content.at_eof() else None

    async def read(self) -> bytes:
        if (chunk := self.read_ready()) is not None:
            return chunk
        if self.transport is None:  # after bad framing, aiohttp closes the connection and does not tell the body
            raise ConnectionResetError
        try:
            return await self.content.readany()
        except OSError:
            raise
        except CLIENT_ERRORS as error:
            raise ConnectionResetError from error

    def interrupt(self, error: Exception) -> None:
        """Whoever waits for the headers or the body gets `error`."""
        (self.content if self.status else self._protocol).set_exception(error)

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def close_soon(self) -> None:
        """A stream's end is usually just behind its result, and then the connection can be used again."""
        if self.transport:
            asyncio.get_running_loop().call_later(_LINGER_SECONDS, self.close)
        else:
            self.close()


class Pool:
    """Requests to one origin, on aiohttp's connector, writer and parser.

    `ClientSession` works out cookies, proxies, payload types and default headers again for each request, and writes the
    body from a task of its own: a fifth of a small call's cost. It also resends some requests, which this never does.
    """

    def __init__(
        self,
        origin: URL,
        fixed_headers: Mapping[str, str],
        tls: ssl.SSLContext | None,
        timeout: aiohttp.ClientTimeout,
        proxy: URL | None = None,
    ) -> None:
        self._connector = aiohttp.TCPConnector(limit=0, ssl=tls or True)
        self._idle: deque[tuple[Connection, float]] = deque()  # each with the time since when; the oldest is first
        self._idle_seconds = _KEEPALIVE_SECONDS
        self._sweep: asyncio.TimerHandle | None = None
        self._loop = asyncio.get_running_loop()
        self._template = aiohttp.ClientRequest("GET", origin, headers=fixed_headers, loop=self._loop, proxy=proxy)
        # Outside a TLS tunnel, a proxy must be given the whole URL.
        self._target_prefix = str(origin.origin()) if proxy and origin.scheme == "http" else ""
        self._timeout = timeout

    async def send(
        self,
        verb: str,
        url: URL,
        headers: Mapping[str, str],
        body: bytes | None,
        before_write: Callable[[], None] | None = None,
        *,
        fresh: bool = False,
    ) -> Response:
        """Write one request to `url`, which must be on the pool's origin. The caller awaits the response's `start`."""
        reused = None if fresh else self._reuse()
        connection = reused or await self._connect()
        protocol = cast(ResponseHandler, connection.protocol)
        response = Response(self, connection, protocol, reused is not None)
        sent = self._template.headers.copy()  # after connecting, which adds a proxy's credential
        sent.update(headers)
        if body or verb != "GET":
            sent["Content-Length"] = str(len(body or b""))
        try:
            if before_write:
                before_write()
            if body and len(body) > _LARGEST_BODY_FOR_REUSE:
                protocol.force_close()
            protocol.set_response_params(read_until_eof=True, auto_decompress=False, max_field_size=MAX_HEADER_BYTES)
            writer = StreamWriter(protocol, self._loop)
            request_line = f"{verb} {self._target_prefix}{url.raw_path_qs} HTTP/1.1"
            await writer.write_headers(request_line, sent)  # it refuses a line break
            await writer.write(body or b"", drain=False)
        except BaseException:
            connection.close()
            raise
        return response

    def heed_keep_alive(self, header: str) -> None:
        """Give an idle connection up well before the server says that it will."""
        if found := _KEEP_ALIVE_TIMEOUT.search(header):
            seconds = int(found[1])
            self._idle_seconds = min(_KEEPALIVE_SECONDS, max(seconds - 1, seconds / 2, 0.01))

    def keep(self, connection: Connection) -> None:
        """For the next request, if it is fit for one."""
        if _is_fit(connection):
            self._idle.append((connection, time.monotonic()))
            self._sweep = self._sweep or self._loop.call_later(self._idle_seconds, self._close_expired)
        else:
            connection.close()

    async def close(self) -> None:
        if self._sweep:
            self._sweep.cancel()
        while self._idle:
            self._idle.pop()[0].close()
        await self._connector.close()

    def _close_expired(self) -> None:
        while self._idle and time.monotonic() - self._idle[0][1] >= self._idle_seconds:
            self._idle.popleft()[0].close()
        self._sweep = self._loop.call_later(self._idle_seconds, self._close_expired) if self._idle else None

    def _reuse(self) -> Connection | None:
        while self._idle:
            connection, since = self._idle.pop()
            if time.monotonic() - since < self._idle_seconds and _is_fit(connection):
                return connection
            connection.close()
        return None

    async def _connect(self) -> Connection:
        for _ in range(_MAX_CONNECT_ATTEMPTS):
            try:
                connection = await self._connector.connect(self._template, [], self._timeout)
            except TimeoutError:
                raise aiohttp.ConnectionTimeoutError from None
            if _is_fit(connection):
                return connection
            connection.close()
        raise aiohttp.ClientConnectionError("the server sent data before any request")


def _is_fit(connection: Connection) -> bool:
    """What came while it was idle would pass for the next request's response, and may be another caller's."""
    return not connection.closed and not cast(ResponseHandler, connection.protocol).should_close


class ServerConnection(web.RequestHandler):
    """One connection from a client."""

    __slots__ = ("_head_bytes", "headers_awaited_since")

    headers_awaited_since: float | None
    """By `time.monotonic`: when the connection opened or a later request began, until that request's headers end."""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.headers_awaited_since, self._head_bytes = time.monotonic(), 0
        super().connection_made(transport)

    def data_received(self, data: bytes) -> None:
        requests = self._request_count
        super().data_received(data)
        if self._request_count != requests:
            self.headers_awaited_since, self._head_bytes = None, 0
        elif self.headers_awaited_since is not None:
            self._head_bytes += len(data)
            if self._head_bytes > _MAX_HEAD_BYTES:
                self.force_close()
        elif data and self._waiter is not None and not self._waiter.done():
            self.headers_awaited_since = time.monotonic()  # between requests, so these bytes begin the next one

    def handle_error(
        self, request: web.BaseRequest, status: int = 500, exc: BaseException | None = None, message: str | None = None
    ) -> web.StreamResponse:
        if not is_header_too_long(exc):
            return super().handle_error(request, status, exc, message)
        response = self.refuse_long_header()
        response.force_close()
        return response

    def refuse_long_header(self) -> web.StreamResponse:
        return web.Response(status=431)

    def handle_with(self, handler: RequestHandler) -> None:
        """Send this connection's requests to `handler`, and not to the server's. Call it before `connection_made`."""
        self._request_handler = handler


def handler_of(server: web.Server) -> RequestHandler:
    return server.request_handler


def replace_handler(server: web.Server, handler: RequestHandler) -> None:
    server.request_handler = handler
