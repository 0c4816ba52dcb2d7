"""From a policy file to a `Policy`."""

import re
from functools import cache
from pathlib import Path
from typing import Any

from mcpfw.config.files import Schema, YamlFile, packaged_schema
from mcpfw.policy.access import NameLists, UriLists
from mcpfw.policy.approvers import approver_rules
from mcpfw.policy.builtin import builtin_document
from mcpfw.policy.decisions import DECISIONS
from mcpfw.policy.exemptions import MARKER_SIGNAL, Exemption
from mcpfw.policy.flow import flow_policy
from mcpfw.policy.model import (
    ArgumentConstraints,
    FilterChoice,
    Policy,
    RateLimit,
    RememberLimits,
    SizeLimits,
    ToolLists,
)
from mcpfw.policy.patterns import Globs, PathGlobs, fold_key
from mcpfw.policy.rules import Rule, Rules
from mcpfw.policy.selector import Selector
from mcpfw.policy.servers import server_parts
from mcpfw.policy.text_places import TextArguments, TextEntry
from mcpfw.protocol.revisions import REVISIONS
from mcpfw.protocol.tree import walk
from mcpfw.protocol.wirejson import digest
from mcpfw.scanning.injection import SIGNAL as INJECTION_SIGNAL
from mcpfw.scanning.secrets import SIGNALS as SECRET_SIGNALS
from mcpfw.util.errors import suggestion
from mcpfw.util.patternset import BadPattern, PatternSet
from mcpfw.util.text import visible

_REMEMBER_MAX_MINUTES = 480

# What a word processor or a web page leaves around a pattern, which would then match nothing.
_PASTED = re.compile(r"\A[\u2018-\u201f\xa0\u200b\ufeff]|[\u2018-\u201f\xa0\u200b\ufeff]\Z")
_SECTIONS_WITH_PATTERNS = (
    *("allowed_methods", "tools", "argument_constraints", "rules"),
    *("resources", "prompts", "rate_limits", "flow", "remember", "approvers"),
)


@cache
def _policy_schema() -> Schema:
    return Schema(packaged_schema("mcpfw.policy"))


def load_policy(path: Path | None) -> Policy:
    if path is None:
        return _build(builtin_document(), YamlFile("the built-in policy", "{}"))
    return policy_from(YamlFile.read(path))


def policy_from(file: YamlFile) -> Policy:
    if file.value is None:
        raise file.error((), 'is empty; start it with the line version: "1"')
    file.check(_policy_schema())
    _refuse_pasted_marks(file)
    return _build(_merged(builtin_document() | {"tools": {}}, file.value), file)


def _refuse_pasted_marks(file: YamlFile) -> None:
    for section in _SECTIONS_WITH_PATTERNS:
        for place, value in walk(file.value.get(section), (section,)):
            for text in () if section == "rules" and place[-1] == "message" else (place[-1], value):
                if isinstance(text, str) and (mark := _PASTED.search(text)) and not file.is_quoted(place):
                    raise file.error(place, f'starts or ends with {visible(mark[0])}; retype it in plain "quotes"')


def _merged(defaults: dict[str, Any], written: dict[str, Any]) -> dict[str, Any]:
    """A key left out, or left with no value, takes its default. So does each key of a section."""
    merged = dict(defaults)
    for key, value in written.items():
        if isinstance(value, dict):
            merged[key] = defaults.get(key, {}) | {name: item for name, item in value.items() if item is not None}
        elif value is not None:
            merged[key] = value
    return merged | {"version": "1"}


