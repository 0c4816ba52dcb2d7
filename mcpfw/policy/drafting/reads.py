"""The decision that each profile drafts for a tool, from its definition in `tools/list`."""

from functools import cache
from typing import Any

from mcpfw.policy.drafting.claims import admits_to_writing, claims_to_list, claims_to_read, may_admit_to_writing
from mcpfw.policy.drafting.names import Evidence, evidence_in
from mcpfw.policy.drafting.powers import changing_argument, fetches_url, runs_code, takes_new_value
from mcpfw.policy.drafting.schemas import arguments_of
from mcpfw.policy.load import load_policy
from mcpfw.policy.model import Decision, ToolLists
from mcpfw.protocol.tree import value_at

Judgement = tuple[Decision, str]
"""A decision, and a note for whoever reviews it, or "". A note never quotes the server, so it is safe in a policy."""

_ONLY_CLAIMED = Decision.APPROVAL_REQUIRED, "the server claims that it is read-only; allow it if you agree"
_SAYS_IT_WRITES = Decision.APPROVAL_REQUIRED, "named like a read, but the server says that it changes things"


def judge_strictly(tool: dict[str, Any]) -> Judgement:
    """Annotations come from the server, so they can tighten a decision but never loosen it."""
    if denial := _denial(tool):
        return denial
    read_only = value_at(tool, "annotations", "readOnlyHint")
    says_it_writes = read_only is False or value_at(tool, "annotations", "destructiveHint") is True
    if _builtin_lists().ruling(tool["name"]).decision is Decision.ALLOW:
        return _SAYS_IT_WRITES if says_it_writes else (Decision.ALLOW, "")
    return _ONLY_CLAIMED if read_only is True else (Decision.APPROVAL_REQUIRED, "")


def judge_for_work(tool: dict[str, Any]) -> Judgement:
    """A server's claims can support what a name says, but never replace it."""
    if denial := _denial(tool):
        return denial
    evidence = evidence_in(tool["name"])
    hinted = value_at(tool, "annotations", "readOnlyHint") is True
    if evidence is Evidence.NONE and not hinted:
        return Decision.APPROVAL_REQUIRED, ""
    if danger := _danger(tool):
        return Decision.APPROVAL_REQUIRED, danger
    if evidence is Evidence.NONE:
        return _ONLY_CLAIMED
    if admits_to_writing(tool):
        return _SAYS_IT_WRITES
    if evidence is Evidence.VERB:
        return Decision.ALLOW, ""
    if not may_admit_to_writing(tool):
        if evidence is Evidence.REPORT and not takes_new_value(tool):
            return Decision.ALLOW, ""
        if claims_to_list(tool) if evidence is Evidence.LISTING else claims_to_read(tool):
            return Decision.ALLOW, "the name suggests a read, and the server says that it is one"
    return Decision.APPROVAL_REQUIRED, "the name may mean a read; allow it if it does"


def may_only_read(tool: dict[str, Any]) -> bool:
    """Its name suggests a read, however weakly, and nothing in its definition speaks against that."""
    return evidence_in(tool["name"]) is not Evidence.NONE and not _danger(tool) and not admits_to_writing(tool)


def _danger(tool: dict[str, Any]) -> str | None:
    if runs_code(tool):
        return "it runs a query or code that the caller writes, which may change things"
    if change := changing_argument(tool):
        return f"an argument {change}"
    if fetches_url(tool):
        return "it visits an address that the caller chooses, which can carry data out"
    if arguments_of(tool).cut_short:
        return "its schema is too large to check"
    return None


def _denial(tool: dict[str, Any]) -> Judgement | None:
    pattern = _builtin_lists().deny.match_name(tool["name"])
    return (Decision.DENY, f"the built-in policy denies {pattern}") if pattern else None


@cache
def _builtin_lists() -> ToolLists:
    return load_policy(None).tools
