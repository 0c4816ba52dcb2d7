"""What adding or removing a server changes in the one policy."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from mcpfw.config.files import Place, YamlFile
from mcpfw.policy.decisions import STRICTNESS, Decision
from mcpfw.policy.drafting.draft import Entry, draft_entries, draft_rules, list_key, roles_of
from mcpfw.policy.drafting.flow_text import flow_lists
from mcpfw.policy.drafting.profiles import Profile
from mcpfw.policy.editing.edits import limits_in, put_limits_first
from mcpfw.policy.editing.yaml_editor import YamlEditor
from mcpfw.policy.load import policy_from
from mcpfw.policy.model import Policy
from mcpfw.policy.patterns import Globs
from mcpfw.policy.servers import split, tool_globs
from mcpfw.protocol.paths import DEFAULT_SERVER
from mcpfw.protocol.tree import value_at
from mcpfw.util.errors import ConfigError
from mcpfw.util.text import short_name


def confine_to_default(policy: YamlEditor) -> int:
    """Make a single server's policy mean the same for `default`, and open nothing else. Gives the number of changes.

    What restricts is left to cover every server, unless it has a `/`, which would now be read as a server's name.
    """
    globs = [glob for glob in tool_globs(policy.file.value) if "/" in glob.text or not glob.restricts]
    policy.replace({tuple(glob.place): f"{DEFAULT_SERVER}/{glob.text}" for glob in globs})
    for_calls = [place for place, methods in _open_to_all_tools(policy.file) if set(methods) == {"tools/call"}]
    for place in for_calls:
        policy.add(place, [f'tools: ["{DEFAULT_SERVER}/*"]'])
    return len(globs) + len(for_calls)


def still_open_to_all(policy: YamlFile) -> Iterator[str]:
    """What `confine_to_default` could not confine, since a server is named only in a tool glob."""
    if policy.value.get("default_decision") == "allow":
        yield f"{policy.where(('default_decision',))}: allows any server's tool that you pin later and do not list"
    for place, methods in _open_to_all_tools(policy):
        if place[0] == "exemptions" or Globs(methods).match("tools/call"):
            yield f"{policy.where(place)}: names no tools, so it now applies to every server; review it"


def add_server(policy: YamlEditor, name: str, tools: Iterable[dict[str, Any]], profile: Profile) -> None:
    """Flow control is extended, but never switched on: it would change what the other servers' tools may do."""
    before = policy_from(policy.file)
    drafted = draft_entries(tools, profile, name, guarded=enforces_flow(before))
    for decision in Decision:
        present = {None, *(value_at(policy.file.value, "tools", list_key(decision)) or ())}
        if new := [entry for entry in drafted if entry.decision is decision and entry.pattern not in present]:
            policy.add(("tools", list_key(decision)), [line for entry in new for line in entry.lines])
    if texts := [entry.text_item for entry in drafted if entry.text_item]:
        policy.add(("argument_constraints", "text_arguments"), texts)
    for key, items in flow_lists(roles_of(drafted)).items() if before.flow else ():
        if items:
            policy.add(("flow", key), items)
    if rules := draft_rules(drafted, name, {rule.id for rule in before.rules}, has_flow=before.flow is not None):
        policy.add(("rules",), rules)
    _check_strictness(policy.file, name, drafted)


def enforces_flow(policy: Policy) -> bool:
    return policy.flow is not None and not policy.reports("flow")


def raise_list_limits(policy: YamlEditor, needs: Mapping[str, int]) -> None:
    limits = limits_in(policy_from(policy.file), "tools/list", None)
    if raised := {key: need for key, need in needs.items() if need > limits.get(key, 0)}:
        put_limits_first(policy, "methods: [tools/list]", limits | raised)


def remove_server(policy: YamlEditor, name: str) -> int:
    """Take out each glob that names this server alone, and each rule or the like that is left with none."""
    globs = [glob.place for glob in tool_globs(policy.file.value) if "/" in glob.text and split(glob.text)[0] == name]
    globs = [place for place in globs if place[0] != "approvers"]  # an approver with no limits left could decide all
    indexes_by_list: dict[Place, list[str | int]] = {}
    for place in globs:
        indexes_by_list.setdefault(tuple(place[:-1]), []).append(place[-1])
    places: list[Place] = []
    for place, indexes in indexes_by_list.items():
        # Only an entry goes with its `tools`. A list such as `flow.private` has a whole section for its parent.
        is_emptied = place[-1] == "tools" and len(indexes) == len(_at(policy.file.value, place))
        places += [place[:-1]] if is_emptied else [(*place, index) for index in indexes]
    policy.remove(places)
    return len(globs)


def conditions_naming(policy: YamlFile, name: str) -> Iterator[str]:
    for index, rule in enumerate(policy.value.get("rules") or ()):
        if "server" in (when := rule.get("when", "")) and (f'"{name}"' in when or f"'{name}'" in when):
            yield policy.where(("rules", index, "when"))


def check_decisions_kept(before: Policy, after: Policy, server: str, tools: Iterable[str]) -> None:
    for tool in tools:
        if before.tool_decision(tool) is not after.tool_decision(tool):
            raise ConfigError(f"the new policy would change the decision for {server}/{short_name(tool)}")


def _check_strictness(file: YamlFile, name: str, drafted: Iterable[Entry]) -> None:
    policy = policy_from(file).for_server(name)
    for entry in drafted:
        if STRICTNESS[policy.tool_decision(entry.tool)] < STRICTNESS[entry.decision]:
            raise ConfigError(f"{file.name}: would be too lenient with {name}/{short_name(entry.tool)}")


def _open_to_all_tools(policy: YamlFile) -> Iterator[tuple[Place, list[str]]]:
    """The allow rules and exemptions that have no `tools`, each with its methods."""
    for index, rule in enumerate(policy.value.get("rules") or ()):
        if rule["decision"] == "allow" and "tools" not in rule:
            yield ("rules", index), rule.get("methods", ["tools/call"])
    for index, exemption in enumerate(policy.value.get("exemptions") or ()):
        if "tools" not in exemption:
            yield ("exemptions", index), exemption.get("methods", ["*"])


def _at(document: Any, place: Place) -> Any:
    for step in place:
        document = document[step]
    return document
