"""A stdio server, made to look like a Streamable HTTP server, so that one pipeline serves both."""

from collections.abc import Iterable
from contextlib import suppress
from types import TracebackType
from typing import Any, Self

from mcpfw.config.servers import Command
from mcpfw.protocol import headers
from mcpfw.protocol.paths import DEFAULT_SERVER
from mcpfw.protocol.refusals import Refusal, Refused
from mcpfw.protocol.revisions import MODERN
from mcpfw.upstream.stdio.channel import ChannelEnded
from mcpfw.upstream.stdio.pool import Pool
from mcpfw.upstream.stdio.shared import use_initialize
from mcpfw.upstream.stdio.streams import Stream
from mcpfw.upstream.transport import Outgoing, Response

_TRIES = 2  # a process may end while a call waits to be written


class StdioTransport:
    """Use it as an async context manager. Processes start when they are needed, and have all ended when it is left."""

    fetched_tokens: tuple[str, ...] = ()
    sign_ins = None

    def __init__(self, command: Command, own_secrets: Iterable[str] = (), server: str = DEFAULT_SERVER) -> None:
        self.start_seconds = command.start_timeout_seconds
        self._pool = Pool(command, server, tuple(own_secrets))

    def health(self) -> dict[str, Any]:
        return self._pool.health()

    def retire(self) -> None:
        self._pool.retire()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        await self._pool.close()

    async def send(self, message: Outgoing) -> Response:
        if message.headers.get(headers.VERSION_KEY) == MODERN:
            return await self._send_modern(message)
        try:
            if message.value.get("method") == "initialize" and "id" in message.value:
                return await self._pool.start_session(message.caller).initialize(message)
            return await self._send_in_session(message)
        except ChannelEnded:
            raise _unknown_session() from None

    async def _send_modern(self, message: Outgoing) -> Response:
        pool, caller, method = self._pool, message.caller, message.value.get("method")
        if message.verb == "DELETE" and caller is None:
            if None in pool.shared:
                pool.shared[None].retire()
            return Stream.whole(200)
        if message.verb != "POST":
            raise Refused(Refusal.WRONG_HTTP_METHOD, "use POST", headers={"Allow": "POST"})
        if method is None or "id" not in message.value:
            # Nothing says which client sent it, so a cancellation could hit another client's request.
            return Stream.whole(202)
        if method == "server/discover" and caller is not None and pool.era.is_old:
            return use_initialize(message)
        for _ in range(_TRIES):
            with suppress(ChannelEnded):
                return await (pool.shared.get(caller) or pool.start_shared(caller)).ask(message)
            if message.before_write:
                message.before_write()  # if a reload ended the process, the call moves to the server's new entry
        raise Refused(Refusal.UPSTREAM_UNREACHABLE, "its process keeps ending; the call was not sent")

    async def _send_in_session(self, message: Outgoing) -> Response:
        session_id = message.headers.get(headers.SESSION_KEY)
        if session_id is None:
            raise Refused(Refusal.BAD_ENVELOPE, f"{headers.SESSION} is missing; start with initialize")
        session = self._pool.sessions.get(session_id)
        if session is None or session.caller != message.caller:
            raise _unknown_session()
        if message.verb == "POST":
            return await session.post(message)
        for callback in filter(None, (message.before_write, message.on_written)):
            callback()
        if message.verb == "GET":
            return session.listen(message.max_reply_bytes)
        session.end()
        return Stream.whole(200)


def _unknown_session() -> Refused:
    return Refused(
        Refusal.UNKNOWN_SESSION, "this caller has no such session, or its process has ended; initialize a new one"
    )
