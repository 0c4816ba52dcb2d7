"""`mcpfw init`."""

import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from mcpfw.cli.login.options import SignInOptions, as_settings, with_sign_in_options
from mcpfw.cli.terminal import client_snippet, how_to_approve, print_table, warn
from mcpfw.util.text import short_name

if TYPE_CHECKING:
    from mcpfw.cli.folder import Written
    from mcpfw.policy.drafting.profiles import Profile
    from mcpfw.upstream.discovery import Listing


CLIENT_NAMES = ("claude-code", "claude-desktop", "cursor", "vscode", "gemini", "codex")
PROFILE_NAMES = ("strict", "work")
PROFILE_HELP = "work allows more reads and larger messages, drafts flow control, and redacts secrets."


@click.command(short_help="Pin the tools of a server, or of a client's servers, and draft a policy.")
@click.argument("url", required=False)
@click.option("--from", "source", type=Path, metavar="FILE", help="Import every server in a client's configuration.")
@click.option("--client", type=click.Choice(CLIENT_NAMES), help="Whose FILE it is, if its path does not tell.")
@click.option("--write", is_flag=True, help="Replace FILE with the new configuration, after a backup.")
@click.option(
    "--profile", type=click.Choice(PROFILE_NAMES), help=f"{PROFILE_HELP} Default: work with --from, else strict."
)
@click.option("--force", is_flag=True, help="Replace this folder's files, with your edits and secrets.")
@with_sign_in_options
def init(
    url: str | None,
    source: Path | None,
    client: str | None,
    write: bool,
    profile: str | None,
    force: bool,
    sign_in: SignInOptions,
) -> None:
    """Ask the MCP server at URL for its tools, and write catalog.json, policy.yaml and .env in this folder.

    If the server needs a credential, set it in the environment: UPSTREAM_BEARER_TOKEN, UPSTREAM_HEADERS, the
    UPSTREAM_OAUTH_ settings or a certificate. It is kept in .env. If it wants an OAuth sign-in, your browser opens.

    With --from FILE, do so for every server in the configuration of Claude Code, Claude Desktop, Cursor, VS Code,
    Gemini CLI or Codex. This runs the commands in FILE. It also writes servers.yaml and the client's new configuration.
    """
    from mcpfw.policy.drafting.profiles import PROFILES

    if source is not None:
        if url is not None:
            raise click.UsageError("give either URL or --from FILE")
        if sign_in.keys:
            raise click.UsageError(
                "with --from, the only option for a sign-in is --no-browser; use `mcpfw login` later"
            )
        from mcpfw.cli.clients.importing import import_servers

        import_servers(
            source, client, PROFILES[profile or "work"], write=write, force=force, no_browser=sign_in.no_browser
        )
    elif client or write:
        raise click.UsageError("--client and --write need --from FILE")
    elif url is None:
        raise click.UsageError("Missing argument 'URL'. Give a server's URL, or --from FILE.")
    else:
        _init_one(url, PROFILES[profile or "strict"], sign_in, force=force)


def _init_one(url: str, profile: "Profile", sign_in: SignInOptions, *, force: bool) -> None:
    import asyncio

    from mcpfw.cli.environment import firewall_addresses, warn_of_environment
    from mcpfw.cli.folder import FILE_NAMES, write_folder
    from mcpfw.cli.login.storing import store_first_sign_in
    from mcpfw.cli.pinning import credentials_in, list_new_server, proxy_choice, single_server, upstream_at

    folder = Path.cwd()
    if not force and (present := [name for name in FILE_NAMES if os.path.lexists(folder / name)]):
        raise click.ClickException(f"this folder already has {', '.join(present)}; use another folder, or --force")
    environ = {**os.environ, **as_settings(sign_in.keys_for_new_server)}
    upstream = upstream_at(url, environ)
    agents_url, operators_url = firewall_addresses(folder, os.environ)
    listing, signed_in = asyncio.run(list_new_server(upstream, no_browser=sign_in.no_browser))
    environ |= as_settings(signed_in.keys) if signed_in else {}
    connection = credentials_in(environ) | proxy_choice(environ)
    if force:
        _warn_of_lost_callers(folder)
    written = write_folder(folder, upstream, listing, profile=profile, connection=connection, overwrite=force)
    if signed_in:
        store_first_sign_in(single_server(upstream_at(url, environ)), signed_in.record)
    _print_tools(folder, listing)
    _warn_of_listing(listing, profile)
    warn_of_environment(written.settings)
    _print_next_steps(written, agents_url, operators_url)


def _warn_of_lost_callers(folder: Path) -> None:
    from mcpfw.config.envfile import ENV_FILE_NAME, read_env
    from mcpfw.util.errors import ConfigError

    with suppress(ConfigError):
        if lost := sorted(read_env(folder / ENV_FILE_NAME).keys() & {"CALLERS_PATH", "JWT_ISSUER"}):
            warn(f"the new .env has no {' or '.join(lost)}, so any client may call; set that again before you serve")


def _print_tools(folder: Path, listing: "Listing") -> None:
    from mcpfw.cli.flow_review import print_flow_table
    from mcpfw.cli.folder import POLICY_FILE_NAME
    from mcpfw.policy.load import load_policy

    # The decisions are read back from the file, so they are the ones that the daemon will take.
    policy, tools = load_policy(folder / POLICY_FILE_NAME), [tool["name"] for tool in listing.document["tools"]]
    count = f"{len(tools)} tool{'' if len(tools) == 1 else 's'}"
    click.echo(f"Pinned {count} (MCP {listing.document['protocol_version']}).\n")
    if tools:
        print_table(("Tool", "Decision"), ((short_name(name), policy.tool_decision(name).value) for name in tools))
        print_flow_table(policy, {None: listing.document["tools"]})


def _warn_of_listing(listing: "Listing", profile: "Profile") -> None:
    from mcpfw.cli.folder import raised_limits
    from mcpfw.cli.review import warn_of_content

    warn_of_content(listing.document["tools"], listing.document.get("instructions"))
    for reason in listing.left_out:
        warn(f"not pinned: {reason}")
    for name, limit in raised_limits(listing.size, profile.limits).items():
        warn(f"the tool list is past the default {name}, so policy.yaml raises it to {limit} for tools/list")


def _print_next_steps(written: "Written", agents_url: str, operators_url: str) -> None:
    kept = any(
        name.startswith("UPSTREAM_") for name in written.settings.keys() - {"UPSTREAM_MCP_URL", "UPSTREAM_SIGN_IN"}
    )
    credential = ", and the server's credential" if kept else ""
    click.echo(f"""
Wrote
  catalog.json  the tools as the agent will see them; read their descriptions
  policy.yaml   a draft of the decisions above; review it
  .env          the pin and the signing key{credential}; keep it from the agent

Operator tokens. Save them now, away from the agent: only their hashes are stored.
  approve calls   {written.issuer_token}
  read the audit  {written.audit_token}

{how_to_approve(operators_url)}

Run `mcpfw serve` in this folder, and give your client this in place of the server:

{client_snippet(agents_url)}""")
