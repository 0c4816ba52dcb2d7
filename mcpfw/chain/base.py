"""The classes that a filter derives from, and what it is given at start-up."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

from mcpfw.catalog.model import Catalog
from mcpfw.chain.verdicts import Verdict
from mcpfw.policy.model import Policy
from mcpfw.policy.opa.wire import OpaResult
from mcpfw.protocol.messages import Call, Reply
from mcpfw.scanning.injection import InjectionScanner
from mcpfw.scanning.secrets import SecretScanner


class Approvals(Protocol):
    async def settle(self, call: Call) -> Verdict:
        """Spend a person's approval on `call`, or say how to get one."""
        ...


class Opa(Protocol):
    async def ask(self, call: Call) -> OpaResult: ...


@dataclass(frozen=True, kw_only=True)
class Setup:
    """A filter's own options, and the parts of the firewall that it may consult."""

    options: Mapping[str, Any]
    policy: Policy
    catalog: Catalog
    secrets: SecretScanner
    injection: InjectionScanner
    approvals: Approvals
    opa: Opa | None = None


class Filter:
    signals: ClassVar[frozenset[str]] = frozenset()
    """Every signal that it may raise. Any other is a failure, so that records and metrics stay bounded."""

    options_schema: ClassVar[Mapping[str, Any]] = {"type": "object", "additionalProperties": False}
    """A JSON Schema (draft 7) for its `options` in the policy. It is checked at start-up."""

    blocking: ClassVar[bool] = False
    """Whether its plain hook is to run in a thread, since it waits on a file or the network."""

    def __init__(self, setup: Setup) -> None:
        """Raise `ValueError` to stop start-up with a reason."""
        self.setup = setup


class RequestFilter(Filter, ABC):
    @abstractmethod
    def on_request(self, call: Call) -> Verdict | Awaitable[Verdict]:
        """Judge a message from the client. It may be `async def`."""


class ResponseFilter(Filter, ABC):
    @abstractmethod
    def on_response(self, call: Call, reply: Reply) -> Verdict | Awaitable[Verdict]:
        """Judge one message from the upstream. It may be `async def`."""
