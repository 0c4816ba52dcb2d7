"""What is known about one server, in a form that workers and replicas can merge. It decides no call."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

from mcpfw.catalog.compare import Status
from mcpfw.catalog.differences import MAX_NEW_TOOLS, ToolDrift
from mcpfw.catalog.drift import MAX_KEPT_BYTES

_MAX_CLOCK_LEAD_SECONDS = 60


class Check(NamedTuple):
    """One listing of the tools by the firewall itself."""

    ended_at: float
    problem: str | None  # it quotes nothing that the server wrote


@dataclass(frozen=True)
class Findings:
    """A time of 0 means never."""

    found: Mapping[str | None, ToolDrift] = field(default_factory=dict)  # by tool name; None is the instructions
    compared_at: float = 0  # of a whole list
    instructions_compared_at: float = 0
    last_check: Check | None = None
    last_failure: Check | None = None

    def updated_with(self, other: Self) -> "Findings":
        """The later sighting of each thing counts, so a process that has seen nothing new changes nothing."""
        older, newer = (self, other) if _is_later(other.compared_at, self.compared_at) else (other, self)
        found = {name: drift for name, drift in newer.found.items() if name is not None}
        for name, drift in older.found.items():
            # Only part of a list can have shown something after the last whole list.
            if name is not None and drift.since > max(newer.compared_at, found[name].since if name in found else 0):
                found[name] = drift
        of_instructions = other if _is_later(other.instructions_compared_at, self.instructions_compared_at) else self
        instructions = of_instructions.found.get(None)
        latest = [*([(None, instructions)] if instructions else []), *sorted(found.items(), key=_new_tools_last)]
        return Findings(
            _bounded([(name, _joined(drift, self.found.get(name), other.found.get(name))) for name, drift in latest]),
            newer.compared_at,
            of_instructions.instructions_compared_at,
            _later_check(self.last_check, other.last_check),
            _later_check(self.last_failure, other.last_failure),
        )

    def with_quarantines(self, quarantines: Mapping[str, ToolDrift]) -> Self:
        """Quarantines are shared by rules of their own, and hold whatever the latest list said."""
        held = {name: _joined(drift, self.found.get(name)) for name, drift in quarantines.items()}
        return replace(self, found=dict(self.found) | dict(held.items()))

    def as_json(self) -> dict[str, Any]:
        return {
            "found": [[name, d.status, d.digest, d.diff, d.since, d.live] for name, d in self.found.items()],
            "compared_at": self.compared_at,
            "instructions_compared_at": self.instructions_compared_at,
            "last_check": self.last_check and list(self.last_check),
            "last_failure": self.last_failure and list(self.last_failure),
        }

    @classmethod
    def from_json(cls, value: Mapping[str, Any]) -> Self:
        return cls(
            {
                name: ToolDrift(Status(status), digest, tuple(diff), since, live)
                for name, status, digest, diff, since, live in value["found"]
            },
            value["compared_at"],
            value["instructions_compared_at"],
            value["last_check"] and Check(*value["last_check"]),
            value["last_failure"] and Check(*value["last_failure"]),
        )


def _is_later(moment: float, known: float) -> bool:
    """A time from a clock that ran far ahead must not hide everything that is seen afterwards."""
    return moment > known or (moment > 0 and known > time.time() + _MAX_CLOCK_LEAD_SECONDS)


def _later_check(known: Check | None, other: Check | None) -> Check | None:
    return other if other and _is_later(other.ended_at, known.ended_at if known else 0) else known


def _new_tools_last(entry: tuple[str, ToolDrift]) -> tuple[bool, str]:
    return entry[1].status is Status.NEW, entry[0]


def _joined(drift: ToolDrift, *candidates: ToolDrift | None) -> ToolDrift:
    """The first record of the same change, with any details that only another record of it has."""
    same = [*(each for each in candidates if each is not None and each == drift), drift]
    diff = next((each.diff for each in same if each.diff), ())
    return replace(same[0], diff=diff, live=next((each.live for each in same if each.live), ""))


def _bounded(entries: list[tuple[str | None, ToolDrift]]) -> dict[str | None, ToolDrift]:
    kept, room, new_tools = {}, MAX_KEPT_BYTES, 0
    for name, drift in entries:
        new_tools += drift.status is Status.NEW
        if new_tools > MAX_NEW_TOOLS:
            break
        kept[name] = drift if drift.size <= room else replace(drift, live="")
        room -= kept[name].size
    return kept
