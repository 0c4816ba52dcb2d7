"""What `mcpfw why` prints."""

import os
import textwrap
from pathlib import Path
from typing import Any

import click

from mcpfw.admin.why.advice import CAUTION, RELOAD, advice_for, reasons_to_explain
from mcpfw.app.offline import OfflineServers, chosen_policy_path
from mcpfw.audit.selection import Selection
from mcpfw.cli.audit import event_line, open_audit
from mcpfw.cli.terminal import counted
from mcpfw.config.settings import LimitSettings, load_settings
from mcpfw.util.text import visible

_MAX_RECORDS = 50
_WIDTH = 116


def print_report(ref: str) -> None:
    """`ref` may also be an approval's id."""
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

    reasons = reasons_to_explain(events)
    for reason, event in reasons.items():
        _print_remedy(event, reason)
    if not reasons and any("outcome" in event for event in events):
        click.echo("\nThe firewall stopped nothing in this call.")
    elif not reasons and any("decision" in event for event in events):
        click.echo("\nThe call was allowed, and no reply is on record: it still runs, or the agent did not wait.")


def _print_remedy(event: dict[str, Any], reason: str) -> None:
    click.echo(f"\n{click.style('Reason:', bold=True)} {visible(reason)}")
    folder = Path.cwd()
    path, servers = chosen_policy_path(os.environ, folder), OfflineServers(os.environ, folder)
    advice = advice_for(event, reason, path, servers, load_settings(os.environ, folder, LimitSettings))
    click.echo(textwrap.fill(visible(advice.text), _WIDTH, break_on_hyphens=False, break_long_words=False))
    for change in advice.changes:
        click.echo(f"\n{visible(change.instruction)}")
        if change.lines:
            click.echo("\n".join(["", *map(visible, change.lines)]))
    if advice.changes:
        click.echo(f"\n{CAUTION}\n{RELOAD}")
