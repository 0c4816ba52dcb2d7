"""`mcpfw grants`."""

from typing import Any

import click

from mcpfw.cli.operator_options import approver_name, connect, name_option, url_option, with_id
from mcpfw.cli.terminal import print_table
from mcpfw.protocol.paths import qualified
from mcpfw.util.text import visible

_SHOWN_ID_LENGTH = 8


@click.group()
def grants() -> None:
    """See and end remembered approvals.

    Each command asks for an approver's token, unless it is piped in or is in MCPFW_OPERATOR_TOKEN.
    """


@grants.command("list")
@url_option
def list_live(url: str | None) -> None:
    """List the remembered approvals, oldest first."""
    live = connect(url).request("GET", "/v1/grants", "grants")
    if not live:
        click.echo("No approval is remembered.")
        return
    rows = (
        (grant["id"][:_SHOWN_ID_LENGTH], grant["caller"], covered_by(grant), grant["approver"], grant["expires_at"])
        for grant in live
    )
    print_table(("Id", "Caller", "Covers", "Approver", "Until"), rows)


@grants.command()
@click.argument("wanted", metavar="ID")
@name_option
@url_option
def revoke(wanted: str, name: str | None, url: str | None) -> None:
    """End a remembered approval. ID may be the start of an id."""
    client, if_none = connect(url), "no grant has this id; `mcpfw grants list` shows those that have not ended"
    grant = with_id(client.request("GET", "/v1/grants", "grants"), wanted.strip(), "grants", if_none)
    approver = client.request("DELETE", f"/v1/grants/{grant['id']}", "approver", {"approver": approver_name(name)})
    click.echo(visible(f"Revoked {grant['id']}, for {covered_by(grant)}, as {approver}."))


def covered_by(grant: dict[str, Any]) -> str:
    if grant["scope"] == "tool":
        return f"tool {qualified(grant['server'], grant['tool_name'])}"
    return f"destination {', '.join(grant['destinations'])}"
