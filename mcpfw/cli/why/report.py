"""What `mcpfw why` prints."""

import difflib
import os
import textwrap
from pathlib import Path
from typing import Any

import click

from mcpfw.app.offline import OfflineServers, chosen_policy_path
from mcpfw.audit.selection import Selection
from mcpfw.audit.summary import objections
from mcpfw.cli.audit import event_line, open_audit
from mcpfw.cli.servers.policy_edits import builtin_as_file
from mcpfw.cli.servers.yaml_editor import YamlEditor
from mcpfw.cli.terminal import counted
from mcpfw.cli.why.remedies import remedy_for
from mcpfw.cli.why.stopped import Stopped
from mcpfw.config.settings import LimitSettings, load_settings
from mcpfw.policy.load import policy_from
from mcpfw.util.errors import ConfigError
from mcpfw.util.text import visible

_MAX_RECORDS = 50
_WIDTH = 116


def print_report(ref: str) -> None:
    events = list(open_audit().matching(Selection(ref=ref)))
    if not events:
        raise click.ClickException(
            f"the audit has no record with the reference {ref}; run this in the firewall's folder, "
            "and with replicas on the one that served the call"
        )
    shown = events if len(events) <= _MAX_RECORDS else [events[0], *events[1 - _MAX_RECORDS :]]
    click.echo("\n".join(map(event_line, shown)))
    if left_out := len(events) - len(shown):
        click.echo(f"({counted(left_out, 'earlier record')} of its stream left out)")

    reasons = {reason: event for event in events for reason in _reasons_to_explain(event)}
    for reason, event in reasons.items():
        _print_remedy(event, reason)
    if not reasons and any("outcome" in event for event in events):
        click.echo("\nThe firewall stopped nothing in this call.")
    elif not reasons:
        click.echo("\nThe call was allowed, and no reply is on record: the server failed, or the agent did not wait.")


def _reasons_to_explain(event: dict[str, Any]) -> list[str]:
    reasons = [
        part
        for result, reason in objections(event)
        for part in (reason.split("; ") if result == "approval_required" else [reason])
    ]
    if "redacted" in event["signals"]:
        reasons += [reason for reason in event["reasons"] if reason.startswith("secrets: ")]
    return reasons


def _print_remedy(event: dict[str, Any], reason: str) -> None:
    click.echo(f"\n{click.style('Reason:', bold=True)} {visible(reason)}")
    folder = Path.cwd()
    path = chosen_policy_path(os.environ, folder)
    policy = YamlEditor.read(path) if path else builtin_as_file(Path("policy.yaml"))
    policy_from(policy.file)  # its form must be right before it is searched
    servers, before = OfflineServers(os.environ, folder), policy.text
    limits = load_settings(os.environ, folder, LimitSettings)
    try:
        advice = remedy_for(Stopped(event, reason, policy, servers, limits))
        policy_from(policy.file)
    except ConfigError as error:
        raise ConfigError(f"no remedy can be worked out: {error}") from None
    click.echo(textwrap.fill(visible(advice), _WIDTH, break_on_hyphens=False, break_long_words=False))
    if policy.text == before:
        return
    if path is None:
        click.echo(f"\nThere is no policy file. Save this as policy.yaml, and set POLICY_PATH:\n\n{policy.text}")
    else:
        _print_changes(os.path.relpath(path), before, policy.text)
    click.echo("\nDo this only if the call should pass: an agent that asks for it may have been misled.")
    click.echo("Then reload the firewall (SIGHUP).")


def _print_changes(name: str, before: str, after: str) -> None:
    """The last change first, so that the line numbers of the others still hold."""
    old, new = before.split("\n"), after.split("\n")
    for kind, start, end, new_start, new_end in reversed(difflib.SequenceMatcher(None, old, new, False).get_opcodes()):
        lines = f"line {end}" if end - start == 1 else f"lines {start + 1} to {end}"
        steps = {
            "insert": f"add this after line {start}:\n",
            "replace": f"replace {lines} with this:\n",
            "delete": f"remove {lines}.",
        }
        if kind in steps:
            click.echo("\n".join([f"\nIn {visible(name)}, {steps[kind]}", *map(visible, new[new_start:new_end])]))
