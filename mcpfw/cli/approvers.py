"""`mcpfw approvers`."""

import re

import click

from mcpfw.util.errors import suggestion
from mcpfw.util.text import HOLDER_NAME, HOLDER_NAME_RULE, visible

_SETTING = "APPROVERS"


@click.group()
def approvers() -> None:
    """Give each person who approves a token of their own."""


@approvers.command()
@click.argument("name")
def add(name: str) -> None:
    """Print a token for NAME, and put its hash in .env."""
    from mcpfw.admin.tokens import new_token, token_hash

    if not re.fullmatch(HOLDER_NAME, name):
        raise click.BadParameter(HOLDER_NAME_RULE, param_hint="NAME")
    known, token = _stored(), new_token()
    if name.casefold() in map(str.casefold, known):
        raise click.ClickException(f"{name} is an approver already; to replace the token, revoke it first")
    _store({**known, name: token_hash(token)})
    click.echo(token)
    click.echo(f"Give this token to {name}; only its hash is stored. Reload the firewall (SIGHUP) to use it.", err=True)


@approvers.command("list")
def list_names() -> None:
    """Print the names in .env, one a line."""
    from mcpfw.cli.stored import warn_of_overrides

    for name in _stored():
        click.echo(name)
    warn_of_overrides([_SETTING])


@approvers.command()
@click.argument("name")
def revoke(name: str) -> None:
    """Take NAME's token out of .env."""
    known = _stored()
    kept = {other: digest for other, digest in known.items() if other.casefold() != name.casefold()}
    if kept == known:
        hint = suggestion(name, known) if known else "there are none"
        raise click.ClickException(f"{visible(name)} is not an approver; {hint}")
    _store(kept)
    click.echo(f"Revoked {visible(name)}. The token works until you reload the firewall (SIGHUP).")


def _stored() -> dict[str, str]:
    from mcpfw.cli.stored import env_file
    from mcpfw.config.settings import OperatorSettings, load_settings

    return load_settings({}, env_file().parent, OperatorSettings).approvers


def _store(known: dict[str, str]) -> None:
    from mcpfw.cli.stored import env_file, warn_of_overrides
    from mcpfw.config.envfile import update_env

    update_env(env_file(), {_SETTING: ",".join(f"{name}:{digest}" for name, digest in known.items())})
    warn_of_overrides([_SETTING])
