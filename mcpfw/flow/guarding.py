"""The check of a call against the guards that cover it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from mcpfw.flow.holds import Cause
from mcpfw.flow.outgoing import Outgoing, TooLarge, outgoing_of
from mcpfw.flow.state import LINKS, FlowState, HashList
from mcpfw.policy.flow import Guard
from mcpfw.protocol.messages import Call
from mcpfw.protocol.tree import walk


@dataclass
class Findings:
    cause: Cause | None = None  # one that no known destination would lift
    unknown: list[str] = field(default_factory=list)
    unparsed: list[str] = field(default_factory=list)
    followed: list[str] = field(default_factory=list)  # they pass only because they stood in an earlier reply


class GuardCheck:
    def __init__(self, state: FlowState, vouched: HashList, tools: Mapping[str, dict[str, Any]]) -> None:
        self._state, self._vouched, self._tools = state, vouched, tools

    async def run(self, call: Call, guards: Sequence[Guard]) -> Findings:
        """The call must pass each of `guards`."""
        findings = Findings()
        for guard in guards:
            if not guard.to:
                findings.cause = Cause.GUARDED_TOOL
                continue
            try:
                await self._check(call, guard, outgoing_of(call, guard), findings)
            except TooLarge:
                findings.cause = Cause.TOO_LARGE
        return findings

    async def _check(self, call: Call, guard: Guard, outgoing: Outgoing, findings: Findings) -> None:
        caller, written = call.caller.name, [*outgoing.named, *outgoing.links]
        if not outgoing.named and not outgoing.unparsed:
            findings.cause = Cause.NO_DESTINATION
        seen: set[str] = set()
        if guard.reads and not self._has_free_text(call, outgoing):
            texts = [*(destination.written for destination in written), *outgoing.unparsed]
            seen = await self._state.among(LINKS, caller, texts)
        outgoing.add_links_inside([destination for destination in written if destination.written not in seen])
        unknown = [each for each in (*outgoing.named, *outgoing.links) if not guard.knows(each)]
        if unknown:
            vouched = await self._state.among(self._vouched, caller, (each.text for each in unknown))
            unknown = [each for each in unknown if each.text not in vouched]
        for each in unknown:
            (findings.followed if each.written in seen else findings.unknown).append(each.text)
        for text in outgoing.unparsed:
            (findings.followed if text in seen else findings.unparsed).append(text)

    def _has_free_text(self, call: Call, outgoing: Outgoing) -> bool:
        """Such as a header, which would go to the link's site. A name or a choice from the pinned schema is not."""
        written = set(filter(None, outgoing.texts))
        if written and (tool := self._tools.get(call.tool or "")):
            for path, value in walk(tool.get("inputSchema")):
                written.difference_update(path[-1:], [value] if isinstance(value, str) else ())
        return bool(written)
