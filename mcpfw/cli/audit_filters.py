"""The options with which the `audit` commands choose records."""

import functools
import re
import time
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

import click

_VERDICTS = ("allow", "deny", "approval_required", "clean", "flagged", "blocked")
_AGO = re.compile(r"(\d{1,6})([smhd])", re.ASCII)
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def _milliseconds(text: str) -> int:
    if ago := _AGO.fullmatch(text.strip()):
        return round((time.time() - int(ago[1]) * _SECONDS[ago[2]]) * 1000)
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        raise ValueError("must be a date or a time such as 2026-03-01 or 2026-03-01T09:30:00Z, or an age: 2h") from None
    return round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1000)


_OPTIONS = (
    click.option("--caller", metavar="NAME", help="Only this caller's records."),
    click.option("--server", metavar="NAME", help="Only this server's records."),
    click.option("--tool", metavar="GLOB", help="Only these tools' records, such as read_* or files/read_*."),
    click.option(
        "--decision",
        type=click.Choice(_VERDICTS),
        multiple=True,
        help="Only requests with this decision, or replies with this outcome. May be repeated.",
    ),
    click.option(
        "--since",
        type=_milliseconds,
        metavar="TIME",
        help="From this time on: ISO 8601, in UTC if it has no zone, or an age such as 30m, 2h or 7d.",
    ),
    click.option("--until", type=_milliseconds, metavar="TIME", help="Before this time."),
)


def with_filters(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the options, and gives them to the command as `selection`."""

    @functools.wraps(command)
    def run(
        caller: str | None,
        server: str | None,
        tool: str | None,
        decision: tuple[str, ...],
        since: int | None,
        until: int | None,
        **others: Any,
    ) -> None:
        from mcpfw.audit.selection import Selection

        if since is not None and until is not None and since >= until:
            raise click.UsageError("--since must be before --until")
        chosen = Selection(caller=caller, server=server, tool=tool, verdicts=decision, since_ms=since, until_ms=until)
        command(selection=chosen, **others)

    return functools.reduce(lambda wrapped, option: option(wrapped), reversed(_OPTIONS), run)
