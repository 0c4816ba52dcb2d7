"""`mcpfw audit`."""

import json
import os
import sys
import time
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mcpfw.cli.audit_filters import with_filters
from mcpfw.cli.terminal import COLOURS, counted, warn
from mcpfw.protocol.paths import qualified
from mcpfw.util.text import visible

if TYPE_CHECKING:
    from mcpfw.audit.chain import Head
    from mcpfw.audit.reader import AuditReader
    from mcpfw.audit.selection import Selection

_MAX_GROUPS = 50
_MAX_FAULTS = 20
_POLL_SECONDS = 0.25
_BATCH = 1000


@click.group()
def audit() -> None:
    """Read, sum up, verify or export the audit."""


@audit.command()
@click.option("-n", "--lines", type=click.IntRange(0, 100_000), default=20, show_default=True, help="How many records.")
@click.option("-f", "--follow", is_flag=True, help="Go on printing new records until Ctrl-C.")
@click.option("--json", "as_json", is_flag=True, help="One JSON object a line, with every field.")
@with_filters
def tail(lines: int, follow: bool, as_json: bool, selection: "Selection") -> None:
    """Print the latest records, oldest first.

    It reads AUDIT_DB_PATH, whether or not the firewall is running.
    """
    reader, render = open_audit(), json.dumps if as_json else event_line
    last_id = reader.last_id()
    latest = reader.events(selection, before=last_id + 1, limit=lines)
    for event in reversed(latest):
        click.echo(render(event))
    if lines and not latest and not follow:
        click.echo("No record matches.", err=True)

    with suppress(KeyboardInterrupt):
        while follow:
            end = reader.last_id()  # so that records which do not match are read only once
            events = reader.events(selection, after=last_id, before=end + 1, limit=_BATCH)
            for event in events:
                click.echo(render(event))
            last_id = events[-1]["id"] if len(events) == _BATCH else end
            if len(events) < _BATCH:
                time.sleep(_POLL_SECONDS)


@audit.command(short_help="Count what was stopped, or would have been.")
@click.option("--json", "as_json", is_flag=True, help="One JSON object a line, for every group.")
@with_filters
def summary(as_json: bool, selection: "Selection") -> None:
    """Count the calls and replies that were stopped, or would have been in report mode, by rule, tool and caller."""
    from mcpfw.audit.summary import summarise

    rows = summarise(open_audit().matching(selection))
    if as_json:
        for group, total, ref in rows:
            click.echo(json.dumps({"count": total, **group._asdict(), "last_ref": ref}))
        return
    if not rows:
        click.echo("Nothing was stopped, and nothing would have been.")
        return
    for group, total, ref in rows[:_MAX_GROUPS]:
        result = click.style(visible(group.result), COLOURS.get(group.result))
        subject = qualified(group.server, group.tool_name or group.method)
        click.echo(f"{total:>7}  {result}  {visible(group.rule)}")
        click.echo(
            visible(f"{'':>7}  {subject}, from {group.caller or 'a caller'}" + (f"; last ref {ref}" if ref else ""))
        )
    if len(rows) > _MAX_GROUPS:
        click.echo(f"And {counted(len(rows) - _MAX_GROUPS, 'smaller group')}; narrow it down, or use --json.")


def _head(text: str) -> "Head":
    from mcpfw.audit.chain import Head, scheme_of

    number, _, link = text.strip().partition(":")
    if not (number.isdecimal() and int(number) and scheme_of(link)):
        raise ValueError("must be ID:LINK, as in the log's `head` field")
    return Head(int(number), link)


@audit.command()
@click.option("--head", type=_head, metavar="ID:LINK", help="A head from the log, which the chain must pass through.")
@click.option("--unkeyed-until", type=_head, metavar="ID:LINK", help="The head at which AUDIT_CHAIN_KEY was added.")
def verify(head: "Head | None", unkeyed_until: "Head | None") -> None:
    """Name each record that was edited, removed or moved. Exits with 1 if there is one."""
    from mcpfw.audit.verify import Verification
    from mcpfw.config.settings import AuditSettings, load_settings

    settings = load_settings(os.environ, Path.cwd(), AuditSettings)
    check = Verification(settings.audit_db_path, settings.audit_chain_key, [head] if head else [], unkeyed_until)
    if faults := list(islice(check.faults(), _MAX_FAULTS)):
        click.echo("\n".join(map(visible, faults)))
        rest = f"; it stopped at {_MAX_FAULTS} faults" if len(faults) == _MAX_FAULTS else ""
        raise click.ClickException(f"the audit does not verify{rest}")
    if not settings.audit_chain_key:
        warn("AUDIT_CHAIN_KEY is not set, so whoever can write the file could have rewritten the chain.")
    if check.expired:
        warn("Retention has removed the record of that head, so its link was not compared. Give a later one.")
    click.echo(f"Records verified: {check.count}." + (f" Head: {check.head}" if check.head.id else ""))


@audit.command()
@click.option("--format", "form", type=click.Choice(["jsonl", "csv"]), default="jsonl", show_default=True)
@with_filters
def export(form: str, selection: "Selection") -> None:
    """Write records to standard output, oldest first."""
    from mcpfw.audit.export import write_csv, write_jsonl

    reader = open_audit()
    reader.last_id()  # a missing file is refused before any heading is written
    (write_csv if form == "csv" else write_jsonl)(reader.matching(selection), sys.stdout)


def open_audit() -> "AuditReader":
    from mcpfw.audit.reader import AuditReader
    from mcpfw.config.settings import AuditSettings, load_settings

    return AuditReader(load_settings(os.environ, Path.cwd(), AuditSettings).audit_db_path)


def event_line(event: dict[str, Any]) -> str:
    from mcpfw.audit.reader import kind_of

    kind, caller = kind_of(event), event["caller"]
    if kind == "request":
        verdict = event["decision"]
        details = [f"from {caller}", event["approved_by"] and f"approved by {event['approved_by']}"]
    elif kind == "output":
        verdict, size = event["outcome"], event["response_bytes"]
        details = [caller and f"to {caller}", "" if size is None else f"{size} bytes"]
    elif kind == "notice":
        verdict = event["notice"]
        details = [counted(event["count"], "call"), caller and f"from {caller}"]
    else:
        verdict = event["action"]
        details = [f"by {event['actor']}", caller and f"for {caller}"]
    method, tool, server = event["method"], event["tool_name"], event["server"]
    subject = f"{method} {qualified(server, tool)}" if tool else qualified(server, method)
    details += [*event["reasons"], event.get("place") and f"at {event['place']}", *event["signals"]]
    if event.get("ref") and (verdict not in ("allow", "clean") or event["signals"]):
        details.append(f"ref {event['ref']}")
    rest = visible(f"{subject}  {'; '.join(filter(None, details))}")
    return f"{event['created_at']}  {kind:<8}  {click.style(f'{visible(verdict):<17}', COLOURS.get(verdict))}  {rest}"
