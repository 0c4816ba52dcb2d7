"""`mcpfw approvals`."""

import json
import sys
import termios
import time
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import click

from mcpfw.cli.operator_options import approver_name, connect, name_option, url_option
from mcpfw.cli.terminal import print_table, warn
from mcpfw.protocol.paths import qualified
from mcpfw.util.text import visible

if TYPE_CHECKING:
    from mcpfw.cli.operator_client import OperatorClient

_POLL_SECONDS = 1

_id = click.argument("wanted", metavar="ID")


@click.group()
def approvals() -> None:
    """Decide on calls that wait for a person.

    Each command asks for an approver's token, unless it is piped in or is in MCPFW_OPERATOR_TOKEN.
    An ID may be the start of an id, or the link that the agent was given.
    """


@approvals.command("list")
@url_option
def list_waiting(url: str | None) -> None:
    """List the waiting calls, oldest first."""
    calls = connect(url).waiting()
    if not calls:
        click.echo("No call is waiting.")
        return
    rows = ((call["id"], call["caller"], _subject(call), call["expires_at"]) for call in calls)
    print_table(("Id", "Caller", "Call", "Expires"), rows)
    click.echo("\nFor a call's arguments: mcpfw approvals show ID")


@approvals.command()
@_id
@url_option
def show(wanted: str, url: str | None) -> None:
    """Print a waiting call in full."""
    _print_call(connect(url).find(wanted))


@approvals.command()
@_id
@click.option("-y", "--yes", is_flag=True, help="Print the call, but do not ask.")
@name_option
@url_option
def approve(wanted: str, yes: bool, name: str | None, url: str | None) -> None:
    """Print a waiting call, ask, and let it run once."""
    client = connect(url)
    call = client.find(wanted)
    _print_call(call)
    if not yes:
        _drop_typed_ahead()
        click.confirm(f"Approve {visible(_subject(call))}?", abort=True)
    _decide(client, call, "approve", name)


@approvals.command()
@_id
@click.option("--reason", default="", help="What the agent is told.")
@name_option
@url_option
def deny(wanted: str, reason: str, name: str | None, url: str | None) -> None:
    """Refuse a waiting call."""
    client = connect(url)
    _decide(client, client.find(wanted), "deny", name, reason)


@approvals.command()
@name_option
@url_option
def watch(name: str | None, url: str | None) -> None:
    """Print each waiting call and ask, until Ctrl-C."""
    client = connect(url)
    calls = client.waiting()
    skipped: set[str] = set()
    click.echo(f"Watching {visible(client.url)} until Ctrl-C.")
    with suppress(KeyboardInterrupt, click.Abort):
        while True:
            skipped &= {call["id"] for call in calls}
            call = next((call for call in calls if call["id"] not in skipped), None)
            if call is None:
                time.sleep(_POLL_SECONDS)
            elif not _ask_about(client, call, name):
                skipped.add(call["id"])
            calls = client.waiting()


def _ask_about(client: "OperatorClient", call: dict[str, Any], name: str | None) -> bool:
    """False if the person skips it."""
    from mcpfw.cli.operator_client import Refused

    click.echo()
    _print_call(call)
    _drop_typed_ahead()
    question = f"{visible(_subject(call))}: [a]pprove, [d]eny or [s]kip"
    answer = click.prompt(question, type=click.Choice(["a", "d", "s"], case_sensitive=False), show_choices=False)
    if answer == "s":
        return False
    reason = click.prompt("Reason, for the agent", default="", show_default=False) if answer == "d" else ""
    try:
        _decide(client, call, "approve" if answer == "a" else "deny", name, reason)
    except Refused as refused:
        if refused.status not in (400, 404):  # a reason that is too long, or a call that ended meanwhile
            raise
        warn(refused.message)
    return True


def _decide(client: "OperatorClient", call: dict[str, Any], verb: str, name: str | None, reason: str = "") -> None:
    approver = client.decide(call, verb, approver_name(name), reason)
    click.echo(visible(f"{'Approved' if verb == 'approve' else 'Denied'} {call['id']} as {approver}."))


def _drop_typed_ahead() -> None:
    """Keys pressed before a call was on the screen are no answer to it."""
    if sys.stdin.isatty():
        termios.tcflush(sys.stdin, termios.TCIFLUSH)


def _subject(call: dict[str, Any]) -> str:
    return qualified(call.get("server"), call["tool_name"] or call["method"])


def _print_call(call: dict[str, Any]) -> None:
    facts = {
        "Id": call["id"],
        "Caller": call["caller"],
        "Server": call.get("server"),
        "Method": call["method"],
        "Tool": call["tool_name"],
        "Why": "; ".join(call["reasons"]),
        "Expires": call["expires_at"],
    }
    for label, text in facts.items():
        if text:
            click.echo(f"{click.style(f'{label:<8}', bold=True)} {visible(text)}")
    _print_json("Arguments", call["arguments"])
    if call["other_params"]:
        _print_json("Other parameters", call["other_params"])


def _print_json(label: str, value: Any) -> None:
    text = json.dumps(value, indent=2, ensure_ascii=False)
    click.secho(label, bold=True)
    click.echo("\n".join(f"  {visible(line)}" for line in text.split("\n")))
    if len(text) > 1000 or text.count("\n") > 15:
        click.secho(f"{label}: {len(text):,} characters, all printed; the start may have scrolled away.", bold=True)
