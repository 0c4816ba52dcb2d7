"""`mcpfw servers`."""

import os
import re
from pathlib import Path

import click

from mcpfw.cli.init import PROFILE_HELP, PROFILE_NAMES
from mcpfw.cli.login.options import SignInOptions, with_sign_in_options
from mcpfw.protocol.paths import SERVER_NAME, SERVER_NAME_RULE


@click.group()
def servers() -> None:
    """Add, list and remove the servers behind the firewall."""


@servers.command(short_help="Pin a server, and add it to this folder.")
@click.argument("name")
@click.argument("target", nargs=-1, required=True, metavar="URL | -- COMMAND...")
@click.option(
    "--env",
    multiple=True,
    metavar="NAME[=VALUE]",
    help="A variable for the command. With no value, it is taken from your environment. May be repeated.",
)
@click.option(
    "--header",
    "headers",
    multiple=True,
    metavar="'NAME: VALUE'",
    help="A header for the URL. Write ${VARIABLE} in it to keep a secret off the command line. May be repeated.",
)
@click.option(
    "--cwd",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="The folder in which the command starts. The default is your home folder.",
)
@click.option("--profile", type=click.Choice(PROFILE_NAMES), default="work", show_default=True, help=PROFILE_HELP)
@with_sign_in_options
def add(
    name: str,
    target: tuple[str, ...],
    env: tuple[str, ...],
    headers: tuple[str, ...],
    cwd: Path | None,
    profile: str,
    sign_in: SignInOptions,
) -> None:
    """Pin the server at URL, or the one that COMMAND starts, and draft its part of the policy.

    Agents will reach it at /mcp/NAME. Secrets are kept in .env. In an empty folder this sets the folder up.
    A folder that has a single server is converted, which changes that server's address to /mcp/default.
    If the server wants an OAuth sign-in, your browser opens.
    """
    from mcpfw.cli.servers.adding import add_server
    from mcpfw.cli.servers.describing import launch_from
    from mcpfw.cli.servers.workspace import editing
    from mcpfw.policy.drafting.profiles import PROFILES

    if not re.fullmatch(SERVER_NAME, name):
        raise click.UsageError(f"NAME {SERVER_NAME_RULE}")
    launch = launch_from(target, env, headers, cwd)
    with editing() as workspace:
        add_server(workspace, name, launch, PROFILES[profile], sign_in)


@servers.command("list", short_help="Show each server, and its health.")
@click.option(
    "--timeout",
    type=click.FloatRange(0, 3600, min_open=True),
    default=10,
    show_default=True,
    metavar="SECONDS",
    help="How long a server may take to list its tools.",
)
def list_servers(timeout: float) -> None:
    """Ask each server for its tools now, and show whether it matches its pin. No daemon needs to run."""
    from mcpfw.cli.servers.overview import print_servers
    from mcpfw.cli.servers.workspace import Workspace

    print_servers(Workspace(Path.cwd(), os.environ), timeout)


@servers.command(short_help="Take a server out of this folder.")
@click.argument("name")
def remove(name: str) -> None:
    """Remove a server, with its catalog, its entries in the policy, and the variables in .env that only it used."""
    from mcpfw.cli.servers.removing import remove_server
    from mcpfw.cli.servers.workspace import editing

    with editing() as workspace:
        remove_server(workspace, name)
