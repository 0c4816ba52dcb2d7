"""The console's reads of the audit. Ids rise with time, so each read covers a range of them, of bounded length.

No index on `ref` is kept: its values are random, so every call would pay for it with a scattered write.
"""

import re
import sqlite3
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from mcpfw.admin.console import outcomes
from mcpfw.audit.reader import as_event
from mcpfw.audit.records import COLUMNS, LEFT_OUT, NOTICE, OPERATOR, OUTPUT, REQUEST, SCHEMA, Record, json_list
from mcpfw.audit.selection import SERVER, is_approval_id
from mcpfw.util.database import connect_to_read

Event = dict[str, Any]

ROW_BUDGET = 100_000  # the records that one search groups into calls
LOOKUP_BUDGET = 1_000_000  # the records among which a reference is looked for
PAGE_SIZE = 50

# A search reads this far past its range: a call's replies follow it, and workers do not commit in order of time.
_MARGIN = 10_000
_MAX_SUGGESTIONS = 100
_SUGGESTED = {"tool": "tool_name", "caller": "caller", "server": SERVER}  # each filter's column
_GRANT = re.compile("grant [0-9a-f]+ by ")
_IN_RANGE = "FROM records NOT INDEXED WHERE id >= :floor AND id < :ceiling"
_NAME = "coalesce(tool_name, method)"
# With its record's id in the low bits, the highest rank also says which record it came from.
_ID_BITS = 48
_RANKED_ID = f"max(({outcomes.RANK}) << {_ID_BITS} | id)"


@dataclass(frozen=True, kw_only=True)
class Search:
    since_ms: int = 0
    until_ms: int | None = None  # not included
    bucket_ms: int = 1
    outcomes: tuple[str, ...] = outcomes.USUAL
    tool: str = ""  # each of these three is any part of a name, in any case
    caller: str = ""
    server: str = ""
    labelled: tuple[str, ...] = ()  # callers who match `caller` by their label
    reference: str = ""  # a call's, or an approval's id or its start
    upto: int | None = None  # the id at which the range ends
    before: int | None = None  # the id at which the page starts, within that range


class Row(NamedTuple):
    """A call, or a record that belongs to none."""

    outcome: str
    first: Event  # a call's last request record, since a call that is judged again has several
    deciding: Event  # the record that gave it its outcome


@dataclass(frozen=True)
class Found:
    rows: list[Row]
    counts: list[tuple[int, str, int]]  # bucket, outcome, how many: of the whole range, not only of the page
    left_out: int  # how many of those counted have no record of their own
    next_page: int | None  # its `before`
    next_range: int | None  # its `upto`, if the budget ran out before the period's start
    range_ms: tuple[int, int]
    suggestions: dict[str, list[str]]


class CallRecords(NamedTuple):
    outcome: str
    requests: list[Event]
    replies: list[Event]  # at most a page of them, with those that are not clean chosen first
    reply_count: int
    notices: list[Event]
    actions: list[Event]  # what people did about its approval and its grants


def search(path: Path, wanted: Search) -> Found:
    with _snapshot(path) as db:
        oldest, end = _ids(db)
        start = _first_id_from(db, wanted.since_ms, oldest, end)
        stop = end if wanted.until_ms is None else _first_id_from(db, wanted.until_ms, oldest, end) + _MARGIN
        stop = min(stop, wanted.upto or end, end)
        floor = max(start - _MARGIN, stop - (LOOKUP_BUDGET if wanted.reference else ROW_BUDGET))
        _group_into_rows(db, wanted, floor, stop)

        listing = f"SELECT id, first_id, ranked_id FROM rows WHERE id < ? ORDER BY id DESC LIMIT {PAGE_SIZE + 1}"
        listed = db.execute(listing, [wanted.before or stop]).fetchall()
        counting = f"SELECT (created_ms - ?) / ?, ranked_id >> {_ID_BITS}, sum(coalesce(left_out, 1)) FROM rows"
        counts = db.execute(f"{counting} GROUP BY 1, 2", [wanted.since_ms, wanted.bucket_ms])
        return Found(
            counts=[(bucket, outcomes.BY_RANK[rank], count) for bucket, rank, count in counts],
            rows=[_row(db, first_id, ranked_id) for _, first_id, ranked_id in listed[:PAGE_SIZE]],
            left_out=db.execute("SELECT coalesce(sum(left_out), 0) FROM rows").fetchone()[0],
            next_page=listed[PAGE_SIZE - 1][0] if len(listed) > PAGE_SIZE else None,
            next_range=floor if floor > start else None,
            range_ms=(_time_at(db, floor), _time_at(db, stop - 1)),
            suggestions={name: _recent_names(db, column, stop) for name, column in _SUGGESTED.items()},
        )


