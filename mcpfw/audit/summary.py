"""Counting what was stopped, or would have been, by rule, tool and caller."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from mcpfw.audit.records import LEFT_OUT

_REPORTED = "would "  # how the reason of a filter or rule in report mode starts
_PLACES = re.compile(r" at [^\s,]+| and \d+ more")  # they differ from call to call


class Group(NamedTuple):
    result: str  # a decision or an outcome, or what report mode would have done
    rule: str
    server: str
    method: str
    tool_name: str | None
    caller: str | None


class Row(NamedTuple):
    group: Group
    total: int
    last_ref: str | None


def summarise(events: Iterable[dict[str, Any]]) -> list[Row]:
    """The largest group first. `events` come oldest first."""
    counts: Counter[Group] = Counter()
    last_refs: dict[Group, str | None] = {}
    for event in events:
        for result, reason in objections(event):
            rule = _without_repeats(_PLACES.sub("", reason))
            group = Group(result, rule, event["server"], event["method"], event["tool_name"], event["caller"])
            counts[group] += event.get("count", 1)
            last_refs[group] = event["ref"] or last_refs.get(group)
    return [Row(group, count, last_refs[group]) for group, count in counts.most_common()]


def objections(event: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """What stopped this call or reply, or would have, each with its reason."""
    verdict, reasons = event.get("decision") or event.get("outcome"), []
    if event.get("notice") == LEFT_OUT:
        verdict = "deny"
    for reason in event["reasons"]:
        if reason.startswith(_REPORTED) and "would_block" in event["signals"]:
            result, _, rest = reason.partition(": ")
            yield result, rest
        elif not reason.startswith("tools.allow: "):
            reasons.append(reason)
    if verdict == "approval_required":  # the last reason says how the wait ended
        yield verdict, "; ".join(reasons[:-1] or reasons)
    elif verdict in ("deny", "blocked"):  # an output of format 1 has no reasons
        yield verdict, reasons[-1] if reasons else ", ".join(event["signals"])


def _without_repeats(reason: str) -> str:
    """A find is listed once for each place."""
    name, colon, finds = reason.partition(": ")
    return name + colon + ", ".join(dict.fromkeys(finds.split(", ")))
