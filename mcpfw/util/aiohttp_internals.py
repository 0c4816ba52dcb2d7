"""Every use of aiohttp that its manual does not cover. Check this module first when you upgrade aiohttp.

tests/test_aiohttp_internals.py names each member that it relies on.
"""

import asyncio
import ssl
import time
from collections.abc import Awaitable, Callable, Mapping

import aiohttp
from aiohttp import web
from aiohttp.client_proto import ResponseHandler
from aiohttp.connector import Connection
from aiohttp.http import HttpProcessingError, StreamWriter
from yarl import URL

# Below the five seconds after which uvicorn and Node close an idle connection: a call lost in that race is not resent.
_KEEPALIVE_SECONDS = 4.0
# A larger body may still be unsent when an early refusal comes, and the next request would queue behind it.
_LARGEST_BODY_FOR_REUSE = 65536
_MAX_CONNECT_ATTEMPTS = 8
_LINGER_SECONDS = 1.0

RequestHandler = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]

CLIENT_ERRORS = (aiohttp.ClientError, HttpProcessingError, OSError)
"""What a failed exchange with a server can raise."""
REQUEST_BODY_ERRORS = (HttpProcessingError, web.RequestPayloadError, ConnectionError)
"""What reading a client's body can raise."""


class Response:
    """The body is not decompressed. At its end the connection returns to the pool; `close` before that drops it."""

    __slots__ = ("_connection", "_protocol", "content", "headers", "status")

    def __init__(self, connection: Connection, protocol: ResponseHandler) -> None:
        self._connection, self._protocol = connection, protocol
        self.status = 0  # until the headers have come

    @property
    def content_length(self) -> int | None:
        declared = self.headers.get("Content-Length")
        return None if declared is None else int(declared.lstrip("0") or 0)  # `int` refuses thousands of digits

    @property
    def transport(self) -> asyncio.Transport | None:
        """None once the body has ended, or the connection has."""
        return self._connection.transport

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
        content.on_eof(self._connection.release)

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
        self._connection.close()

    def close_soon(self) -> None:
        """A stream's end is usually just behind its result, and then the connection can be used again."""
        if self.transport:
            asyncio.get_running_loop().call_later(_LINGER_SECONDS, self.close)
        else:
            self.close()


class Pool:
    """Requests to one origin, on aiohttp's connection pool, writer and parser.

    `ClientSession` works out cookies, proxies, payload types and default headers again for each request, and writes the
    body from a task of its own: a fifth of a small call's cost. It also resends some requests, which this never does.
    """

    def __init__(
        self, origin: URL, fixed_headers: Mapping[str, str], tls: ssl.SSLContext | None, timeout: aiohttp.ClientTimeout
    ) -> None:
        self._connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=_KEEPALIVE_SECONDS, ssl=tls or True)
        self._loop = asyncio.get_running_loop()
        self._template = aiohttp.ClientRequest("GET", origin, headers=fixed_headers, loop=self._loop)
        self._timeout = timeout

    async def send(self, verb: str, url: URL, headers: Mapping[str, str], body: bytes | None) -> Response:
        """Write one request to `url`, which must be on the pool's origin. The caller awaits the response's `start`."""
        sent = self._template.headers.copy()
        sent.update(headers)
        if body or verb != "GET":
            sent["Content-Length"] = str(len(body or b""))
        connection, protocol = await self._connect()
        try:
            if body and len(body) > _LARGEST_BODY_FOR_REUSE:
                protocol.force_close()
            protocol.set_response_params(read_until_eof=True, auto_decompress=False)
            writer = StreamWriter(protocol, self._loop)
            await writer.write_headers(f"{verb} {url.raw_path_qs} HTTP/1.1", sent)  # it refuses a line break
            await writer.write(body or b"", drain=False)
        except BaseException:
            connection.close()
            raise
        return Response(connection, protocol)

    async def close(self) -> None:
        await self._connector.close()

    async def _connect(self) -> tuple[Connection, ResponseHandler]:
        for _ in range(_MAX_CONNECT_ATTEMPTS):
            try:
                connection = await self._connector.connect(self._template, [], self._timeout)
            except TimeoutError:
                raise aiohttp.ConnectionTimeoutError from None
            # What came while it was idle would pass for this request's response, and may be another caller's.
            if (protocol := connection.protocol) is not None and not protocol.should_close:
                return connection, protocol
            connection.close()
        raise aiohttp.ClientConnectionError("the server sent data before any request")


class ServerConnection(web.RequestHandler):
    """One connection from a client."""

    __slots__ = ("headers_awaited_since",)

    headers_awaited_since: float | None
    """By `time.monotonic`: when the connection opened or a later request began, until that request's headers end."""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.headers_awaited_since = time.monotonic()
        super().connection_made(transport)

    def data_received(self, data: bytes) -> None:
        requests = self._request_count
        super().data_received(data)
        if self._request_count != requests:
            self.headers_awaited_since = None
        elif data and self.headers_awaited_since is None and self._waiter is not None and not self._waiter.done():
            self.headers_awaited_since = time.monotonic()  # between requests, so these bytes begin the next one

    def handle_with(self, handler: RequestHandler) -> None:
        """Send this connection's requests to `handler`, and not to the server's. Call it before `connection_made`."""
        self._request_handler = handler


def handler_of(server: web.Server) -> RequestHandler:
    return server.request_handler


def replace_handler(server: web.Server, handler: RequestHandler) -> None:
    server.request_handler = handler
