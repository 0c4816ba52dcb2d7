"""The parts of a valid policy that are idle or unsafe. Only what the file says is judged, never a default."""

import re
from collections.abc import Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from mcpfw.config.files import Place, YamlFile
from mcpfw.policy.decisions import STRICTNESS, Decision
from mcpfw.policy.drafting.powers import fetches_url
from mcpfw.policy.drafting.schemas import ANY_INDEX, arguments_of, has_type
from mcpfw.policy.drafting.sending import destination_keys, how_it_sends
from mcpfw.policy.drafting.text_arguments import declares_string, is_named_like_a_path
from mcpfw.policy.flow import Keys, keys_of
from mcpfw.policy.known import why_too_narrow
from mcpfw.policy.model import Policy
from mcpfw.policy.patterns import Globs, fold_key
from mcpfw.policy.rules import Rule
from mcpfw.policy.servers import split, tool_globs
from mcpfw.policy.unsafe_forms import unsafe_forms
from mcpfw.protocol.paths import qualified
from mcpfw.protocol.revisions import ALL_METHODS
from mcpfw.protocol.tree import steps_of, value_at, walk
from mcpfw.util.errors import suggestion
from mcpfw.util.text import short_name

Problem = tuple[Place, str]
Tools = Mapping[str, dict[str, Any]]  # the catalog's definitions, by name

_MAX_NAMES_OFFERED = 12
# The last two branches step over strings and comments, in which `args.x` means nothing.
_ARGUMENT = re.compile(
    r"""(?<![\w.])args\s*(?:\.\s*(\w++)(?!\s*\()|\[\s*["']([^"'\\]*)["']\s*\])
      | ["']([^"'\\]*)["']\s+in\s+args\b(?!\s*[.\[])
      | "(?:[^"\\]|\\.)*+" | '(?:[^'\\]|\\.)*+'
      | //.*""",
    re.VERBOSE,
)


class _Server(NamedTuple):
    name: str | None  # None without a servers file, where no glob names a server
    policy: Policy
    tools: Tools

    def tool_glob(self, pattern: str) -> str | None:
        """The part of `pattern` that is about its tools. None if that is about other servers."""
        if self.name is None:
            return pattern
        server, tool = split(pattern)
        return tool if fnmatchcase(self.name, server) else None


class _Selected(NamedTuple):
    """A call that a rule selects."""

    server: _Server
    method: str
    tool: str | None


def warnings(file: YamlFile, policy: Policy, tools: Tools | None) -> list[str]:
    return _warnings(file, policy, [] if tools is None else [_Server(None, policy, tools)])


def warnings_for_servers(file: YamlFile, policy: Policy, catalogs: Mapping[str, Tools]) -> list[str]:
    """A part of the policy is idle only if it is so on every server that it covers."""
    servers = [_Server(name, policy.for_server(name), tools) for name, tools in catalogs.items()]
    return policy.unknown_servers(catalogs) + _warnings(file, policy, servers)


def _warnings(file: YamlFile, policy: Policy, servers: list[_Server]) -> list[str]:
    found = [*_idle_rules(policy, servers), *_unsafe_conditions(policy), *_narrow_patterns(file.value)]
    if servers:
        idle = [*_idle_patterns(file.value, servers), *_unknown_arguments(file.value, policy, servers)]
        found = [*idle, *_wrong_text_arguments(file.value, servers), *found]
        found += [*_unguarded_senders(servers), *_weak_guards(servers), *_unknown_destinations(file.value, servers)]
    return [f"{file.where(place)}: {problem}" for place, problem in found]


def _unsafe_conditions(policy: Policy) -> Iterator[Problem]:
    for index, rule in enumerate(policy.rules):
        for problem in unsafe_forms(rule.when or ""):
            yield ("rules", index, "when"), problem


def _idle_patterns(written: Any, servers: list[_Server]) -> Iterator[Problem]:
    for place, pattern, in_any_spelling in tool_globs(written):
        covered = [server for server in servers if server.tool_glob(pattern) is not None]
        if not covered:  # it names an unknown server, which has a warning of its own
            continue
        glob = covered[0].tool_glob(pattern) or ""
        globs, tools = Globs([glob]), {name for server in covered for name in server.tools}
        if not any(map(globs.match_name if in_any_spelling else globs.match, tools)):
            where = "the catalog" if len(covered) == 1 else "the catalogs"
            yield place, f"{pattern} matches no tool in {where}{_hint(glob, tools)}"


