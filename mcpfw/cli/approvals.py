"""`mcpfw approvals`."""

import json
import sys
import termios
import time
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import click

from mcpfw.cli.grants import covered_by
from mcpfw.cli.operator_options import approver_name, connect, name_option, url_option
from mcpfw.cli.terminal import print_table, warn
from mcpfw.protocol.paths import qualified
from mcpfw.util.text import visible

if TYPE_CHECKING:
    from mcpfw.cli.operator_client import OperatorClient

_POLL_SECONDS = 1
_DEFAULT_MINUTES = 60
_SCOPES = {"tool": ["tool"], "destination": ["destination"], "both": ["tool", "destination"]}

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
@click.option(
    "--remember",
    type=click.Choice(list(_SCOPES)),
    help="Also cover this caller's later calls of the tool, or to the call's unknown destinations.",
)
@click.option(
    "--minutes",
    type=click.IntRange(min=1),
    help=f"How long to remember. By default {_DEFAULT_MINUTES}, or the policy's limit if that is lower.",
)
@name_option
@url_option
def approve(
    wanted: str, yes: bool, remember: str | None, minutes: int | None, name: str | None, url: str | None
) -> None:
    """Print a waiting call, ask, and let it run once. With --remember, later calls need no approval."""
    if minutes and not remember:
        raise click.UsageError("--minutes needs --remember")
    client = connect(url)
    call = client.find(wanted)
    _print_call(call)
    minutes = minutes or _default_minutes(call)
    if not yes:
        _drop_typed_ahead()
        also = f", and remember {' and '.join(_SCOPES[remember])} for {minutes} minutes" if remember else ""
        click.confirm(f"Approve {visible(_subject(call))}{also}?", abort=True)
    if remember:
        _approve_and_remember(client, call, name, remember, minutes)
    else:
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
    keys, remember = ("ards", "approve and [r]emember, ") if _choices(call) else ("ads", "")
    question = f"{visible(_subject(call))}: [a]pprove, {remember}[d]eny or [s]kip"
    answer = click.prompt(question, type=click.Choice(list(keys), case_sensitive=False), show_choices=False)
    if answer == "s":
        return False
    reason = click.prompt("Reason, for the agent", default="", show_default=False) if answer == "d" else ""
    try:
        if answer == "r":
            _approve_and_remember(client, call, name, *_ask_what_to_remember(call))
        else:
            _decide(client, call, "approve" if answer == "a" else "deny", name, reason)
    except Refused as refused:
        if refused.status not in (400, 403, 404):  # input that it cannot take, another's call, or one that has ended
            raise
        warn(refused.message)
        return refused.status != 403  # asking again would not help
    return True


def _decide(client: "OperatorClient", call: dict[str, Any], verb: str, name: str | None, reason: str = "") -> None:
    approver = client.decide(call, verb, approver_name(name), reason)
    click.echo(visible(f"{'Approved' if verb == 'approve' else 'Denied'} {call['id']} as {approver}."))


def _approve_and_remember(
    client: "OperatorClient", call: dict[str, Any], name: str | None, choice: str, minutes: int
) -> None:
    body = {"approver": approver_name(name), "remember": {"scope": _SCOPES[choice], "minutes": minutes}}
    grants = client.request("POST", f"/v1/approvals/{call['id']}/approve", "grants", body)
    click.echo(visible(f"Approved {call['id']} as {grants[0]['approver']}."))
    for grant in grants:
        click.echo(visible(f"Remembered {covered_by(grant)} until {grant['expires_at']}, as grant {grant['id']}."))


def _ask_what_to_remember(call: dict[str, Any]) -> tuple[str, int]:
    choices, lengths = _choices(call), click.IntRange(1, _offer(call)["max_minutes"])
    choice = click.prompt("Remember", type=click.Choice(choices)) if len(choices) > 1 else choices[0]
    return choice, click.prompt("For how many minutes", type=lengths, default=_default_minutes(call))


def _offer(call: dict[str, Any]) -> dict[str, Any]:
    """A firewall of the first release remembers nothing, and says nothing of it."""
    return call.get("remember") or {"scopes": [], "max_minutes": 0, "reasons": [], "note": ""}


def _choices(call: dict[str, Any]) -> list[str]:
    return [choice for choice, scopes in _SCOPES.items() if set(scopes) <= set(_offer(call)["scopes"])]


def _default_minutes(call: dict[str, Any]) -> int:
    return min(_DEFAULT_MINUTES, _offer(call)["max_minutes"] or _DEFAULT_MINUTES)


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
        "": call.get("explanation"),
        "Expires": call["expires_at"],
    }
    for label, text in facts.items():
        _print_fact(label, text)
    if destinations := call.get("destinations"):
        click.secho("Unknown destinations", bold=True)
        for destination in destinations:
            click.secho(f"  {visible(destination)}", fg="yellow")
    _print_json("Arguments", call["arguments"])
    if call["other_params"]:
        _print_json("Other parameters", call["other_params"])
    if choices := _choices(call):
        offer = _offer(call)
        _print_fact("Remember", f"{' | '.join(choices)}, for up to {offer['max_minutes']} minutes")
        _print_fact(
            "", offer["reasons"] and f"Remembering the tool lifts these reasons: {'; '.join(offer['reasons'])}."
        )
        if "destination" in choices and any("://" in destination for destination in call["destinations"]):
            _print_fact("", "A remembered URL can be sent anything in its query.")
        _print_fact("", offer["note"])


def _print_fact(label: str, text: str | None) -> None:
    if text:
        click.echo(f"{click.style(f'{label:<8}', bold=True)} {visible(text)}")


def _print_json(label: str, value: Any) -> None:
    text = json.dumps(value, indent=2, ensure_ascii=False)
    click.secho(label, bold=True)
    click.echo("\n".join(f"  {visible(line)}" for line in text.split("\n")))
    if len(text) > 1000 or text.count("\n") > 15:
        click.secho(f"{label}: {len(text):,} characters, all printed; the start may have scrolled away.", bold=True)
