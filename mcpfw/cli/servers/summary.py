"""What a person is told once servers are pinned and written."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import click

from mcpfw.cli.environment import warn_of_environment
from mcpfw.cli.flow_review import print_flow_table
from mcpfw.cli.folder import Written, stored_limits
from mcpfw.cli.review import warn_of_content
from mcpfw.cli.servers.creating import list_limits, listings_of
from mcpfw.cli.servers.entries import is_one_server_setting
from mcpfw.cli.servers.listing import Pinning, new_config
from mcpfw.cli.terminal import counted, first_few, how_to_approve, warn
from mcpfw.config.servers import Command
from mcpfw.policy.load import load_policy
from mcpfw.policy.model import Decision
from mcpfw.policy.own_folder import exposing_folders
from mcpfw.util.text import short_name

_NAMES_SHOWN = 8


def print_pinned(folder: Path, pinned: Sequence[Pinning], environ: Mapping[str, str], policy_path: Path) -> None:
    """Each server's decisions and warnings, and why the others were left out."""
    policy = load_policy(policy_path)  # read back, so these are the decisions that the daemon will take
    for name, listing in listings_of(pinned).items():
        tools = [tool["name"] for tool in listing.document["tools"]]
        click.secho(f"\n{name}: pinned {counted(len(tools), 'tool')}", bold=True, nl=False)
        click.echo(f" (MCP {listing.document['protocol_version']})")
        decide = policy.for_server(name).tool_decision
        for decision in Decision:
            if names := [short_name(tool) for tool in tools if decide(tool) is decision]:
                click.echo(f"  {decision.value:<17}  {first_few(names, _NAMES_SHOWN)}")
    print_flow_table(policy, {name: listing.document["tools"] for name, listing in listings_of(pinned).items()})
    for pinning in pinned:
        _warn_of_server(folder, pinning, environ)
    for key, limit in list_limits(pinned, stored_limits(folder)).items():
        warn(f"a tool list is past the default {key}, so the policy allows at least {limit} for tools/list")


def print_new_folder(written: Written, operators_url: str) -> None:
    """The files and the operator tokens. The caller goes on to say what the client needs."""
    warn_of_environment(written.settings)
    warn_of_one_server_settings(os.environ)
    click.echo(f"""
Wrote
  servers.yaml  how each server is reached, and its pin
  catalogs/     the tools as the agent will see them; read their descriptions
  policy.yaml   a draft of the decisions above; review it
  .env          the signing key and the servers' secrets; keep it from the agent

Operator tokens. Save them now, away from the agent: only their hashes are stored.
  approve calls   {written.issuer_token}
  read the audit  {written.audit_token}

{how_to_approve(operators_url)}
""")


def warn_of_one_server_settings(names: Iterable[str]) -> None:
    if found := sorted(name for name in names if is_one_server_setting(name) and os.environ.get(name, "").strip()):
        warn(f"unset {', '.join(found)} in your environment: `mcpfw serve` refuses to start with a servers file too")


def _warn_of_server(folder: Path, pinning: Pinning, environ: Mapping[str, str]) -> None:
    name, listing = short_name(pinning.server.name), pinning.listing
    if listing is None:
        warn(f"{name} is left out: {pinning.problem}")
        return
    warn_of_content(listing.document["tools"], listing.document.get("instructions"), server=name)
    for reason in listing.left_out:
        warn(f"{name}: not pinned: {reason}")
    command = new_config(pinning.server, folder, environ).connection
    for given in exposing_folders(folder, command) if isinstance(command, Command) else ():
        warn(
            f"{name} is given {given}, which holds the firewall's keys in {folder}; "
            "move the firewall to a folder outside it"
        )
