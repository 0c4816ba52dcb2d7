"""`mcpfw approvers`."""

import re
from typing import TYPE_CHECKING

import click

from mcpfw.util.errors import suggestion
from mcpfw.util.text import HOLDER_NAME, HOLDER_NAME_RULE, visible

if TYPE_CHECKING:
    from mcpfw.config.settings import OperatorSettings

_TOKENS = "APPROVERS"
_WITH_AUDIT = "APPROVERS_WITH_AUDIT"
_AUDIT_HELP = "The token also reads the audit, and opens the console's Activity and Tools."


@click.group()
def approvers() -> None:
    """Give each person who approves a token of their own."""


@approvers.command()
@click.argument("name")
@click.option("--audit", is_flag=True, help=_AUDIT_HELP)
def add(name: str, audit: bool) -> None:
    """Print a token for NAME, and put its hash in .env."""
    from mcpfw.admin.tokens import new_token, token_hash

    if not re.fullmatch(HOLDER_NAME, name):
        raise click.BadParameter(HOLDER_NAME_RULE, param_hint="NAME")
    stored, token = _stored(), new_token()
    if name.casefold() in map(str.casefold, stored.approvers):
        advice = f"run `mcpfw approvers set {name} --audit`" if audit else "to replace the token, revoke it first"
        raise click.ClickException(f"{name} is an approver already; {advice}")
    _store(stored, {**stored.approvers, name: token_hash(token)}, [name], audit=audit)
    click.echo(token)
    click.echo(f"Give this token to {name}; only its hash is stored. Reload the firewall (SIGHUP) to use it.", err=True)


@approvers.command("set")
@click.argument("name")
@click.option("--audit/--no-audit", default=None, help=_AUDIT_HELP)
def set_rights(name: str, audit: bool | None) -> None:
    """Give NAME the audit right, or take it away. The token stays."""
    if audit is None:
        raise click.UsageError("give --audit or --no-audit")
    stored = _stored()
    _store(stored, stored.approvers, _spellings(name, stored), audit=audit)
    rights = "approve and read the audit" if audit else "only approve"
    click.echo(f"{visible(name)} may {rights}, once you reload the firewall (SIGHUP).")


@approvers.command("list")
def list_names() -> None:
    """Print the names in .env, one a line, with `audit` after each that may read the audit too."""
    from mcpfw.cli.stored import warn_of_overrides
    from mcpfw.cli.terminal import warn

    stored = _stored()
    for name in stored.approvers:
        click.echo(f"{name}\taudit" if name in stored.approvers_with_audit else name)
    for problem in stored.unknown_approvers():
        warn(problem)
    warn_of_overrides([_TOKENS, _WITH_AUDIT])


@approvers.command()
@click.argument("name")
def revoke(name: str) -> None:
    """Take NAME's token and rights out of .env."""
    stored = _stored()
    names = _spellings(name, stored)
    kept = {other: digest for other, digest in stored.approvers.items() if other not in names}
    _store(stored, kept, names, audit=False)
    click.echo(f"Revoked {visible(name)}. The token works until you reload the firewall (SIGHUP).")


def _stored() -> "OperatorSettings":
    from mcpfw.cli.stored import env_file
    from mcpfw.config.settings import OperatorSettings, load_settings

    return load_settings({}, env_file().parent, OperatorSettings)


def _spellings(name: str, stored: "OperatorSettings") -> list[str]:
    """The approver's name as it is stored, in whatever case it was typed."""
    known = stored.approvers
    if found := [other for other in known if other.casefold() == name.casefold()]:
        return found
    hint = suggestion(name, known) if known else "there are none"
    raise click.ClickException(f"{visible(name)} is not an approver; {hint}")


def _store(stored: "OperatorSettings", tokens: dict[str, str], names: list[str], *, audit: bool) -> None:
    """Save `tokens`, and whether `names` have the audit right, in one step."""
    from mcpfw.cli.stored import env_file, warn_of_overrides
    from mcpfw.config.envfile import update_env

    changes = {_TOKENS: ",".join(f"{name}:{digest}" for name, digest in tokens.items())}
    if audit or stored.approvers_with_audit:
        others = [name for name in stored.approvers_with_audit if name not in names]
        changes[_WITH_AUDIT] = ",".join(others + names if audit else others)
    update_env(env_file(), changes)
    warn_of_overrides([_TOKENS, _WITH_AUDIT])
