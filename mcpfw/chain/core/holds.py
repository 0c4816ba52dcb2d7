"""Sorts the verdicts that hold a call by which remembered approval could answer each."""

from collections.abc import Iterable, Sequence

from mcpfw.approvals.holds import DESTINATION, TOOL, Holds
from mcpfw.chain.core.base import CoreSetup
from mcpfw.chain.verdicts import HeldByPolicy, RequireApproval
from mcpfw.protocol import wirejson
from mcpfw.protocol.messages import Call

# Each held call reads all of its caller's grants, so a plugin must not make one large.
_MAX_DESTINATION_CHARACTERS = 8192


def holds_of(call: Call, verdicts: Sequence[RequireApproval], setup: CoreSetup) -> Holds:
    tool_reasons: list[str] = []
    destinations: list[str] = []
    fixed_reasons: list[str] = []
    for verdict in verdicts:
        reasons = [verdict.reason, *(verdict.other_reasons if isinstance(verdict, HeldByPolicy) else ())]
        if verdict.remember == TOOL and call.tool is not None:
            tool_reasons += reasons
        elif verdict.remember == DESTINATION and sum(map(len, verdict.destinations)) <= _MAX_DESTINATION_CHARACTERS:
            destinations += verdict.destinations
        else:
            fixed_reasons += reasons
    return Holds(
        configuration=setup.scope.digest,
        tool=wirejson.digest(call.tool),
        groups=call.caller.groups,
        explanation=" ".join(_unique(verdict.explanation for verdict in verdicts if verdict.explanation)),
        destinations=_unique(text for verdict in verdicts for text in verdict.destinations),
        tool_reasons=_unique(tool_reasons),
        needed_destinations=_unique(destinations),
        fixed_reasons=_unique(fixed_reasons),
        max_minutes=setup.policy.remember.max_minutes,
        forbidden=_why_forbidden(call, setup),
    )


def _why_forbidden(call: Call, setup: CoreSetup) -> str:
    limits = setup.policy.remember
    if not limits.max_minutes:
        return "the policy's remember.max_minutes is 0"
    if call.tool is not None and limits.never.match_name(call.tool):
        return "the policy's remember.never names this tool"
    return ""


def _unique(texts: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(texts))
