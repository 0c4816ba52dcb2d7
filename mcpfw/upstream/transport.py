"""How messages reach a server. The pipeline and discovery know a server only through these two protocols."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

from mcpfw.protocol.refusals import Refusal, Refused
from mcpfw.util import log


class Response(Protocol):
    """A server's answer to one message, with its body still unread.

    Reading raises `TimeoutError` if the server is silent for too long, and another `OSError` if it breaks off.
    """

    @property
    def status(self) -> int: ...

    @property
    def headers(self) -> Mapping[str, str]:
        """`Content-Type` says whether the body is one message or a stream of SSE events."""
        ...

    @property
    def content_length(self) -> int | None: ...

    async def read(self) -> bytes:
        """The next chunk of the body. It is empty at the end."""
        ...

    def read_ready(self) -> bytes | None:
        """Like `read`, but it gives None where that would wait."""
        ...

    def interrupt(self, error: Exception) -> None:
        """Make the read that is waiting, or else the next one, raise `error`."""
        ...

    def close(self) -> None:
        """Give the rest of the body up. To the server, that cancels the request."""
        ...

    def close_soon(self) -> None:
        """Like `close`, for a request that has had its result."""
        ...


class Transport(Protocol):
    """It holds the server's address and credentials."""

    @property
    def fetched_tokens(self) -> tuple[str, ...]:
        """Secrets that it obtained while running. No reply may reveal one."""
        ...

    async def send(
        self,
        verb: str,
        headers: Mapping[str, str],
        body: bytes | None = None,
        *,
        listening: bool = False,
        on_sent: Callable[[], None] | None = None,
    ) -> Response:
        """Send one message, and never retry it. Raises `Refused` if there is no response to relay.

        `verb` is POST for a message, GET to open a stream, or DELETE to end a session. A `listening` response has no
        idle timeout. `on_sent` is called once, as soon as the message has been written.
        """
        ...


@dataclass(eq=False)
class RefusedWithQuote(Refused):
    """Its `detail` quotes the server, so only an operator may read it."""

    detail_for_agents: str = ""


def connection_lost(error: BaseException) -> Refused:
    """What the caller is told when the server fails after the call was sent."""
    cause = error.__cause__ if type(error) is ConnectionResetError else None  # the transport's own error
    log.degraded("upstream_failed", error=type(cause or error).__name__)
    if isinstance(error, TimeoutError):
        return Refused(Refusal.UPSTREAM_TIMEOUT, "silent for UPSTREAM_IDLE_TIMEOUT_SECONDS; the call may have run")
    return Refused(Refusal.UPSTREAM_UNREACHABLE, "the connection broke off; the call may have run")
