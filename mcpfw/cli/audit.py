"""`mcpfw audit`."""

import json
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from mcpfw.cli.terminal import COLOURS
from mcpfw.text import visible

_POLL_SECONDS = 0.25
_BATCH = 1000


@click.group()
def audit() -> None:
    """Read the audit."""


@audit.command()
@click.option("-n", "--lines", type=click.IntRange(0, 100_000), default=20, show_default=True, help="How many records.")
@click.option("-f", "--follow", is_flag=True, help="Go on printing new records until Ctrl-C.")
@click.option("--json", "as_json", is_flag=True, help="One JSON object a line, with every field.")
def tail(lines: int, follow: bool, as_json: bool) -> None:
    """Print the latest records, oldest first.

    It reads AUDIT_DB_PATH, whether or not the firewall is running.
    """
    from mcpfw.audit.reader import AuditReader
    from mcpfw.settings import AuditSettings, load_settings

    reader = AuditReader(load_settings(os.environ, Path.cwd(), AuditSettings).audit_db_path)
    render = json.dumps if as_json else _line
    latest = reader.events(limit=max(lines, 1))
    for event in reversed(latest[:lines]):
        click.echo(render(event))

    last_id = latest[0]["id"] if latest else 0
    with suppress(KeyboardInterrupt):
        while follow:
            events = reader.events(after=last_id, limit=_BATCH)
            for event in events:
                click.echo(render(event))
                last_id = event["id"]
            if len(events) < _BATCH:
                time.sleep(_POLL_SECONDS)


def _line(event: dict[str, Any]) -> str:
    if "decision" in event:
        kind, verdict = "request", event["decision"]
        approval = event["approved_by"] and f"approved by {event['approved_by']}"
        details = [f"from {event['caller']}", approval, *event["reasons"]]
    else:
        kind, verdict = "output", event["outcome"]
        details = [event["response_bytes"] is not None and f"{event['response_bytes']} bytes"]
    subject = " ".join(filter(None, [event["method"], event["tool_name"]]))
    rest = visible(f"{subject}  {'; '.join(filter(None, [*details, *event['signals']]))}")
    return f"{event['created_at']}  {kind:<7}  {click.style(f'{visible(verdict):<17}', COLOURS.get(verdict))}  {rest}"