def recent_callers(path: Path) -> list[str]:
    with _snapshot(path) as db:
        return _recent_names(db, "caller", _ids(db)[1])


def records_of_call(path: Path, ref: str, near: int | None) -> CallRecords | None:
    """It looks around the id `near`, or else among the newest records."""
    with _snapshot(path) as db:
        end = _ids(db)[1]
        ceiling = min(end, near + LOOKUP_BUDGET // 2) if near else end
        floor = ceiling - LOOKUP_BUDGET
        values = {"floor": floor, "ceiling": ceiling, "ref": ref}
        db.execute(
            f"CREATE TEMP TABLE own AS SELECT id, kind, {outcomes.RANK} AS rank {_IN_RANGE} AND ref = :ref", values
        )
        rank, reply_count = db.execute("SELECT max(rank), count(nullif(kind = ?, 0)) FROM own", [OUTPUT]).fetchone()
        if rank is None:
            return None
        chosen = f"id IN (SELECT id FROM own WHERE kind = ? ORDER BY rank DESC, id DESC LIMIT {PAGE_SIZE})"
        requests, replies, notices = (_events(db, chosen, [kind]) for kind in (REQUEST, OUTPUT, NOTICE))
        actions = _actions(db, requests[-1], floor, ceiling) if requests else []
        return CallRecords(outcomes.BY_RANK[rank], requests, replies, reply_count, notices, actions)


def _group_into_rows(db: sqlite3.Connection, wanted: Search, floor: int, stop: int) -> None:
    """Make the table `rows`. The list and the totals are both read from it, so they cannot disagree."""
    has_id = "approval_id GLOB :reference || '*'"
    of_approval = f"({has_id} OR ref IN (SELECT ref {_IN_RANGE} AND {has_id}))"
    tests = {
        "(caller GLOB :caller OR caller IN (SELECT value FROM json_each(:labelled)))": wanted.caller,
        f"{SERVER} GLOB :server": wanted.server,
        of_approval if is_approval_id(wanted.reference) else "ref = :reference": wanted.reference,
    }
    # This one is asked of the whole call: the reply to `tasks/result`, for one, names the tool that began the task.
    has_tool = f"{_NAME} GLOB :tool"
    if "/" in wanted.tool:
        has_tool = f"{SERVER} || '/' || {_NAME} GLOB :tool OR method GLOB :tool"
    ranks = ", ".join(str(outcomes.BY_RANK.index(name)) for name in wanted.outcomes)
    clean = outcomes.BY_RANK.index("allow")
    # A reply whose request is outside the range, or is of format 1, is a row of its own unless it is clean.
    query = f"""
        CREATE TEMP TABLE rows AS
        SELECT min(id) AS id, min(created_ms) AS created_ms, {_RANKED_ID} AS ranked_id,
            coalesce(max(CASE kind WHEN '{REQUEST}' THEN id END), min(id)) AS first_id,
            max(CASE verdict WHEN '{LEFT_OUT}' THEN size END) AS left_out
        {_IN_RANGE} AND {" AND ".join(["created_ms >= :since", *(test for test, given in tests.items() if given)])}
        GROUP BY coalesce(ref, id)
        HAVING min(id) < :stop AND (:until IS NULL OR min(created_ms) < :until)
            AND ranked_id >> {_ID_BITS} IN ({ranks}) AND {f"max({has_tool})" if wanted.tool else 1}
            AND (ranked_id >> {_ID_BITS} != {clean} OR max(kind = '{REQUEST}'))
    """
    names = {name: _any_part(getattr(wanted, name)) for name in ("tool", "caller", "server")}
    names["labelled"] = json_list(list(wanted.labelled))
    ids = {"floor": floor, "stop": stop, "ceiling": stop + _MARGIN}
    db.execute(
        query, {**names, **ids, "since": wanted.since_ms, "until": wanted.until_ms, "reference": wanted.reference}
    )


def _any_part(text: str) -> str:
    """A GLOB for names that hold `text`. LIKE would ignore the case of ASCII letters only."""
    cases = ({letter, letter.lower()[0], letter.upper()[0]} for letter in text)
    return f"*{''.join(_one_of(''.join(each)) for each in cases)}*"


def _one_of(letters: str) -> str:
    return f"[{letters}]" if len(letters) > 1 or letters in "*?[" else letters


def _actions(db: sqlite3.Connection, request: Event, floor: int, ceiling: int) -> list[Event]:
    """A call that a grant covers has the reason `grant ID by NAME`, and the grant's records have `grant: ID`."""
    grants = [f'"grant: {reason.split()[1]}"' for reason in request["reasons"] if _GRANT.match(reason)]
    about = " OR ".join(["approval_id = ?", *["instr(reasons, ?)"] * len(grants)])
    condition = f"kind = '{OPERATOR}' AND id >= ? AND id < ? AND ({about})"
    return _events(db, condition, [floor, ceiling, request["approval_id"], *grants])


def _recent_names(db: sqlite3.Connection, column: str, stop: int) -> list[str]:
    """Names from the last records of the range."""
    query = f"SELECT DISTINCT {column} {_IN_RANGE} AND {column} IS NOT NULL ORDER BY id DESC LIMIT {_MAX_SUGGESTIONS}"
    return [row[0] for row in db.execute(query, {"floor": stop - _MARGIN, "ceiling": stop})]


def _row(db: sqlite3.Connection, first_id: int, ranked_id: int) -> Row:
    rank, deciding_id = divmod(ranked_id, 1 << _ID_BITS)
    [first], [deciding] = _events(db, "id = ?", [first_id]), _events(db, "id = ?", [deciding_id])
    return Row(outcomes.BY_RANK[rank], first, deciding)


def _events(db: sqlite3.Connection, condition: str, values: list[Any]) -> list[Event]:
    rows = db.execute(f"SELECT {COLUMNS} FROM records WHERE {condition} ORDER BY id LIMIT {PAGE_SIZE}", values)
    return [as_event(row[0], Record(*row[1:-1]), row[-1]) for row in rows]


@contextmanager
def _snapshot(path: Path) -> Iterator[sqlite3.Connection]:
    """It stays the same, whatever is written or pruned meanwhile."""
    with closing(connect_to_read(path, SCHEMA)) as db:
        db.execute("PRAGMA temp_store = MEMORY")
        db.execute("BEGIN")
        yield db


def _ids(db: sqlite3.Connection) -> tuple[int, int]:
    """The oldest record's, and the one after the newest."""
    oldest, newest = db.execute("SELECT (SELECT min(id) FROM records), (SELECT max(id) FROM records)").fetchone()
    return oldest or 1, (newest or 0) + 1


def _first_id_from(db: sqlite3.Connection, time_ms: int, oldest: int, end: int) -> int:
    return oldest + bisect_left(range(oldest, end), time_ms, key=lambda at: _time_at(db, at))


def _time_at(db: sqlite3.Connection, record_id: int) -> int:
    row = db.execute("SELECT created_ms FROM records WHERE id >= ? ORDER BY id LIMIT 1", (record_id,)).fetchone()
    return int(row[0]) if row else 0
