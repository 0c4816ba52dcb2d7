"""The audit as pages: a list with one row for each call, and a page for each call."""

import sqlite3
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import NamedTuple, TypeVar

from aiohttp import web

from mcpfw.admin.console import outcomes, search, threads
from mcpfw.admin.console.activity_form import BUCKETS, MAX_ID, PERIODS, read_form
from mcpfw.admin.console.pages import PageRequest, Route
from mcpfw.admin.console.remedies import Remedies
from mcpfw.admin.http import Rejected, whole_number
from mcpfw.admin.tokens import Right
from mcpfw.admin.why.advice import CAUTION, RELOAD
from mcpfw.audit.sinks import replica_name
from mcpfw.audit.writer import AuditWriter
from mcpfw.callers.labels import CallerLabels
from mcpfw.config.settings import Settings
from mcpfw.pipeline.left_out import LeftOut
from mcpfw.upstream.server import Server
from mcpfw.util.errors import ConfigError, Unavailable

_T = TypeVar("_T")


class Bar(NamedTuple):
    bucket: int
    outcome: str
    size: int
    top: int  # its size and those of the bars below it


class ActivityPages:
    def __init__(
        self,
        settings: Settings,
        servers: Mapping[str, Server],
        audit: AuditWriter,
        left_out: LeftOut,
        labels: CallerLabels,
        remedies: Remedies,
    ) -> None:
        self._path, self._servers = settings.audit_db_path, servers
        self._audit, self._left_out = audit, left_out
        self._labels, self._remedies = labels, remedies
        # With a shared store there may be other replicas, and each of them has its own audit.
        self._replica = replica_name(settings) if settings.state_url else None

    def routes(self) -> list[Route]:
        return [
            Route("GET", "/console/activity", Right.AUDIT, self._list),
            Route("GET", "/console/activity/{ref:[0-9a-f]{32}}", Right.AUDIT, self._call),
        ]

    async def _list(self, page_request: PageRequest) -> web.Response:
        url, (form, wanted) = page_request.request.rel_url, read_form(page_request.request)
        if wanted.caller:
            labels = await self._labels.of(await self._read(lambda: search.recent_callers(self._path)))
            labelled = tuple(name for name, label in labels.items() if wanted.caller.casefold() in label.casefold())
            wanted = replace(wanted, labelled=labelled)
        found = await self._read(lambda: search.search(self._path, wanted))
        totals, stacked, bars = Counter(dict.fromkeys(wanted.outcomes, 0)), Counter[int](), []
        for bucket, outcome, size in found.counts:
            totals[outcome] += size
            place = min(bucket, BUCKETS - 1)
            stacked[place] += size
            bars.append(Bar(place, outcome, size, stacked[place]))
        pinned = [name for server in self._servers.values() for name in server.ruleset.catalog.tools]
        suggestions = {
            "server": {*self._servers, *found.suggestions["server"]},  # a removed server still has records
            "tool": {*pinned, *found.suggestions["tool"]},
            "caller": set(found.suggestions["caller"]),
        }
        first_page = url.without_query_params("before")
        return await page_request.page(
            "activity",
            form=form,
            periods=PERIODS,
            outcomes=outcomes.LABELS,
            suggestions=suggestions,
            labels=await self._labels.of([*suggestions["caller"], *(row.first["caller"] for row in found.rows)]),
            replica=self._replica,
            wanted=wanted,
            found=found,
            totals=totals,
            buckets=BUCKETS,
            bars=bars if wanted.since_ms else [],
            peak=max(stacked.values(), default=0),
            next_page=found.next_page and url.update_query(before=found.next_page),
            next_range=found.next_range and first_page.update_query(upto=found.next_range),
            newest=(wanted.before or wanted.upto) and first_page.without_query_params("upto"),
        )

    async def _call(self, page_request: PageRequest) -> web.Response:
        ref, near = page_request.request.match_info["ref"], whole_number(page_request.request, "near", MAX_ID)
        call = await self._read(lambda: search.records_of_call(self._path, ref, near))
        if call is None:
            where = (
                f"the audit of replica {self._replica}. Another may have served it" if self._replica else "the audit"
            )
            raise Rejected(
                404,
                f"No call with this reference was found in {where}. "
                f"For a call that is more than {search.LOOKUP_BUDGET:,} records old, search on the Activity page.",
            )
        events = sorted([*call.requests, *call.replies, *call.notices, *call.actions], key=lambda event: event["id"])
        first = call.requests[-1] if call.requests else events[0]
        return await page_request.page(
            "activity_call",
            ref=ref,
            call=call,
            first=first,
            events=events,
            outcomes=outcomes.LABELS,
            labels=await self._labels.of([first["caller"]]),
            replica=self._replica,
            remedies=await self._read(lambda: self._remedies.by_reason(events)),
            caution=f"{CAUTION} {RELOAD}",
        )

    async def _read(self, read: Callable[[], _T]) -> _T:
        self._left_out.flush()
        self._audit.flush()
        try:
            return await threads.read_audit(read)
        except (ConfigError, sqlite3.Error, ValueError, TypeError, OverflowError):  # an edited row holds anything
            problem = "The audit cannot be read, and may have been edited. Run `mcpfw audit verify`."
            raise Unavailable(problem) from None
