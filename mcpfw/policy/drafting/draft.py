"""A first policy for a server's tools, written for a person to review. When in doubt, a tool needs approval."""

import glob
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from mcpfw.policy.drafting.profiles import STRICT, Profile
from mcpfw.policy.model import Decision
from mcpfw.util.text import quoted, visible

DESCRIPTION_MARK = "# server:"
_DESCRIPTION_LENGTH = 100

_HEAD = """\
# Drafted by `mcpfw init` from the tools' names. Review it: a name does not prove what a tool does.
# Move a tool's entry to another list to change its decision, then reload the firewall (SIGHUP).
# Text after "server:" was written by the server, and is not to be trusted.
version: "1"

# For a tool that is in the catalog but in none of these lists.
default_decision: deny

# Entries are globs. Deny beats approval, and approval beats allow.
tools:
"""
_SECTIONS = {
    Decision.ALLOW: ("allow", "Calls pass, once their arguments are checked."),
    Decision.APPROVAL_REQUIRED: ("require_approval", "Each call needs an operator's approval."),
    Decision.DENY: ("deny", "Calls are refused, and the agent does not see the tool."),
}
_LIST_LIMITS_COMMENT = (
    "The server's tool list is past the default limits. This is twice its need, for that reply alone."
)


class Entry(NamedTuple):
    tool: str
    decision: Decision
    pattern: str | None  # None: the name cannot be written
    lines: list[str]  # the item of a YAML list, with its comments
    text_item: str | None  # its item of `text_arguments`


def draft_policy(
    tools: Iterable[dict[str, Any]], profile: Profile = STRICT, list_limits: Mapping[str, int] | None = None
) -> str:
    """YAML that names each of `tools`, which are definitions as `tools/list` gives them."""
    return _policy_text(_HEAD, draft_entries(tools, profile), profile, list_limits)


def draft_servers_policy(
    tools_by_server: Mapping[str, Iterable[dict[str, Any]]], profile: Profile, list_limits: Mapping[str, int]
) -> str:
    head = _HEAD.replace("Entries are globs.", "Entries are SERVER/TOOL globs; one with no / covers every server.\n#")
    entries = [entry for server, tools in tools_by_server.items() for entry in draft_entries(tools, profile, server)]
    return _policy_text(head, entries, profile, list_limits)


def draft_entries(tools: Iterable[dict[str, Any]], profile: Profile, server: str | None = None) -> list[Entry]:
    return [_entry(tool, server, profile) for tool in tools]


def list_key(decision: Decision) -> str:
    """The list under `tools` that gives this decision."""
    return _SECTIONS[decision][0]


def tool_pattern(tool: str, server: str | None) -> str:
    """The glob for this one tool."""
    return (f"{server}/" if server else "") + glob.escape(tool)


def text_item(pattern: str, places: Iterable[str]) -> str:
    return f"- {{tools: [{quoted(pattern)}], arguments: [{', '.join(map(quoted, places))}]}}"


def limits_item(selector: str, limits: Mapping[str, int]) -> str:
    keys = ", ".join(f"{key}: {value}" for key, value in limits.items())
    return f"- {{{selector}, {keys}}}"


def _policy_text(head: str, entries: list[Entry], profile: Profile, list_limits: Mapping[str, int] | None) -> str:
    parts = [head]
    for decision, (key, meaning) in _SECTIONS.items():
        lines = (f"    {line}\n" for entry in entries if entry.decision is decision for line in entry.lines)
        parts.append(f"  # {meaning}\n  {key}:\n{''.join(lines)}\n")
    parts += [profile.policy_keys, *(f"    {entry.text_item}\n" for entry in entries if entry.text_item)]
    if list_limits or profile.output_keys:
        parts.append(f"\noutput:\n{profile.output_keys}")
    if list_limits:
        item = limits_item("methods: [tools/list]", list_limits)
        parts.append(f"  # {_LIST_LIMITS_COMMENT}\n  limits:\n    {item}\n")
    return "".join(parts)


def _entry(tool: dict[str, Any], server: str | None, profile: Profile) -> Entry:
    (decision, note), lines = profile.judge(tool), []
    if isinstance(description := tool.get("description"), str) and description.strip():
        lines.append(f"{DESCRIPTION_MARK} {_one_line(description)}")
    pattern = tool_pattern(tool["name"], server)
    if any("\ud800" <= character <= "\udfff" for character in tool["name"]):
        lines.append(f"# {quoted(pattern)} is not valid Unicode and cannot be listed, so default_decision applies")
        return Entry(tool["name"], decision, None, lines, None)
    lines.append(f"- {quoted(pattern)}  # {note}" if note else f"- {quoted(pattern)}")
    places = [] if decision is Decision.DENY else profile.text_arguments(tool)
    return Entry(tool["name"], decision, pattern, lines, text_item(pattern, places) if places else None)


def _one_line(text: str) -> str:
    line = " ".join(text.split())
    return visible(line[:_DESCRIPTION_LENGTH]) + ("..." if len(line) > _DESCRIPTION_LENGTH else "")
