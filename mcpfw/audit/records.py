"""What the audit keeps. All kinds of record share one table, and so one order."""

import time
from typing import NamedTuple

import orjson

from mcpfw.util.database import DatabaseSchema

REQUEST = "request"
OUTPUT = "output"
OPERATOR = "operator"
NOTICE = "notice"  # what the firewall has to add that is no decision

FAILED = "failed"  # the notice for an allowed call that ended in a fault
LEFT_OUT = "left_out"  # the notice that counts refusals which have no record of their own

MIGRATIONS = [
    [
        """CREATE TABLE records (
            id INTEGER PRIMARY KEY,
            kind TEXT NOT NULL,
            created_ms INTEGER NOT NULL,
            method TEXT NOT NULL,
            tool_name TEXT,
            verdict TEXT NOT NULL,
            signals TEXT NOT NULL,
            sha256 TEXT,
            size INTEGER,
            caller TEXT,
            risk TEXT,
            reasons TEXT,
            trace_id TEXT,
            approved_by TEXT,
            link TEXT NOT NULL
        )""",
        "CREATE INDEX records_by_kind ON records (kind)",
        # At most one row: the last record that retention removed.
        "CREATE TABLE anchor (id INTEGER PRIMARY KEY, link TEXT NOT NULL, seal TEXT NOT NULL)",
    ],
    # No row is rewritten, so this takes no longer on a large file.
    [
        "ALTER TABLE records ADD COLUMN server TEXT",
        "ALTER TABLE records ADD COLUMN actor TEXT",
        "ALTER TABLE records ADD COLUMN approval_id TEXT",
        "ALTER TABLE records ADD COLUMN ref TEXT",
        "ALTER TABLE records ADD COLUMN place TEXT",
    ],
]


class Record(NamedTuple):
    """A row without its id and link.

    `verdict` is a request's decision, an output's outcome, an operator's action or what a notice says. `size` is an
    output's bytes, or the number of calls that a notice stands for. `signals` and `reasons` are JSON.
    """

    kind: str
    created_ms: int
    method: str
    tool_name: str | None
    verdict: str
    signals: str
    sha256: str | None
    size: int | None = None
    caller: str | None = None
    risk: str | None = None
    reasons: str | None = None
    trace_id: str | None = None
    approved_by: str | None = None
    server: str | None = None
    actor: str | None = None
    approval_id: str | None = None
    ref: str | None = None
    place: str | None = None


COLUMNS = ", ".join(["id", *Record._fields, "link"])
FORMAT_1_FIELDS = Record._fields.index("server")
"""How many fields a record of format 1 has. In such a record, all later fields are NULL."""

_LATER_FIELDS = ", ".join(f"NULL {name}" for name in Record._fields[FORMAT_1_FIELDS:])
SCHEMA = DatabaseSchema(MIGRATIONS, {1: f"CREATE TEMP VIEW records AS SELECT *, {_LATER_FIELDS} FROM main.records"})


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def json_list(words: list[str]) -> str:
    return orjson.dumps(words).decode() if words else "[]"
