"""`mcpfw servers list`."""

import asyncio
import re
import shlex
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import click

from mcpfw.cli.clients.finding import secrets_in_argument
from mcpfw.cli.environment import firewall_addresses
from mcpfw.cli.login.storing import stored_sign_ins
from mcpfw.cli.servers.comparing import Comparison, compared
from mcpfw.cli.servers.workspace import Workspace
from mcpfw.cli.terminal import first_few, without_log_lines
from mcpfw.config.servers import ServerConfig, configured_servers
from mcpfw.protocol.paths import MCP_PATH
from mcpfw.upstream.transport import SignInState
from mcpfw.util.text import short_name, visible

_HIDDEN = "..."
_CHANGES_SHOWN = 5
_VARIABLE = re.compile(r"\$\{\w+\}")
_NOT_SHOWN_OF_A_URL = re.compile(r"(?<=//)[^/]*@|[?#].*", re.DOTALL)


def print_servers(workspace: Workspace, seconds: float) -> None:
    settings = workspace.settings()
    servers, base = configured_servers(settings), firewall_addresses(workspace.folder, workspace.given)[0] + MCP_PATH
    if not servers.entries:
        click.echo("There are no servers. Add one with `mcpfw servers add`.")
        return
    rows = [("Name", "Health", "Tools", "Address", "Kind", "Target")]
    with compared(servers, servers.entries, settings, seconds) as comparisons:
        for found in comparisons:
            entry = servers.entries[found.name] or {"url": settings.upstream_mcp_url}
            tools = str(len(found.catalog.tools)) if found.catalog else "-"
            address = f"{base}/{found.name}" if settings.servers_path else base
            kind = "http" if "url" in entry else "stdio"
            rows.append((found.name, _health(found), tools, address, kind, _target(entry)))
        _print(rows, comparisons)
    for found in comparisons:
        if found.config and found.config.sign_in == "each_caller":
            _print_callers(found.config)


def _print(rows: Sequence[Sequence[str]], comparisons: list[Comparison]) -> None:
    # Not `print_table`, which would break an address in two.
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        click.echo("  ".join(map(str.ljust, row, widths)).rstrip())
    if details := [f"{found.name}: {_detail(found)}" for found in comparisons if found.problem or found.differences]:
        click.echo("\n" + "\n".join(details))


def _print_callers(config: ServerConfig) -> None:
    async def read() -> list[SignInState]:
        async with stored_sign_ins(config) as tokens:
            return await tokens.states()

    with without_log_lines():
        callers = sorted((state.caller, state.status) for state in asyncio.run(read()) if state.caller is not None)
    click.echo(f"\nCallers of {config.name}:" + ("" if callers else " none has signed in"))
    for caller, status in callers:
        click.echo(f"  {visible(caller)}  {status}")


def _health(found: Comparison) -> str:
    if found.wants_credential and found.config and found.config.sign_in:
        return "signed out"
    if found.problem:
        return "down" if found.catalog else "invalid"
    return "drifted" if found.differences else "ok"


def _detail(found: Comparison) -> str:
    if found.problem:
        return found.problem
    changes = [f"{short_name(change.tool or 'instructions')} ({change.status})" for change in found.differences]
    return f"{first_few(changes, _CHANGES_SHOWN)}; see `mcpfw catalog diff --server {found.name}`"


def _target(entry: dict[str, Any]) -> str:
    """As it is written, so no variable is expanded. A secret that was written into the file is hidden too."""
    if "url" in entry:
        return visible(_without_secrets(_NOT_SHOWN_OF_A_URL.sub("", entry["url"])))
    words = [entry["command"], *map(str, entry.get("args") or ())]
    return visible(shlex.join([words[0], *(_without_secrets(word, before) for before, word in pairwise(words))]))


def _without_secrets(word: str, before: str = "") -> str:
    for start, end, _ in reversed(secrets_in_argument(word, before)):
        if not _VARIABLE.fullmatch(word, start, end):
            word = word[:start] + _HIDDEN + word[end:]
    return word
