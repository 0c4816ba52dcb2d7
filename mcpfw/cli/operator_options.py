"""What the commands that call a running firewall have in common."""

import getpass
from contextlib import suppress
from typing import TYPE_CHECKING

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