def _build(document: dict[str, Any], file: YamlFile) -> Policy:
    revisions, tools = file.value.get("protocol_version") or REVISIONS, document["tools"]
    limits, signals = document["argument_constraints"], document["injection_signals"]
    output, resources, prompts = document["output"], document["resources"], document["prompts"]
    remember = document.get("remember", {})
    return Policy(
        digest=digest(document),
        revisions=(revisions,) if isinstance(revisions, str) else tuple(revisions),
        allowed_methods=Globs(document["allowed_methods"]) if "allowed_methods" in document else None,
        tools=ToolLists(
            allow=Globs(tools.get("allow", ())),
            require_approval=Globs(tools.get("require_approval", ())),
            deny=Globs(tools.get("deny", ())),
            default=DECISIONS[document["default_decision"]],
        ),
        constraints=ArgumentConstraints(
            max_string_length=limits["max_string_length"],
            denied_keys=Globs(map(fold_key, limits["denied_keys"])),
            denied_paths=PathGlobs(limits["denied_path_patterns"]),
            max_numeric={fold_key(key): limit for key, limit in limits["max_numeric"].items()},
        ),
        text_arguments=TextArguments(
            TextEntry(Globs(entry["tools"]), tuple(entry["arguments"])) for entry in limits.get("text_arguments", ())
        ),
        untrusted_fields=Globs(map(fold_key, signals["untrusted_fields"])),
        injection_patterns=_injection_patterns(signals["patterns"], file),
        filters=_filters(document["filters"], file),
        refuses_with_results=document.get("refusals") == "results",
        redacts_secrets=output["secrets"] == "redact",
        fences_injection=output["injection"] == "fence",
        limits=tuple(_size_limits(entry, index, file) for index, entry in enumerate(output["limits"])),
        exemptions=tuple(_exemption(entry, index, file) for index, entry in enumerate(document["exemptions"])),
        rules=_rules(document["rules"], file),
        resources=UriLists("resources", resources.get("allow"), resources.get("deny", ())),
        prompts=NameLists("prompts", prompts.get("allow"), prompts.get("deny", ())),
        rate_limits=tuple(
            RateLimit(Globs(entry["tools"]), int(entry["per_minute"])) for entry in document["rate_limits"]
        ),
        denied_server_requests=frozenset(kind for kind, word in document["server_requests"].items() if word == "deny"),
        flow=flow_policy(document["flow"], file) if "flow" in document else None,
        remember=RememberLimits(remember.get("max_minutes", _REMEMBER_MAX_MINUTES), Globs(remember.get("never", ()))),
        approvers=approver_rules(document.get("approvers", {}), file),
        server_parts=server_parts(file),
    )


def _rules(entries: list[dict[str, Any]], file: YamlFile) -> Rules:
    rules: dict[str, Rule] = {}
    for index, entry in enumerate(entries):
        if earlier := rules.get(entry["id"]):
            raise file.error(("rules", index, "id"), f"is also the id of the rule at {earlier.place}; rename one")
        if "tools" in entry and not Globs(entry.get("methods", ["*"])).match("tools/call"):
            raise file.error(("rules", index, "methods"), "leaves out tools/call, so its tools would never match")
        if entry.get("mode") == "report" and entry["decision"] == "allow":
            raise file.error(("rules", index, "mode"), "a rule that allows stops no call, so it has nothing to report")
        place = file.where(("rules", index)).rpartition(": ")[0]
        try:
            rules[entry["id"]] = Rule(entry, DECISIONS[entry["decision"]], place)
        except ValueError as error:
            raise file.error(("rules", index, "when"), visible(str(error))) from None
        if rules[entry["id"]].reads_marks and file.value.get("flow") is None:
            raise file.error(("rules", index, "when"), "reads a mark, but the policy has no flow section to set one")
    return Rules(rules.values())


def _size_limits(entry: dict[str, Any], index: int, file: YamlFile) -> SizeLimits:
    if not entry.keys() & {"tools", "methods"}:
        raise file.error(("output", "limits", index), "name its tools or methods; the settings hold the limits for all")
    return SizeLimits(Selector(entry), entry.get("max_bytes"), entry.get("max_nodes"), entry.get("max_depth"))


def _exemption(entry: dict[str, Any], index: int, file: YamlFile) -> Exemption:
    if not entry.keys() - {"side"}:
        raise file.error(
            ("exemptions", index), "would exempt everything; give tools, methods, signals, paths or sha256"
        )
    known = {*SECRET_SIGNALS, INJECTION_SIGNAL, MARKER_SIGNAL}
    for at, signal in enumerate(entry.get("signals", ())):
        if signal not in known:
            raise file.error(("exemptions", index, "signals", at), f"cannot be exempted; {suggestion(signal, known)}")
    return Exemption(entry)


def _injection_patterns(patterns: list[str], file: YamlFile) -> PatternSet | None:
    try:
        return PatternSet([pattern.encode() for pattern in patterns], caseless=True, once=True) if patterns else None
    except BadPattern as error:
        raise file.error(("injection_signals", "patterns", error.index), f"cannot be used: {error}") from None


def _filters(entries: list[dict[str, Any]], file: YamlFile) -> tuple[FilterChoice, ...]:
    choices: dict[str, FilterChoice] = {}
    for index, entry in enumerate(entries):
        if entry["name"] in choices:
            raise file.error(("filters", index), "names a filter for the second time; keep one entry")
        choices[entry["name"]] = FilterChoice(place=file.where(("filters", index)), **entry)
    return tuple(choices.values())
