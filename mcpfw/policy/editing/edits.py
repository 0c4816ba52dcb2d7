"""Edits of the policy that both adding a server and a remedy need."""

from collections.abc import Mapping
from pathlib import Path

from mcpfw.policy.builtin import builtin_document
from mcpfw.policy.drafting.draft import limits_item
from mcpfw.policy.editing.yaml_editor import YamlEditor
from mcpfw.policy.model import Policy
from mcpfw.util.text import quoted

_BUILTIN_HEAD = """\
# These lists began as those of the built-in policy. Every other key keeps its built-in value.
# Entries are SERVER/TOOL globs; one with no / covers every server. Deny beats approval, and approval beats allow.
# Text after "server:" was written by the server, and is not to be trusted.
version: "1"
default_decision: deny
tools:
"""


def builtin_as_file(path: Path) -> YamlEditor:
    """The built-in policy, written out. A file that names no tools would not inherit its lists."""
    lists = builtin_document()["tools"].items()
    blocks = (f"  {key}:\n" + "".join(f"    - {quoted(glob)}\n" for glob in globs) for key, globs in lists)
    return YamlEditor(str(path), _BUILTIN_HEAD + "\n".join(blocks))


def limits_in(policy: Policy, method: str, tool: str | None) -> dict[str, int]:
    """The values of the entry of `output.limits` that covers this reply."""
    entry = policy.size_limits(method, tool)
    return {key: value for key in ("max_bytes", "max_nodes", "max_depth") if (value := getattr(entry, key, None))}


def put_limits_first(policy: YamlEditor, selector: str, limits: Mapping[str, int]) -> None:
    """Only the first entry that covers a reply applies, so `limits` must also hold what `limits_in` gave."""
    policy.add(("output", "limits"), [limits_item(selector, limits)], first=True)
