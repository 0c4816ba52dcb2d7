"""What the audit keeps. Both kinds of record share one table, and so one order."""

from typing import NamedTuple

REQUEST = "request"
OUTPUT = "output"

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
    ]
]


class Record(NamedTuple):
    """A row without its id and link. `verdict` is a request's decision or an output's outcome; the lists are JSON."""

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


COLUMNS = ", ".join(["id", *Record._fields, "link"])
