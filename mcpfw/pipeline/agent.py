"""What the pipeline needs from a front end: an agent's request, and a way to answer it."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

from mcpfw.chain.replies import Inspection
from mcpfw.protocol.jsonrpc import RequestId
from mcpfw.protocol.messages import Caller
from mcpfw.protocol.refusals import Refused

MakeRoom = Callable[[int], Awaitable[None]]
"""Waits until a message of so many bytes may be held."""


class AgentDisconnected(Exception):
    """A sink raises this when nobody reads what it writes."""


class ReplySink(Protocol):
    """Where released messages go."""

    def add(self, message: bytes, inspection: Inspection) -> None:
        """Take one message that has passed inspection. What is not flushed is sent when the exchange ends."""
        ...


class StreamSink(ReplySink, Protocol):
    """A sink for a reply of many messages. Until it has started, a refusal can still replace the whole reply."""

    has_started: bool
    flush_by: float
    """The event loop's time at which the agent must next hear something."""

    @property
    def bytes_held(self) -> int: ...

    async def start(self) -> None: ...

    async def flush(self, *, keep_alive: bool = False) -> None:
        """Start, and write what is held. It waits while the agent is behind, which holds the server back."""
        ...


class RequestContent(Protocol):
    """All that a dry run needs of a request."""

    @property
    def verb(self) -> str: ...

    def forwarded_headers(self) -> Mapping[str, str]:
        """Those that go to the server, by lower-case name."""
        ...

    def read_body(self, make_room: MakeRoom) -> Awaitable[bytes]:
        """Raises `Refused` for a body that is too large or too slow."""
        ...


class AgentRequest(RequestContent, Protocol):
    @property
    def address(self) -> str: ...

    @property
    def receipt(self) -> str | None: ...

    @property
    def traceparent(self) -> str | None: ...

    @property
    def status(self) -> int | None:
        """The answer's HTTP status, or None while there is no answer."""
        ...

    def identify(self) -> Awaitable[Caller]:
        """Raises `Refused` if the agent may not call."""
        ...

    def confirm(self, caller: Caller) -> Caller:
        """`caller` as a reload has left it. Raises `Refused` if its key has been revoked, or has expired."""
        ...

    def key_expiry(self, caller: Caller) -> float | None:
        """The Unix time at which the caller's API key expires, if it does."""
        ...

    def open_reply(self, status: int, headers: dict[str, str]) -> ReplySink: ...

    def open_stream(self, status: int, headers: dict[str, str]) -> StreamSink: ...

    def write_out(self) -> Awaitable[None]:
        """Send what the sink holds now, and wait until the agent has taken it."""
        ...

    def refuse(self, refused: Refused, request_id: RequestId | None) -> None:
        """Answer with this in place of any reply. If a stream has started, it raises, to cut the connection."""
        ...


@dataclass(frozen=True)
class PreparedRequest:
    """The content of a request that no agent sent."""

    headers: Mapping[str, str]
    body: bytes
    verb: str = "POST"

    def forwarded_headers(self) -> Mapping[str, str]:
        return self.headers

    async def read_body(self, make_room: MakeRoom) -> bytes:
        return self.body
