"""The audit as a page: filters, totals, a chart and the records."""

import asyncio
import sqlite3
import time
from collections import Counter
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from aiohttp import web

from mcpfw.admin.console.pages import PageRequest, Route
from mcpfw.admin.console.search import ROW_BUDGET, Search, search
from mcpfw.admin.http import Rejected, whole_number
from mcpfw.admin.tokens import Right
from mcpfw.audit.records import OUTPUT, REQUEST
from mcpfw.audit.writer import AuditWriter
from mcpfw.callers.labels import CallerLabels
from mcpfw.util.errors import ConfigError, Unavailable

_VERDICTS = {REQUEST: ("allow", "approval_required", "deny"), OUTPUT: ("clean", "flagged", "blocked")}


class Period(NamedTuple):
    label: str
    buckets: int
    bucket_ms: int


_PERIODS = {
    "1h": Period("Last hour", 60, 60_000),
    "24h": Period("Last 24 hours", 48, 1_800_000),
    "7d": Period("Last 7 days", 56, 3 * 3_600_000),
    "30d": Period("Last 30 days", 60, 12 * 3_600_000),
}
_SHOWS = {name: (kind, name if name != kind else "") for kind, names in _VERDICTS.items() for name in (kind, *names)}


class Bar(NamedTuple):
    bucket: int
    verdict: str
    size: int
    top: int  # its size and those of the bars below it


def activity_routes(servers: Iterable[str], audit: AuditWriter, audit_path: Path, labels: CallerLabels) -> list[Route]:
    return [Route("GET", "/console/activity", Right.AUDIT, partial(activity_page, servers, audit, audit_path))]


async def activity_page(
    servers: Iterable[str], audit: AuditWriter, audit_path: Path, page_request: PageRequest
) -> web.Response:
    url = page_request.request.rel_url
    defaults = {"period": "24h", "show": REQUEST, "tool": "", "caller": "", "server": ""}
    chosen = {name: url.query.get(name, "").strip() or default for name, default in defaults.items()}
    for name, known in (("period", _PERIODS), ("show", _SHOWS)):
        if chosen[name] not in known:
            raise Rejected(400, f"{name} must be one of {', '.join(known)}")
    period, (kind, verdict) = _PERIODS[chosen["period"]], _SHOWS[chosen["show"]]
    since_ms = (time.time_ns() // 1_000_000 // period.bucket_ms + 1 - period.buckets) * period.bucket_ms
    before = whole_number(page_request.request, "before", 2**63 - 1)
    wanted = Search(
        since_ms, period.bucket_ms, kind, verdict, chosen["tool"], chosen["caller"], before, chosen["server"]
    )
    audit.flush()
    try:
        found = await asyncio.to_thread(search, audit_path, wanted)
    except (ConfigError, sqlite3.Error, ValueError, TypeError, OverflowError):  # an edited row can hold anything
        raise Unavailable("The audit cannot be read, and may have been edited. Run `mcpfw audit verify`.") from None

    totals, stacked, bars = Counter(dict.fromkeys(_VERDICTS[kind], 0)), Counter[int](), []
    for bucket, name, size in found.counts:
        totals[name] += size
        stacked[bucket] += size
        bars.append(Bar(bucket, name, size, stacked[bucket]))
    return await page_request.page(
        "activity",
        chosen=chosen,
        servers=sorted({*servers, chosen["server"]} - {""}),  # a removed server still has records
        periods=_PERIODS,
        period=period,
        verdicts=_VERDICTS,
        wanted=wanted,
        found=found,
        totals=totals,
        bars=bars,
        peak=max(stacked.values(), default=0),
        budget=ROW_BUDGET,
        older=found.older and url.update_query(before=found.older),
        newest=before and url.without_query_params("before"),
    )
