"""From a call's audit records to what an operator can do about them. No file is changed."""

import difflib
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from mcpfw.admin.why.remedies import remedy_for
from mcpfw.admin.why.stopped import Pins, Stopped
from mcpfw.audit.records import FAILED
from mcpfw.audit.summary import objections
from mcpfw.config.settings import LimitSettings
from mcpfw.policy.editing.edits import builtin_as_file
from mcpfw.policy.editing.yaml_editor import YamlEditor
from mcpfw.policy.load import policy_from
from mcpfw.util.errors import ConfigError

CAUTION = "Do this only if the call should pass: an agent that asks for it may have been misled."
RELOAD = "Then reload the firewall (SIGHUP)."


class Change(NamedTuple):
    instruction: str
    lines: list[str]


class Advice(NamedTuple):
    text: str
    changes: list[Change]  # to the policy, in the order in which to make them


def reasons_to_explain(events: Iterable[dict[str, Any]]) -> Mapping[str, dict[str, Any]]:
    """Each reason, with the last record that gives it."""
    return {reason: event for event in events for reason in _reasons_in(event)}


def advice_for(event: dict[str, Any], reason: str, path: Path | None, pins: Pins, limits: LimitSettings) -> Advice:
    """`path` is that of the policy, which is read as it is now. Raises `ConfigError` if no advice can be given."""
    policy = YamlEditor.read(path) if path else builtin_as_file(Path("policy.yaml"))
    policy_from(policy.file)  # its form must be right before it is searched
    before = policy.text
    try:
        text = remedy_for(Stopped(event, reason, policy, pins, limits))
        policy_from(policy.file)
    except ConfigError as error:
        raise ConfigError(f"no remedy can be worked out: {error}") from None
    if policy.text == before:
        return Advice(text, [])
    if path is None:
        instruction = "There is no policy file. Save this as policy.yaml, and set POLICY_PATH:"
        return Advice(text, [Change(instruction, policy.text.split("\n"))])
    return Advice(text, _changes(os.path.relpath(path), before, policy.text))


def _reasons_in(event: dict[str, Any]) -> list[str]:
    reasons = [
        part
        for result, reason in objections(event)
        for part in (reason.split("; ") if result == "approval_required" else [reason])
    ]
    if "redacted" in event["signals"]:
        reasons += [reason for reason in event["reasons"] if reason.startswith("secrets: ")]
    if event.get("notice") == FAILED:
        reasons += event["reasons"][:1]
    return reasons


def _changes(name: str, before: str, after: str) -> list[Change]:
    """The last change first, so that the line numbers of the others still hold."""
    old, new, changes = before.split("\n"), after.split("\n"), []
    for kind, start, end, new_start, new_end in reversed(difflib.SequenceMatcher(None, old, new, False).get_opcodes()):
        lines = f"line {end}" if end - start == 1 else f"lines {start + 1} to {end}"
        steps = {
            "insert": f"add this after line {start}:",
            "replace": f"replace {lines} with this:",
            "delete": f"remove {lines}.",
        }
        if kind in steps:
            changes.append(Change(f"In {name}, {steps[kind]}", new[new_start:new_end]))
    return changes
