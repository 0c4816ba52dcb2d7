"""A file of calls, each with the decision that the policy's author expects."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mcpfw.config.files import Schema, YamlFile
from mcpfw.policy.decisions import DECISIONS, Decision, Marks
from mcpfw.protocol.messages import ANONYMOUS, Caller
from mcpfw.protocol.revisions import TARGET_PARAMETER
from mcpfw.util.errors import suggestion

_TEXT = {"type": "string", "minLength": 1}
_EARLIER_CALL = {
    "type": ["string", "object"],
    "minLength": 1,
    "additionalProperties": False,
    "required": ["tool"],
    "properties": {"server": _TEXT, "tool": _TEXT, "arguments": {"type": "object"}, "reply": {}},
}
_CASE = {
    "type": "object",
    "additionalProperties": False,
    "properties": {
        **dict.fromkeys(("name", "server", "tool", "method", "target", "caller", "expect", "rule"), _TEXT),
        "arguments": {"type": "object"},
        "groups": {"type": "array", "items": _TEXT},
        "marks": {"type": "array", "items": {"enum": list(Marks._fields)}},
        "after": {"type": "array", "items": _EARLIER_CALL},
    },
}
_SCHEMA = {
    "type": "object",
    "additionalProperties": False,
    "properties": {"version": {"enum": ["1", 1]}, "cases": {"type": ["array", "null"], "items": _CASE}},
}


@dataclass(frozen=True)
class EarlierCall:
    tool: str
    server: str | None = None
    arguments: dict[str, Any] = field(default_factory=dict)
    reply: Any = ""  # text, or data that the tool returns as JSON


@dataclass(frozen=True)
class History:
    """What a caller has done before a call, as far as flow control needs to know."""

    marks: Sequence[str] = ()
    calls: Sequence[EarlierCall] = ()


@dataclass(frozen=True)
class DescribedCall:
    place: str  # in a file; empty on the command line
    server: str | None
    method: str
    target: str | None
    arguments: dict[str, Any] | None
    caller: Caller
    history: History

    @property
    def tool(self) -> str | None:
        return self.target if self.method == "tools/call" else None

    @property
    def steps(self) -> list["EarlierCall | DescribedCall"]:
        """The earlier calls, and then this one."""
        return [*self.history.calls, self]

    def placed(self, message: str) -> str:
        return f"{self.place}: {message}" if self.place else message


@dataclass(frozen=True)
class Case:
    name: str
    call: DescribedCall
    expected: Decision
    rule: str | None

    def is_met(self, decision: Decision, reasons: Sequence[str]) -> bool:
        """`rule` is a rule's id, a whole reason, or the key of the policy that a reason starts with."""
        names = {name for reason in reasons for name in (reason, *_names_in(reason))}
        return decision is self.expected and (self.rule is None or self.rule in names)


def _names_in(reason: str) -> tuple[str, ...]:
    key, _, rest = reason.partition(": ")
    return (key, rest) if key == "rules" else (key,)


def read_cases(path: Path) -> list[Case]:
    file = YamlFile.read(path)
    if file.value is not None:
        file.check(Schema(_SCHEMA))
    if not (file.value or {}).get("cases"):
        raise file.error((), "holds no cases; list them under cases:")
    if "version" not in file.value:
        raise file.error((), 'has no version; start it with the line version: "1"')
    return [_case(entry, ("cases", index), file) for index, entry in enumerate(file.value["cases"])]


def _case(entry: dict[str, Any], place: tuple[str, int], file: YamlFile) -> Case:
    if ("tool" in entry) == ("method" in entry):
        raise file.error(place, "give either tool or method")
    if "expect" not in entry:
        raise file.error(place, "give expect: allow, require_approval or deny")
    if entry["expect"] not in DECISIONS:
        raise file.error((*place, "expect"), f"is no decision; {suggestion(entry['expect'], DECISIONS)}")
    method, target = entry.get("method", "tools/call"), entry.get("tool", entry.get("target"))
    if "target" in entry and ("tool" in entry or method not in TARGET_PARAMETER):
        raise file.error((*place, "target"), "is for a method that acts on something, such as resources/read")
    if target is None and method in TARGET_PARAMETER:
        raise file.error(place, f"give target: the {TARGET_PARAMETER[method]} that {method} acts on")
    earlier = [EarlierCall(call) if isinstance(call, str) else EarlierCall(**call) for call in entry.get("after", ())]
    call = DescribedCall(
        place=file.where(place),
        server=entry.get("server"),
        method=method,
        target=target,
        arguments=entry.get("arguments"),
        caller=Caller(entry.get("caller", ANONYMOUS.name), tuple(entry.get("groups", ()))),
        history=History(entry.get("marks", ()), earlier),
    )
    name = entry.get("name") or entry.get("tool") or f"{method} {target or ''}".rstrip()
    return Case(name, call, DECISIONS[entry["expect"]], entry.get("rule"))
