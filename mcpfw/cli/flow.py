"""`mcpfw flow`."""

from typing import Any

import click

from mcpfw.cli.operator_options import approver_name, connect, name_option, url_option
from mcpfw.cli.terminal import print_table
from mcpfw.protocol.paths import qualified
from mcpfw.util.text import visible


@click.group()
def flow() -> None:
    """See and clear what flow control knows of each caller.

    Each command asks for an approver's token, unless it is piped in or is in MCPFW_OPERATOR_TOKEN.
    """


@flow.command("list")
@url_option
def list_marked(url: str | None) -> None:
    """List the marked callers, and what marked them."""
    callers = connect(url).request("GET", "/v1/flow", "callers")
    if not callers:
        click.echo("No caller is marked.")
        return
    rows = (
        (entry["caller"], mark, _described(source), source["at"])
        for entry in callers
        for mark, source in entry["marked_by"].items()
    )
    print_table(("Caller", "Mark", "Marked by", "Since"), rows)


@flow.command()
@click.argument("caller")
@name_option
@url_option
def clear(caller: str, name: str | None, url: str | None) -> None:
    """Clear the marks of CALLER. Do so only once its agent has started a new conversation."""
    body = {"caller": caller, "approver": approver_name(name)}
    cleared = connect(url).request("POST", "/v1/flow/clear", "cleared", body)
    if not cleared:
        raise click.ClickException(visible(f"{caller} has no marks; `mcpfw flow list` shows the callers that do"))
    click.echo(visible(f"{caller} is no longer marked {' or '.join(cleared)}."))


def _described(source: dict[str, Any]) -> str:
    name = source["tool_name"] if source["method"] == "tools/call" else source["method"]
    first = qualified(source["server"], name) + (" (flagged for injection)" if source["flagged"] else "")
    return ", ".join([first, *source["later"]])