def _unknown_arguments(written: Any, policy: Policy, servers: list[_Server]) -> Iterator[Problem]:
    definitions = (tool for server in servers for tool in server.tools.values())
    anywhere = {name for tool in definitions for name in _declared(tool, nested=True)}
    folded = set(map(fold_key, anywhere))
    for key in value_at(written, "argument_constraints", "max_numeric") or ():
        if fold_key(key) not in folded:
            yield ("argument_constraints", "max_numeric", key), f"no tool has this argument{_hint(key, anywhere)}"
    for index, rule in enumerate(policy.rules):
        calls = _calls_of(index, servers)
        if not calls or any(call.tool is None for call in calls):  # only tools have pinned schemas
            continue
        known = {name for server, _, tool in calls if tool for name in _declared(server.tools[tool], nested=False)}
        for name in dict.fromkeys(map("".join, _ARGUMENT.findall(rule.when or ""))):
            if name and name not in known:
                yield ("rules", index, "when"), f"no tool of this rule has the argument {name}{_hint(name, known)}"


def _wrong_text_arguments(written: Any, servers: list[_Server]) -> Iterator[Problem]:
    section = ("argument_constraints", "text_arguments")
    for index, entry in enumerate(value_at(written, *section) or ()):
        tools = [
            tool
            for server in servers
            for name, tool in server.tools.items()
            if any(fnmatchcase(name, server.tool_glob(pattern) or "") for pattern in entry["tools"])
        ]
        for at, argument in enumerate(entry["arguments"] if tools else ()):
            place = (*section, index, "arguments", at)
            if not any(declares_string(tool, argument) for tool in tools):
                hint = _hint(argument, {name for tool in tools for name in _declared(tool, nested=False)})
                yield place, f"no tool of this entry has a string at {argument}{hint}"
            elif any(map(is_named_like_a_path, steps_of(argument))):
                yield place, f"{argument} is named like a path, and as text it may name any protected one"


def _unguarded_senders(servers: list[_Server]) -> Iterator[Problem]:
    """Only with a `flow` section: `--strict` must go on passing for a policy that does not use flow control."""
    for server, policy, tools in servers:
        for name, tool in tools.items() if policy.flow else ():
            if _may_pass_unguarded(policy, name) and (how := how_it_sends(tool)):
                yield ("flow", "guard"), f"{short_name(qualified(server, name))} is allowed and has no guard, but {how}"


def _weak_guards(servers: list[_Server]) -> Iterator[Problem]:
    for server, policy, tools in servers:
        for name, tool in tools.items():
            guards = policy.flow.guards_of("tools/call", name) if policy.flow else []
            if not policy.flow or not guards:
                continue
            place = ("flow", "guard", policy.flow.guards.index(guards[0]))
            shown = short_name(qualified(server, name))
            if all(guard.reads for guard in guards) and how_it_sends(tool) and not fetches_url(tool):
                yield (*place, "reads"), f"is for tools that only retrieve, but {shown} looks as if it sends"
            for argument in destination_keys(tool):
                if not any(guard.checks(argument) for guard in guards):
                    yield (*place, "to"), f"leaves out {argument}, which looks like a destination of {shown}"


def _narrow_patterns(written: Any) -> Iterator[Problem]:
    for index, entry in enumerate(value_at(written, "flow", "guard") or ()):
        for at, pattern in enumerate(entry.get("known") or ()):
            if problem := why_too_narrow(pattern):
                yield ("flow", "guard", index, "known", at), problem


def _may_pass_unguarded(policy: Policy, tool: str) -> bool:
    listed, rules = policy.tools.ruling(tool), policy.rules.selecting("tools/call", tool)
    if policy.flow and policy.flow.guards_of("tools/call", tool):
        return False
    if any(rule.reads_marks or (_is_unconditional(rule) and _rank(rule)) for rule in rules):
        return False
    allowed_by_rule = listed is policy.tools.unlisted and any(rule.decision is Decision.ALLOW for rule in rules)
    return listed.decision is Decision.ALLOW or allowed_by_rule


