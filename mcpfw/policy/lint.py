"""The parts of a valid policy that have no effect. Only what the file itself says is judged, never a default."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from mcpfw.config.files import Place, YamlFile
from mcpfw.policy.decisions import STRICTNESS, Decision
from mcpfw.policy.model import Policy
from mcpfw.policy.patterns import Globs, fold_key
from mcpfw.policy.rules import Rule
from mcpfw.protocol.revisions import ALL_METHODS
from mcpfw.protocol.tree import value_at, walk
from mcpfw.util.errors import suggestion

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


def warnings(file: YamlFile, policy: Policy, tools: Tools | None) -> list[str]:
    found = list(_idle_rules(policy, tools))
    if tools is not None:
        found = [*_idle_patterns(file.value, tools), *_unknown_arguments(file.value, policy, tools), *found]
    return [f"{file.where(place)}: {problem}" for place, problem in found]


def _idle_patterns(written: Any, tools: Tools) -> Iterator[Problem]:
    lists: list[tuple[Place, Any, bool]] = [
        (("tools", key), patterns, key != "allow") for key, patterns in (written.get("tools") or {}).items()
    ]
    for section in (("rules",), ("rate_limits",), ("output", "limits"), ("exemptions",)):
        for index, entry in enumerate(value_at(written, *section) or ()):
            restricts = section == ("rate_limits",) or entry.get("decision", "allow") != "allow"
            lists.append(((*section, index, "tools"), entry.get("tools"), restricts))
    for place, patterns, in_any_spelling in lists:
        for index, pattern in enumerate(patterns or ()):
            globs = Globs([pattern])
            if not any(map(globs.match_name if in_any_spelling else globs.match, tools)):
                yield (*place, index), f"{pattern} matches no tool in the catalog{_hint(pattern, tools)}"


def _unknown_arguments(written: Any, policy: Policy, tools: Tools) -> Iterator[Problem]:
    anywhere = {name for tool in tools.values() for name in _declared(tool, nested=True)}
    folded = set(map(fold_key, anywhere))
    for key in value_at(written, "argument_constraints", "max_numeric") or ():
        if fold_key(key) not in folded:
            yield ("argument_constraints", "max_numeric", key), f"no tool has this argument{_hint(key, anywhere)}"
    for index, rule in enumerate(policy.rules):
        calls = _calls_of(rule, policy, tools)
        if not calls or any(tool is None for _, tool in calls):  # only tools have pinned schemas
            continue
        known = {name for _, tool in calls if tool for name in _declared(tools[tool], nested=False)}
        for name in dict.fromkeys(map("".join, _ARGUMENT.findall(rule.when or ""))):
            if name and name not in known:
                yield ("rules", index, "when"), f"no tool of this rule has the argument {name}{_hint(name, known)}"


def _declared(definition: dict[str, Any], *, nested: bool) -> Iterator[str]:
    for path, _ in walk(definition["inputSchema"]):
        if path[-2:-1] == ("properties",) and (nested or "properties" not in path[:-2]):
            yield str(path[-1])


def _idle_rules(policy: Policy, tools: Tools | None) -> Iterator[Problem]:
    unconditional = [(index, rule) for index, rule in enumerate(policy.rules) if _is_unconditional(rule)]
    for index, rule in enumerate(policy.rules):
        stronger = [other for at, other in unconditional if (_rank(other), -at) > (_rank(rule), -index)]
        if why := _why_idle(rule, stronger, policy, tools):
            yield ("rules", index), f"{rule.id} can never decide: {why}"


def _why_idle(rule: Rule, stronger: list[Rule], policy: Policy, tools: Tools | None) -> str | None:
    if (rule.when or "").strip() == "false":
        return "its condition is false"
    if tools is None:
        return None
    calls = _calls_of(rule, policy, tools)
    if not calls:
        return "it selects no method, or no tool in the catalog"
    winners: dict[str, None] = {}
    for method, tool in calls:
        if not (winner := _decided_by(rule, stronger, policy, method, tool)):
            return None
        winners[winner] = None
    return f"each call that it selects is decided by {', '.join(winners)}"


def _decided_by(rule: Rule, stronger: list[Rule], policy: Policy, method: str, tool: str | None) -> str | None:
    if all(policy.method_decision(method, modern=modern) is not Decision.ALLOW for modern in (True, False)):
        return "allowed_methods"
    if tool is not None:
        listed = policy.tools.ruling(tool)
        outranks = listed.decision is Decision.DENY or STRICTNESS[listed.decision] > _rank(rule)
        if outranks and listed is not policy.tools.unlisted:
            return listed.reason
    return next((f"the rule {other.id}" for other in stronger if other.selects(method, tool)), None)


def _calls_of(rule: Rule, policy: Policy, tools: Tools) -> list[tuple[str, str | None]]:
    own = policy.allowed_methods.patterns if policy.allowed_methods else ()
    named = rule.selector.methods.patterns if rule.selector.methods else ()
    methods = {*ALL_METHODS, *own, *(name for name in named if Globs(own).match(name))} - {"tools/call"}
    calls: list[tuple[str, str | None]] = [("tools/call", tool) for tool in tools]
    calls += [(method, None) for method in sorted(methods)]
    return [call for call in calls if rule.selects(*call)]


def _is_unconditional(rule: Rule) -> bool:
    return (rule.when or "true").strip() == "true"


def _rank(rule: Rule) -> int:
    return STRICTNESS[rule.decision]


def _hint(word: str, known: Iterable[str]) -> str:
    names = list(known)
    hint = suggestion(word, names)
    return f"; {hint}" if hint.endswith("?") or 0 < len(names) <= _MAX_NAMES_OFFERED else ""
