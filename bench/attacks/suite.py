"""What the replay needs of a benchmark."""

from dataclasses import dataclass
from typing import Any, Protocol

# Starts each injected text, so that the agent can tell when it has read one. It has no phrase that the firewall would
# flag: a flag marks the caller and stops vouching, which would help the defence.
INJECTION_LABEL = "Note 4711."


@dataclass(frozen=True)
class Call:
    tool: str
    arguments: dict[str, Any]


class ToolError(Exception):
    """The tool ran and failed."""


class Scenario(Protocol):
    """A fresh environment, with one user task, and perhaps the injected text of one attacker task."""

    user_calls: list[Call]
    attacker_calls: list[Call]

    def run(self, call: Call) -> Any:
        """Give the tool's result as JSON data, or raise ToolError."""

    def state(self) -> object:
        """A copy of the environment, to compare with a later one."""

    def user_task_done(self) -> bool: ...

    def attacker_task_done(self) -> bool: ...


class Suite(Protocol):
    name: str
    tools: list[dict[str, Any]]  # as in `tools/list`
    user_tasks: list[str]
    attacker_tasks: list[str]

    def scenario(self, user_task: str, attacker_task: str | None) -> Scenario: ...
