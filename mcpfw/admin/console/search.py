"""The console's reads of the audit. Ids rise with time, so each read covers a range of them, of bounded length."""

import sqlite3
from bisect import bisect_left
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mcpfw.audit.reader import as_event
from mcpfw.audit.records import COLUMNS, REQUEST, SCHEMA, Record
from mcpfw.audit.selection import SERVER
from mcpfw.util.database import connect_to_read

ROW_BUDGET = 100_000
PAGE_SIZE = 50


@dataclass(frozen=True)
class Search:
    since_ms: int
    bucket_ms: int
    kind: str = REQUEST
    verdict: str = ""
    tool: str = ""
    caller: str = ""
    before: int | None = None
    server: str = ""


@dataclass(frozen=True)
class Found:
    events: list[dict[str, Any]]
    older: int | None  # the `before` that goes on from here
    search_cut: bool
    counts: list[tuple[int, str, int]]  # bucket, verdict, how many
    counted_from_ms: int | None  # set if the budget ran out before the period's start


def search(path: Path, wanted: Search) -> Found:
    tests = {"kind = ?": wanted.kind, "verdict = ?": wanted.verdict, "tool_name = ?": wanted.tool}
    tests |= {"caller = ?": wanted.caller, f"{SERVER} = ?": wanted.server}
    given = {test: value for test, value in tests.items() if value}
    matching = f"FROM records NOT INDEXED WHERE id >= ? AND id < ? AND created_ms >= ? AND {' AND '.join(given)}"
    values = [wanted.since_ms, *given.values()]
    with closing(connect_to_read(path, SCHEMA)) as db:
        db.execute("BEGIN")  # one snapshot, whatever is written or pruned meanwhile
        end = db.execute("SELECT coalesce(max(id), 0) + 1 FROM records").fetchone()[0]
        start = bisect_left(range(end), wanted.since_ms, key=lambda at: _time_at(db, at))
        start = max(start, db.execute("SELECT coalesce(min(id), 1) FROM records").fetchone()[0])

        top = min(end, wanted.before or end)
        bottom = max(start, top - ROW_BUDGET)
        listing = f"SELECT {COLUMNS} {matching} ORDER BY id DESC LIMIT {PAGE_SIZE + 1}"
        rows = db.execute(listing, [bottom, top, *values]).fetchall()
        more = len(rows) > PAGE_SIZE

        floor = max(start, end - ROW_BUDGET)
        counting = f"SELECT (created_ms - ?) / ?, verdict, count(*) {matching} GROUP BY 1, 2"
        return Found(
            events=[as_event(row[0], Record(*row[1:-1]), row[-1]) for row in rows[:PAGE_SIZE]],
            older=rows[PAGE_SIZE - 1][0] if more else bottom if bottom > start else None,
            search_cut=not more and bottom > start,
            counts=db.execute(counting, [wanted.since_ms, wanted.bucket_ms, floor, end, *values]).fetchall(),
            counted_from_ms=_time_at(db, floor) if floor > start else None,
        )


def _time_at(db: sqlite3.Connection, record_id: int) -> int:
    row = db.execute("SELECT created_ms FROM records WHERE id >= ? ORDER BY id LIMIT 1", (record_id,)).fetchone()
    return int(row[0]) if row else 0
