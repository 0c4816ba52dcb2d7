"""A first policy for a server's tools, written for a person to review. When in doubt, a tool needs approval."""

import glob
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from mcpfw.policy.drafting.flow_text import flow_lists, flow_section
from mcpfw.policy.drafting.powers import fetches_url
from mcpfw.policy.drafting.profiles import STRICT, Profile
from mcpfw.policy.drafting.roles import Role, role_of
from mcpfw.policy.drafting.rule_text import prompt_rule_lines, rule_lines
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
_RETRIEVES = Decision.ALLOW, "it only retrieves a URL; keep its guard under `flow`, and its rule"
_RULES_HEAD = "\n# A rule adds its decision to that of the tool lists, and the strictest wins.\nrules:\n"


class Entry(NamedTuple):
    tool: str
    decision: Decision
    pattern: str | None  # None: the name cannot be written
    lines: list[str]  # the item of a YAML list, with its comments
    text_item: str | None  # its item of `text_arguments`
    role: Role | None = None  # None: the profile drafts no flow control
    visits_urls: bool = False


def draft_policy(
    tools: Iterable[dict[str, Any]], profile: Profile = STRICT, list_limits: Mapping[str, int] | None = None
) -> str:
    """YAML that names each of `tools`, which are definitions as `tools/list` gives them."""
    return _policy_text(_HEAD, {None: draft_entries(tools, profile)}, profile, list_limits)


def draft_servers_policy(
    tools_by_server: Mapping[str, Iterable[dict[str, Any]]], profile: Profile, list_limits: Mapping[str, int]
) -> str:
    head = _HEAD.replace("Entries are globs.", "Entries are SERVER/TOOL globs; one with no / covers every server.\n#")
    entries: dict[str | None, list[Entry]] = {
        server: draft_entries(tools, profile, server) for server, tools in tools_by_server.items()
    }
    return _policy_text(head, entries, profile, list_limits)


def draft_entries(
    tools: Iterable[dict[str, Any]], profile: Profile, server: str | None = None, *, guarded: bool = True
) -> list[Entry]:
    """`guarded`: flow control will be enforced. Without it, a tool that retrieves a URL needs approval."""
    return [_entry(tool, server, profile, guarded) for tool in tools]


def roles_of(entries: Iterable[Entry]) -> list[tuple[str, Role]]:
    return [(entry.pattern, entry.role) for entry in entries if entry.pattern and entry.role]


def draft_rules(
    entries: Sequence[Entry], server: str | None, taken_ids: Collection[str], *, has_flow: bool = True
) -> list[str]:
    """The lines of one server's items of `rules`."""
    for_prompts = has_flow and any(entry.visits_urls for entry in entries)
    return rule_lines(roles_of(entries), server, taken_ids) + (prompt_rule_lines(taken_ids) if for_prompts else [])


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


def _policy_text(
    head: str, by_server: Mapping[str | None, list[Entry]], profile: Profile, list_limits: Mapping[str, int] | None
) -> str:
    parts, entries = [head], [entry for entries in by_server.values() for entry in entries]
    for decision, (key, meaning) in _SECTIONS.items():
        lines = (f"    {line}\n" for entry in entries if entry.decision is decision for line in entry.lines)
        parts.append(f"  # {meaning}\n  {key}:\n{''.join(lines)}\n")
    parts += [profile.policy_keys, *(f"    {entry.text_item}\n" for entry in entries if entry.text_item)]
    if profile.drafts_flow:
        parts += [flow_section(flow_lists(roles_of(entries))), _rules_section(by_server)]
    if list_limits or profile.output_keys:
        parts.append(f"\noutput:\n{profile.output_keys}")
    if list_limits:
        item = limits_item("methods: [tools/list]", list_limits)
        parts.append(f"  # {_LIST_LIMITS_COMMENT}\n  limits:\n    {item}\n")
    return "".join(parts)


def _rules_section(by_server: Mapping[str | None, list[Entry]]) -> str:
    lines: list[str] = []
    for server, entries in by_server.items():
        lines += draft_rules(entries, server, {line.split()[2] for line in lines if line.startswith("- id: ")})
    return _RULES_HEAD + "".join(f"  {line}\n" for line in lines) if lines else ""


def _entry(tool: dict[str, Any], server: str | None, profile: Profile, guarded: bool) -> Entry:
    role = role_of(tool, server) if profile.drafts_flow else None
    (decision, note), lines = _RETRIEVES if guarded and role and role.urls else profile.judge(tool), []
    if isinstance(description := tool.get("description"), str) and description.strip():
        lines.append(f"{DESCRIPTION_MARK} {_one_line(description)}")
    pattern = tool_pattern(tool["name"], server)
    if any("\ud800" <= character <= "\udfff" for character in tool["name"]):
        lines.append(f"# {quoted(pattern)} is not valid Unicode and cannot be listed, so default_decision applies")
        return Entry(tool["name"], decision, None, lines, None)
    lines.append(f"- {quoted(pattern)}  # {note}" if note else f"- {quoted(pattern)}")
    places = [] if decision is Decision.DENY else profile.text_arguments(tool)
    text = text_item(pattern, places) if places else None
    return Entry(tool["name"], decision, pattern, lines, text, role, profile.drafts_flow and fetches_url(tool))


def _one_line(text: str) -> str:
    line = " ".join(text.split())
    return visible(line[:_DESCRIPTION_LENGTH]) + ("..." if len(line) > _DESCRIPTION_LENGTH else "")
