"""Reading the audit. Each read has a connection of its own, so it can run in any thread and holds up no call."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import orjson

from mcpfw.audit.chain import read_head, text_or_bytes
from mcpfw.audit.records import COLUMNS, NOTICE, OPERATOR, OUTPUT, REQUEST, SCHEMA, Record
from mcpfw.audit.selection import EVERYTHING, Selection
from mcpfw.protocol.paths import DEFAULT_SERVER
from mcpfw.util.database import reading
from mcpfw.util.errors import ConfigError
from mcpfw.util.text import timestamp

_WINDOW = 2000
_KINDS = {"decision": REQUEST, "outcome": OUTPUT, "action": OPERATOR, "notice": NOTICE}


class AuditReader:
    def __init__(self, path: Path) -> None:
        self._path = path

    def events(
        self,
        selection: Selection = EVERYTHING,
        *,
        limit: int = 100,
        before: int | None = None,
        after: int | None = None,
    ) -> list[dict[str, Any]]:
        """Up to `limit` records: newest first, or with `after`, oldest first."""
        condition, values = selection.as_sql()
        bounds = {test: value for test, value in (("id < ?", before), ("id > ?", after)) if value is not None}
        order = "DESC" if after is None else "ASC"
        query = f"SELECT {COLUMNS} FROM records WHERE {' AND '.join([condition, *bounds])} ORDER BY id {order} LIMIT ?"
        with self._connection() as connection:
            rows = connection.execute(query, [*values, *bounds.values(), limit]).fetchall()
        return [as_event(row[0], Record(*row[1:-1]), row[-1]) for row in rows]

    def matching(self, selection: Selection = EVERYTHING) -> Iterator[dict[str, Any]]:
        """All that are there now, oldest first. No snapshot is held while the caller works."""
        condition, values = selection.as_sql()
        query = f"SELECT {COLUMNS} FROM records WHERE {condition} AND id > ? AND id <= ? ORDER BY id LIMIT {_WINDOW}"
        with self._connection() as connection:
            after, end = 0, read_head(connection).id
            while rows := connection.execute(query, [*values, after, end]).fetchall():
                yield from (as_event(row[0], Record(*row[1:-1]), row[-1]) for row in rows)
                after = rows[-1][0]

    def last_id(self) -> int:
        with self._connection() as connection:
            return read_head(connection).id

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        with reading(self._path, SCHEMA) as connection:
            connection.text_factory = text_or_bytes
            yield connection


def as_event(record_id: int, record: Record, link: str) -> dict[str, Any]:
    """A record as the operator API shows it. Its kind shows in one key: `decision`, `outcome`, `action` or `notice`."""
    try:
        event = _event(record_id, record, link)
        orjson.dumps(event)  # refuses a BLOB in any field
    except (TypeError, ValueError, OverflowError, OSError):
        raise ConfigError(f"audit record {record_id} was edited and cannot be read; run `mcpfw audit verify`") from None
    return event


def _event(record_id: int, record: Record, link: str) -> dict[str, Any]:
    event: dict[str, Any] = {
        "id": record_id,
        "created_at": timestamp(record.created_ms / 1000),
        "method": record.method,
        "tool_name": record.tool_name,
        "signals": _words(record.signals),
        "link": link,
    }
    reasons = _words(record.reasons or "[]")
    if record.kind == OPERATOR:
        return event | {
            "action": record.verdict,
            "actor": record.actor,
            "approval_id": record.approval_id,
            "caller": record.caller,
            "reasons": reasons,
            "server": record.server,
        }
    server = record.server or DEFAULT_SERVER  # format 1 knew one server
    if record.kind == NOTICE:
        return event | {
            "notice": record.verdict,
            "count": int(record.size or 0),
            "caller": record.caller,
            "reasons": reasons,
            "trace_id": record.trace_id,
            "server": server,
            "ref": record.ref,
        }
    if record.kind != REQUEST:
        return event | {
            "outcome": record.verdict,
            "response_sha256": record.sha256,
            "response_bytes": record.size,
            "caller": record.caller,
            "reasons": reasons,
            "trace_id": record.trace_id,
            "server": server,
            "ref": record.ref,
        }
    return event | {
        "caller": record.caller,
        "decision": record.verdict,
        "risk": record.risk,
        "reasons": reasons,
        "request_sha256": record.sha256,
        "trace_id": record.trace_id,
        "approved_by": record.approved_by,
        "server": server,
        "ref": record.ref,
        "place": record.place,
        "approval_id": record.approval_id,
    }


def kind_of(event: dict[str, Any]) -> str:
    return next(kind for key, kind in _KINDS.items() if key in event)


def _words(stored: str) -> list[str]:
    words = orjson.loads(stored)
    if not isinstance(words, list) or not all(isinstance(word, str) for word in words):
        raise TypeError
    return words
