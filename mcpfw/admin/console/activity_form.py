"""The activity page's filters, from its address to a search."""

import math
import re
from datetime import UTC, date, datetime, time
from typing import NamedTuple

from aiohttp import web

from mcpfw.admin.console import outcomes
from mcpfw.admin.console.search import Search
from mcpfw.admin.http import Rejected, whole_number
from mcpfw.audit.records import now_ms
from mcpfw.audit.selection import reference_in

BUCKETS = 60
MAX_ID = 2**62

_HOUR_MS = 3_600_000
_DAY_MS = 24 * _HOUR_MS
_MAX_LENGTH = 500
_DATES = "dates"
_START_OF_ID = re.compile("[0-9a-fA-F]{8,23}")  # the list of waiting calls shows the first eight


class Period(NamedTuple):
    label: str
    length_ms: int


PERIODS = {
    "1h": Period("Last hour", _HOUR_MS),
    "24h": Period("Last 24 hours", _DAY_MS),
    "7d": Period("Last 7 days", 7 * _DAY_MS),
    "30d": Period("Last 30 days", 30 * _DAY_MS),
    _DATES: Period("Any time, or by date", 0),
}


def read_form(request: web.Request) -> tuple[dict[str, str], Search]:
    """The values to show in the form, and the search that they stand for."""
    names = ("period", "from", "to", "show", "server", "tool", "caller", "ref")
    form = {name: request.query.get(name, "").strip() for name in names}
    for name, value in form.items():
        if len(value) > _MAX_LENGTH or "\0" in value:
            raise Rejected(400, f"{name} must be text of at most {_MAX_LENGTH} characters")
    for name, known in (("period", PERIODS), ("show", outcomes.LABELS)):
        if form[name] and form[name] not in known:
            raise Rejected(400, f"{name} must be one of {', '.join(known)}")
    reference = reference_in(form["ref"]) or ""
    if not reference and _START_OF_ID.fullmatch(form["ref"]):
        reference = form["ref"].lower()
    if form["ref"] and not reference:
        raise Rejected(400, "ref must be a call's reference (32 digits and letters) or an approval's id (8 or more)")
    # A reference is looked for at any time, unless dates are given: that is the period with neither date.
    form["period"] = _DATES if reference or form["from"] or form["to"] else form["period"] or "24h"
    since_ms, until_ms = _times(form)
    return form, Search(
        since_ms=since_ms,
        until_ms=until_ms,
        bucket_ms=max(1, math.ceil(((until_ms or now_ms()) - since_ms) / BUCKETS)),
        outcomes=(form["show"],) if form["show"] else outcomes.USUAL,
        tool=form["tool"],
        caller=form["caller"],
        server=form["server"],
        reference=reference,
        upto=whole_number(request, "upto", MAX_ID),
        before=whole_number(request, "before", MAX_ID),
    )


def _times(form: dict[str, str]) -> tuple[int, int | None]:
    if form["period"] != _DATES:
        return now_ms() - PERIODS[form["period"]].length_ms, None
    since_ms = _start_of_day(form, "from") if form["from"] else 0
    until_ms = _start_of_day(form, "to") + _DAY_MS if form["to"] else None
    if until_ms is not None and since_ms >= until_ms:
        raise Rejected(400, "from must be on or before to")
    return since_ms, until_ms


def _start_of_day(form: dict[str, str], name: str) -> int:
    try:
        day = date.fromisoformat(form[name])
    except ValueError:
        day = date.min
    if not 1970 <= day.year < 9999:
        raise Rejected(400, f"{name} must be a date such as 2026-03-01")
    form[name] = day.isoformat()
    return int(datetime.combine(day, time(), UTC).timestamp()) * 1000
