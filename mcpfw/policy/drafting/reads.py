"""Whether the work profile allows a tool. A server's claims can support what a name says, but never replace it."""

from functools import cache
from typing import Any

from mcpfw.policy.builtin import builtin_document
from mcpfw.policy.drafting import words
from mcpfw.policy.drafting.words import words_of
from mcpfw.policy.model import Decision
from mcpfw.policy.patterns import Globs
from mcpfw.protocol.tree import value_at


def judge_for_work(tool: dict[str, Any]) -> tuple[Decision, str]:
    """The decision for a definition from `tools/list`, and a note for the person who reviews it, or ""."""
    if pattern := _denied_names().match_name(tool["name"]):
        return Decision.DENY, f"the built-in policy denies {pattern}"
    name = words_of(tool["name"])
    if value_at(tool, "annotations", "readOnlyHint") is False or value_at(tool, "annotations", "destructiveHint"):
        return Decision.APPROVAL_REQUIRED, ""
    if words.CHANGING_VERBS.intersection(name) or words.CONJUNCTIONS.intersection(name) or not name:
        return Decision.APPROVAL_REQUIRED, ""
    if name[0] in words.READING_VERBS | words.READING_VERBS_OR_NOUNS:
        return Decision.ALLOW, ""
    if name[0] == "open" and name[-1] in words.STORED_ITEMS and len(name) == 2:
        return Decision.ALLOW, ""
    rest = [word for word in name if word not in words.SUBJECTS]
    if len(name) > 1 and len(rest) == 1 and name[0] != rest[0] and rest[0] in words.REPORTS | {"show"}:
        return Decision.ALLOW, ""
    return Decision.APPROVAL_REQUIRED, ""


@cache
def _denied_names() -> Globs:
    return Globs(builtin_document()["tools"]["deny"])
