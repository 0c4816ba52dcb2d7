"""`mcpfw callers`."""

import os
from datetime import UTC, datetime
from pathlib import Path

import click

from mcpfw.util.errors import suggestion
from mcpfw.util.text import visible

_FILE_NAME = "callers.yaml"
_RELOAD = "the firewall has reloaded: send it SIGHUP, and look for `reloaded` in its log"


@click.group()
def callers() -> None:
    """Give each agent an API key of its own."""


@callers.command()
@click.argument("name")
@click.option("--group", "groups", multiple=True, metavar="GROUP", help="A group for the policy's rules. Repeatable.")
@click.option("--expires", metavar="WHEN", help="A duration such as 90d or 12h, or a date or a time (ISO 8601, UTC).")
def add(name: str, groups: tuple[str, ...], expires: str | None) -> None:
    """Print a key for NAME, and put its hash in the callers file."""
    from mcpfw.callers import expiry, keys
    from mcpfw.cli.stored import env_file, warn_of_overrides
    from mcpfw.config.envfile import update_env

    if problem := keys.name_problem(name):
        raise click.BadParameter(problem, param_hint="NAME")
    if not all(group and group.isprintable() and "," not in group for group in groups):
        raise click.BadParameter("must be one printable name; repeat the option for more", param_hint="--group")
    try:
        ending = {} if expires is None else {"expires": expiry.as_text(expiry.parse_expiry(expires))}
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--expires") from None
    configured, key = _configured_path(), keys.new_key()
    path = configured or env_file().with_name(_FILE_NAME)
    with keys.editing(path) as known:
        if name.casefold() in map(str.casefold, known):
            raise click.ClickException(f"{name} is a caller already; to replace the key, revoke it first")
        known[name] = {"sha256": keys.key_hash(key), "groups": list(dict.fromkeys(groups)), **ending}
    if not configured:
        update_env(env_file(), {"CALLERS_PATH": _FILE_NAME})
        warn_of_overrides(["CALLERS_PATH"])
        click.echo("Added CALLERS_PATH to .env: every caller will have to sign in.", err=True)
    click.echo(key)
    click.echo(f"{name} sends this as `Authorization: Bearer KEY`; only its hash is stored.", err=True)
    click.echo(f"It works once {_RELOAD}.", err=True)
    if ending:
        click.echo(f"It expires at {ending['expires']}.", err=True)


@callers.command("list")
def list_callers() -> None:
    """Print each caller's name and groups, and when its key expires."""
    from mcpfw.callers.expiry import as_text, parse_moment
    from mcpfw.callers.keys import read_entries

    path = _configured_path()
    for name, entry in (read_entries(path) if path else {}).items():
        columns = [name, visible(",".join(entry.get("groups", ())))]
        if "expires" in entry:
            moment = parse_moment(entry["expires"])
            columns.append(f"{'expires' if moment > datetime.now(UTC) else 'expired'} {as_text(moment)}")
        click.echo("\t".join(columns).rstrip())


@callers.command()
@click.argument("name")
def revoke(name: str) -> None:
    """Take NAME's key out of the callers file."""
    from mcpfw.callers.keys import editing

    if not (path := _configured_path()):
        raise click.ClickException("CALLERS_PATH is not set, so there are no callers")
    with editing(path) as known:
        stored = next((other for other in known if other.casefold() == name.casefold()), None)
        if stored is None:
            raise click.ClickException(f"no such caller; {suggestion(name, known) if known else 'there are none'}")
        del known[stored]
    click.echo(f"Revoked {stored}. The key works until {_RELOAD}.")


def _configured_path() -> Path | None:
    from mcpfw.config.settings import CallerSettings, load_settings

    return load_settings(os.environ, Path.cwd(), CallerSettings).callers_path
