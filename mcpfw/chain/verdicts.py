"""What a filter answers. A verdict can only tighten what the filters before it decided.

`reason` and `signals` go in the audit and the log, so neither may quote the traffic.
"""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

from mcpfw.protocol.refusals import Refusal
from mcpfw.protocol.tree import Path


@dataclass(frozen=True, slots=True)
class Pass:
    """No objection."""

    reason: str = ""


@dataclass(frozen=True, slots=True)
class Flag:
    """Let it through, with signals."""

    signals: Sequence[str]
    _: KW_ONLY
    reason: str = ""


@dataclass(frozen=True, slots=True)
class Rewrite:
    """Send this whole message in the original's place. Its id, method and tool must stay as they are."""

    message: Any
    _: KW_ONLY
    signals: Sequence[str] = ()
    reason: str = ""


@dataclass(frozen=True, slots=True)
class RequireApproval:
    """The call goes on only if a person approves it. For request filters.

    `explanation` and `destinations` are for the approver, and are not recorded. `remember` says which remembered
    approval can answer it: one for the tool, those for all of `destinations`, or none.
    """

    reason: str
    _: KW_ONLY
    signals: Sequence[str] = ()
    explanation: str = ""
    destinations: Sequence[str] = ()
    remember: Literal["tool", "destination", "never"] = "tool"


@dataclass(frozen=True, slots=True)
class Refuse:
    """Refuse the call, or block the reply. `message` tells the agent why a call was refused, and is not recorded."""

    message: str = ""
    _: KW_ONLY
    signals: Sequence[str] = ()
    reason: str = ""
    refusal: Refusal = Refusal.DENIED
    data: Mapping[str, Any] | None = None
    retry_after_seconds: float = 1  # for RATE_LIMITED and OVERLOADED


Verdict = Pass | Flag | Rewrite | RequireApproval | Refuse


@dataclass(frozen=True, slots=True)
class Reported(Flag):
    """What a filter in report mode would have done."""

    _: KW_ONLY
    place: Path = ()


@dataclass(frozen=True, slots=True)
class HeldByPolicy(RequireApproval):
    """Several parts of the policy may ask for approval. The record names one, but a grant must answer them all."""

    _: KW_ONLY
    other_reasons: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Approved(Pass):
    """A receipt was spent on this call. It counts only from the approval filter."""

    _: KW_ONLY
    by: str
    message: Any  # what may be sent: the call without what the approver did not see
    was_held: bool = False


@dataclass(frozen=True, slots=True)
class RefuseAt(Refuse):
    """A refusal for one value of the request."""

    _: KW_ONLY
    place: Path  # its first step is a name of the protocol's, such as `arguments`


@dataclass(frozen=True, slots=True)
class Deferred(Refuse):
    """The call is not sent, and the client gets this result in place of an error."""

    _: KW_ONLY
    result: Mapping[str, Any]
