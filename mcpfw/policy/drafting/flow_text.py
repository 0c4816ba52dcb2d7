"""The `flow` section of a drafted policy."""

from collections.abc import Iterable, Mapping

from mcpfw.policy.drafting.roles import Role
from mcpfw.util.text import quoted

_HEAD = """
# Flow control: what an agent has read decides where it may send. See docs/flow.md.
flow:
  # What a call gets if a guard stops it: require_approval or deny.
  decision: require_approval
"""
_COMMENTS = {
    "untrusted": "  # A reply from these may hold an outsider's text. After one, the guards below apply.\n",
    "private": "  # A reply from these holds data that must not leave.\n",
    "guard": """\
  # A call of these is stopped, unless each destination under `to` is known. With no `to`, every call is stopped.
  # With `reads`, that starts only after a private reply too, and a link from an earlier reply passes.
  # Add the destinations that you trust to an entry:
  #   {tools: [...], to: [...], known: ["*@example.com", "https://docs.example.com/*"]}
  # To trust the addresses in a tool's replies, if no outsider can write them, add this beside `guard`:
  #   vouch: [{tools: [SERVER/search_contacts], fields: [email]}]
""",
}


def flow_items(pattern: str, role: Role) -> dict[str, str]:
    """A tool's item for each list of the section in which it belongs."""
    to = f", to: [{', '.join(map(quoted, role.to))}]" if role.to else ""
    items = {
        "untrusted": (quoted(pattern), role.untrusted),
        "private": (quoted(pattern), role.private),
        "guard": (f"{{tools: [{quoted(pattern)}]{to}{', reads: true' if role.urls else ''}}}", role.guard),
    }
    return {key: f"- {value}  # {note}" for key, (value, note) in items.items() if note}


def flow_lists(roles: Iterable[tuple[str, Role]]) -> dict[str, list[str]]:
    """`roles` has each tool's glob and role."""
    items = [flow_items(pattern, role) for pattern, role in roles]
    return {key: [of_tool[key] for of_tool in items if key in of_tool] for key in _COMMENTS}


def flow_section(lists: Mapping[str, list[str]]) -> str:
    blocks = (f"\n{_COMMENTS[key]}  {key}:\n" + "".join(f"    {item}\n" for item in lists[key]) for key in lists)
    return _HEAD + "".join(blocks)
