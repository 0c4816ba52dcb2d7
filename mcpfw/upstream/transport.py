"""How messages reach a server. The pipeline and discovery know a server only through these protocols."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Protocol

from mcpfw.protocol.refusals import Refusal, Refused
from mcpfw.util import log
from mcpfw.util.errors import Unavailable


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

    def close(self) -> None:
        """Give the rest of the body up. To the server, that cancels the request."""
        ...

    def close_soon(self) -> None:
        """Like `close`, for a request whose result has been accepted."""
        ...


@dataclass(slots=True)
class Outgoing:
    """One message for a server."""

    verb: str  # POST for a message, GET to open a stream, or DELETE to end a session
    headers: Mapping[str, str]  # the protocol's own are in lower case
    body: bytes | None = None
    cookies: str = ""  # the session's
    is_listening: bool = False  # its response has no idle timeout
    is_repeatable: bool = False  # it may be sent again if it meets a dead connection
    before_write: Callable[[], None] | None = None  # the last moment to stop it, by raising
    on_written: Callable[[], None] | None = None
    caller: str | None = None  # None: the firewall's own listing of the tools
    used_sign_in: "SignInState | None" = None  # the transport sets it
    # HTTP needs none of the rest.
    value: Mapping[str, Any] = field(default_factory=dict)  # `body`, parsed
    max_reply_bytes: int = 0  # the largest message that may answer it


class SignInStatus(StrEnum):
    SIGNED_IN = "signed in"
    SIGNED_OUT = "signed out"
    EXPIRED = "expired"
    REVOKED = "revoked"
    NEEDS_SCOPE = "needs more rights"


@dataclass(frozen=True)
class SignInState:
    caller: str | None  # None: the operator
    status: SignInStatus
    signed_in_at: float | None = None
    secrets: tuple[str, ...] = field(default=(), repr=False)  # no reply may reveal one


class SignIns(Protocol):
    """The sign-ins of people to one server. A `caller` of None is the firewall itself."""

    async def require(self, caller: str | None) -> None:
        """Raises `Refused` unless there is a token for this caller's messages."""
        ...

    async def state(self, caller: str | None) -> SignInState:
        """Of the sign-in that this caller's messages use."""
        ...

    async def states(self) -> list[SignInState]:
        """The operator's comes first."""
        ...


class Transport(Protocol):
    """It holds the server's address and credentials."""

    @property
    def sign_ins(self) -> SignIns | None: ...

    @property
    def fetched_tokens(self) -> tuple[str, ...]:
        """Secrets that it obtained while running. No reply may reveal one."""
        ...

    @property
    def start_seconds(self) -> float:
        """How long the server may take to start. It is 0 unless the transport starts it."""
        ...

    def health(self) -> dict[str, Any]:
        """For operators only, since it may quote the server. It is empty for HTTP.

        For stdio: `processes`, `problem` and `stderr` (text or None), `retry_in_seconds` and `skipped_lines`.
        """
        ...

    def retire(self) -> None:
        """A reload has taken it out of use. It ends what would wait for more messages, and lets other calls finish."""
        ...

    async def send(self, message: Outgoing) -> Response:
        """Raises `Refused` if there is no response to relay. The callbacks run for each write, as after a redirect."""
        ...


@dataclass(eq=False)
class RefusedWithQuote(Refused):
    """Its `detail` quotes the server, so only an operator may read it."""

    detail_for_agents: str = ""


class CredentialRefused(Refused):
    """The server wants a credential, or another one."""


class SignInNeeded(CredentialRefused):
    """If a caller can sign in by itself, `data` has the `url` at which."""


async def try_to_send(transport: Transport, message: Outgoing, seconds: float) -> None:
    """For a message whose answer does not matter."""
    with suppress(Refused, TimeoutError, Unavailable):
        async with asyncio.timeout(seconds):
            (await transport.send(message)).close()


def connection_lost(error: BaseException) -> Refused:
    """What the caller is told when the server fails after the call was sent."""
    cause = error.__cause__ if type(error) is ConnectionResetError else None  # the transport's own error
    log.degraded("upstream_failed", error=type(cause or error).__name__)
    if isinstance(error, TimeoutError):
        return Refused(Refusal.UPSTREAM_TIMEOUT, "silent for UPSTREAM_IDLE_TIMEOUT_SECONDS; the call may have run")
    return Refused(Refusal.UPSTREAM_UNREACHABLE, "the connection broke off; the call may have run")
