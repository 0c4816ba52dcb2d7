"""Output for people. Any cell or message may hold a server's or an agent's text, so none is read as markup."""

import io
import json
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, redirect_stderr

import click

from mcpfw.protocol.paths import MCP_PATH
from mcpfw.util.text import visible

COLOURS = {
    "allow": "green",
    "clean": "green",
    "approval_required": "yellow",
    "flagged": "yellow",
    "deny": "red",
    "blocked": "red",
}


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    table = Table(*(Column(heading, overflow="fold") for heading in headings), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(visible(cell), style=COLOURS.get(cell, "")) for cell in row))
    Console().print(table)


def warn(message: str) -> None:
    click.echo(f"{click.style('Warning:', fg='yellow')} {visible(message)}", err=True)


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def first_few(names: Sequence[str], most: int) -> str:
    return ", ".join(names[:most]) + (f", and {len(names) - most} more" if len(names) > most else "")


def client_snippet(firewall_url: str, server: str | None = None) -> str:
    url = firewall_url + MCP_PATH + (f"/{server}" if server else "")
    return json.dumps({"mcpServers": {server or "mcpfw": {"type": "http", "url": url}}}, indent=2)


def how_to_approve(operator_url: str, options: str = "") -> str:
    return (
        f"To approve calls, sign in at {operator_url}/console with the first token,\n"
        f"or run `mcpfw approvals watch{options}`."
    )


def without_log_lines() -> AbstractContextManager[object]:
    """For a command that drives the daemon's parts, and says in its own words what happened."""
    return redirect_stderr(io.StringIO())
