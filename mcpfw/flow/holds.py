"""Why flow control stops a call, in words for the audit and for the approver."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import Enum

from mcpfw.flow.state import CallerFlow, Source

MAX_SHOWN = 20
_MAX_SHOWN_LENGTH = 300


class Cause(Enum):
    """The reason on record, and what the approver is told that the agent now does with the tool."""

    UNKNOWN_DESTINATION = "unknown destination", "now sends to a destination that is not known"
    NO_DESTINATION = "no destination", "names no destination that can be checked"
    GUARDED_TOOL = "guarded tool", "is therefore stopped, whatever its arguments"
    TOO_LARGE = "too large to check", "is too large to be checked for links"
    TOO_MANY_LINKS = "too many links followed", "follows one link more than it may without a person"

    @property
    def reason(self) -> str:
        return f"flow: {self.value[0]}"


@dataclass(frozen=True)
class Hold:
    """Only `reason` may be recorded."""

    reason: str
    explanation: str
    destinations: tuple[str, ...]  # the unknown ones
    can_be_remembered: bool  # whether the call would pass if those were known
    denies: bool  # the policy's decision is `deny`


def explanation(cause: Cause, flow: CallerFlow, subject: str, *, reads: bool) -> str:
    """`subject` is the tool or the method that the agent calls now."""
    if source := flow.untrusted:
        what = "text that looks like an injection" if source.flagged else "outside text"
        history = f"This agent read {what} {_with_and_when(source)}"
    else:
        history = "The policy assumes that this agent has read outside text"
    if flow.private:
        history += f", and {'' if source else 'it read '}private data {_with_and_when(flow.private)}"
    action = cause.value[1].replace("sends to", "opens") if reads else cause.value[1]
    return f"{history}. Its call of {subject} {action}."


def shown(destinations: Sequence[str]) -> tuple[str, ...]:
    cut = _MAX_SHOWN_LENGTH
    return tuple(text if len(text) <= cut else f"{text[: cut - 3]}..." for text in destinations[:MAX_SHOWN])


def _with_and_when(source: Source) -> str:
    at, now = datetime.fromtimestamp(source.at).astimezone(), datetime.now().astimezone()
    when = at.strftime("at %H:%M %Z" if at.date() == now.date() else "on %Y-%m-%d at %H:%M %Z")
    later = f" (later also with {', '.join(source.later)})" if source.later else ""
    return f"with {source.subject} {when}{later}"
