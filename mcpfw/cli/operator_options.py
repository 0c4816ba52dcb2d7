"""What the commands that call a running firewall have in common."""

import getpass
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from mcpfw.cli.operator_client import OperatorClient

url_option = click.option(
    "--url", metavar="URL", help="The operator address. By default, that of this folder's settings."
)
name_option = click.option("--name", help="Your name, if the token is the shared one. By default, your login name.")


def approver_name(given: str | None) -> str | None:
    with suppress(KeyError, OSError):  # a container's user may have no name
        return given or getpass.getuser()
    return None


def connect(url: str | None) -> "OperatorClient":
    from mcpfw.cli.operator_client import OperatorClient  # it loads aiohttp, which `--help` does not need

    return OperatorClient(url)


def with_id(entries: Iterable[dict[str, Any]], start: str, plural: str, if_none: str) -> dict[str, Any]:
    """The one entry whose id starts so."""
    found = [entry for entry in entries if start and entry["id"].startswith(start.lower())]
    if len(found) > 1:
        raise click.ClickException(f"{len(found)} {plural} have an id that starts so; give more of it")
    if not found:
        raise click.ClickException(if_none)
    return found[0]