def _unknown_destinations(written: Any, servers: list[_Server]) -> Iterator[Problem]:
    for index, entry in enumerate(value_at(written, "flow", "guard") or ()):
        tools = [
            tool
            for _, policy, catalog in servers
            for name, tool in catalog.items()
            if policy.flow and policy.flow.guards[index].selector.covers_in_any_spelling("tools/call", name)
        ]
        has_only_tools = "tools" in entry or entry["methods"] == ["tools/call"]  # only tools have pinned schemas
        for at, argument in enumerate(entry.get("to", ()) if tools and has_only_tools else ()):
            if not any(_may_have(tool, keys_of(argument)) for tool in tools):
                hint = _hint(argument, {name for tool in tools for name in _declared(tool, nested=False)})
                yield ("flow", "guard", index, "to", at), f"no tool of this guard has the argument {argument}{hint}"


def _may_have(tool: dict[str, Any], keys: Keys) -> bool:
    """The schema names this place, or leaves open what lies below an argument above it."""
    wanted, found = tuple(map(fold_key, keys)), arguments_of(tool)
    parents = {place[:-1] for place in found.schemas}
    for place, schemas in found.schemas.items():
        declared = tuple(fold_key(step) for step in place if step is not ANY_INDEX)
        is_open = bool(place) and place not in parents and not has_type(schemas, "string")
        if declared == wanted or ((is_open or place in found.unclear) and declared == wanted[: len(declared)]):
            return True
    return False


def _declared(definition: dict[str, Any], *, nested: bool) -> Iterator[str]:
    for path, _ in walk(definition["inputSchema"]):
        if path[-2:-1] == ("properties",) and (nested or "properties" not in path[:-2]):
            yield str(path[-1])


def _idle_rules(policy: Policy, servers: list[_Server]) -> Iterator[Problem]:
    """A rule goes by its index, which is the same in each server's view."""
    unconditional = [(index, rule) for index, rule in enumerate(policy.rules) if _is_unconditional(rule)]
    for index, rule in enumerate(policy.rules):
        stronger = [at for at, other in unconditional if (_rank(other), -at) > (_rank(rule), -index)]
        if why := _why_idle(rule, index, stronger, servers):
            yield ("rules", index), f"{rule.id} can never decide: {why}"


def _why_idle(rule: Rule, index: int, stronger: list[int], servers: list[_Server]) -> str | None:
    if (rule.when or "").strip() == "false":
        return "its condition is false"
    if not servers:
        return None
    calls = _calls_of(index, servers)
    if not calls:
        return "it selects no method, or no tool in the catalog"
    winners: dict[str, None] = {}
    for server, method, tool in calls:
        if not (winner := _decided_by(rule, stronger, server.policy, method, tool)):
            return None
        winners[winner] = None
    return f"each call that it selects is decided by {', '.join(winners)}"


def _decided_by(rule: Rule, stronger: list[int], policy: Policy, method: str, tool: str | None) -> str | None:
    if all(policy.method_decision(method, modern=modern) is not Decision.ALLOW for modern in (True, False)):
        return "allowed_methods"
    if tool is not None:
        listed = policy.tools.ruling(tool)
        outranks = listed.decision is Decision.DENY or STRICTNESS[listed.decision] > _rank(rule)
        if outranks and listed is not policy.tools.unlisted:
            return listed.reason
    others = (policy.rules[index] for index in stronger)
    return next((f"the rule {other.id}" for other in others if other.selects(method, tool)), None)


def _calls_of(index: int, servers: list[_Server]) -> list[_Selected]:
    selected = []
    for server in servers:
        rule, allowed = server.policy.rules[index], server.policy.allowed_methods
        own = allowed.patterns if allowed else ()
        named = rule.selector.methods.patterns if rule.selector.methods else ()
        methods = {*ALL_METHODS, *own, *(name for name in named if Globs(own).match(name))} - {"tools/call"}
        calls: list[tuple[str, str | None]] = [("tools/call", tool) for tool in server.tools]
        calls += [(method, None) for method in sorted(methods)]
        selected += [_Selected(server, *call) for call in calls if rule.selects(*call)]
    return selected


def _is_unconditional(rule: Rule) -> bool:
    return not rule.reports and (rule.when or "true").strip() == "true"


def _rank(rule: Rule) -> int:
    return STRICTNESS[rule.decision]


def _hint(word: str, known: Iterable[str]) -> str:
    names = list(known)
    hint = suggestion(word, names)
    return f"; {hint}" if hint.endswith("?") or 0 < len(names) <= _MAX_NAMES_OFFERED else ""
