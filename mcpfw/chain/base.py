"""The classes that a filter derives from."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Mapping, Sequence
from typing import Any, ClassVar, Generic, TypeVar

from mcpfw.chain.setup import Setup
from mcpfw.chain.verdicts import Verdict
from mcpfw.protocol.messages import Call, Reply

SetupT = TypeVar("SetupT")


class Filter(Generic[SetupT]):
    signals: ClassVar[frozenset[str]] = frozenset()
    """Every signal that it may raise. Any other is a failure, so that records and metrics stay bounded."""

    options_schema: ClassVar[Mapping[str, Any]] = {"type": "object", "additionalProperties": False}
    """A JSON Schema (draft 7) for its `options` in the policy. It is checked at start-up."""

    blocking: ClassVar[bool] = False
    """Whether its plain hooks are to run in a thread, since they wait on a file or the network."""

    def __init__(self, setup: SetupT) -> None:
        """Raise `ValueError` to stop start-up with a reason."""
        self.setup = setup


class RequestFilter(Filter[Setup], ABC):
    @abstractmethod
    def on_request(self, call: Call) -> Verdict | Awaitable[Verdict]:
        """Judge a message from the client. It may run several times for one call. It may be `async def`."""

    def on_sent(self, call: Call) -> Awaitable[None] | None:
        """Runs once, when the call has been written to the server. It may be `async def`."""
        return None


class ResponseFilter(Filter[Setup], ABC):
    @abstractmethod
    def on_response(self, call: Call, reply: Reply) -> Verdict | Awaitable[Verdict]:
        """Judge one message from the upstream. It may be `async def`."""

    def on_release(self, call: Call, reply: Reply, signals: Sequence[str]) -> Awaitable[None] | None:
        """Runs once for a message that every filter has passed, before the client gets it. It may be `async def`."""
        return None
