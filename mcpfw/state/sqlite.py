"""The state store of one host: a SQLite file beside the audit."""

import asyncio
import sqlite3
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from mcpfw.util import database, log
from mcpfw.util.errors import Unavailable

_MIGRATIONS = [
    [
        "CREATE TABLE entries (key TEXT PRIMARY KEY, value BLOB NOT NULL, expires REAL NOT NULL)",
        "CREATE INDEX entries_by_expiry ON entries (expires)",
    ]
]
_PUT = "REPLACE INTO entries VALUES (?, ?, ?)"
_UNDER_PREFIX = "FROM entries WHERE key >= ? AND key < ? AND expires > ?"
_SMALL_VALUE = """SELECT length(value) > 65536, CASE WHEN length(value) <= 65536 AND expires > ? THEN value END
    FROM entries WHERE key = ?"""
_SWEEP_SECONDS = 5.0

T = TypeVar("T")


def state_path(audit_path: Path) -> Path:
    return audit_path.with_name(f"{audit_path.stem}.state.db")


class SqliteStore:
    """It works in a thread. Only a small read is made on the event loop, which saves two changes of thread."""

    def __init__(self, path: Path) -> None:
        self._connection = database.connect(path, _MIGRATIONS)
        self._connection.execute("PRAGMA busy_timeout = 2000")
        self._connection.execute("PRAGMA secure_delete = ON")
        self._reader = database.connect(path, _MIGRATIONS)
        self._reader.execute("PRAGMA busy_timeout = 0")
        self._thread = ThreadPoolExecutor(1, "mcpfw-state")
        self._jobs: set[Future[Any]] = set()
        self._sweeper = asyncio.create_task(self._sweep())

    async def get(self, key: str) -> bytes | None:
        if not self._jobs:  # or it could overtake a write
            try:
                found = self._reader.execute(_SMALL_VALUE, (time.time(), key)).fetchall()
                if not found or not found[0][0]:
                    return found[0][1] if found else None
            except sqlite3.Error:
                pass  # the thread can wait for a lock, and reports any other fault
        query = "SELECT value FROM entries WHERE key = ? AND expires > ?"
        rows = await self._run(lambda db: db.execute(query, (key, time.time())).fetchall())
        return rows[0][0] if rows else None

    async def peek(self, key: str, length: int) -> bytes:
        query = "SELECT substr(value, 1, ?) FROM entries WHERE key = ? AND expires > ?"
        rows = await self._run(lambda db: db.execute(query, (length, key, time.time())).fetchall())
        return rows[0][0] or b"" if rows else b""

    async def put(self, key: str, value: bytes, ttl: float) -> None:
        await self._run(lambda db: db.execute(_PUT, (key, value, time.time() + ttl)))

    async def swap(self, key: str, expected: bytes, value: bytes) -> bool:
        query = "UPDATE entries SET value = ? WHERE key = ? AND value = ? AND expires > ?"
        return await self._durably(lambda db: db.execute(query, (value, key, expected, time.time())).rowcount == 1)

    async def compare_and_set(self, key: str, expected: bytes | None, value: bytes, ttl: float) -> bool:
        query = """REPLACE INTO entries SELECT :key, :value, :now + :ttl
            WHERE (SELECT value FROM entries WHERE key = :key AND expires > :now) IS :expected"""
        given = {"key": key, "expected": expected, "value": value, "ttl": ttl}
        return await self._run(lambda db: db.execute(query, given | {"now": time.time()}).rowcount == 1)

    async def delete(self, key: str, expected: bytes | None = None) -> None:
        query = "DELETE FROM entries WHERE key = ? AND value = coalesce(?, value)"
        await self._durably(lambda db: db.execute(query, (key, expected)).rowcount, erase=True)

    async def add(self, key: str, value: bytes, ttl: float, caps: Mapping[str, int]) -> bytes | None:
        def add_within_caps(db: sqlite3.Connection) -> bytes | None:
            now = time.time()
            for (present,) in db.execute(
                "SELECT value FROM entries WHERE key = ? AND expires > ?", (key, now)
            ).fetchall():
                return bytes(present)
            for prefix, cap in caps.items():
                if db.execute(f"SELECT count(*) {_UNDER_PREFIX}", _range(prefix)).fetchone()[0] >= cap:
                    return None
            db.execute(_PUT, (key, value, now + ttl))
            return value

        return await self._durably(add_within_caps)

    async def added(self, prefix: str, length: int | None = None) -> dict[str, bytes]:
        query = f"SELECT key, {f'substr(value, 1, {length})' if length else 'value'} {_UNDER_PREFIX}"
        return await self._run(lambda db: dict(db.execute(query, _range(prefix))))

    async def move(self, key: str, expected: bytes, new_key: str, value: bytes, ttl: float) -> bool:
        def move_if_unchanged(db: sqlite3.Connection) -> bool:
            now, query = time.time(), "DELETE FROM entries WHERE key = ? AND value = ? AND expires > ?"
            moved = db.execute(query, (key, expected, now)).rowcount == 1
            if moved:
                db.execute(_PUT, (new_key, value, now + ttl))
            return moved

        return await self._durably(move_if_unchanged, erase=True)

    async def ping(self) -> None:
        await self.peek("", 0)

    async def close(self) -> None:
        self._sweeper.cancel()
        self._reader.close()
        await self._run(lambda db: db.close())
        self._thread.shutdown()

    async def _durably(self, work: Callable[[sqlite3.Connection], T], *, erase: bool = False) -> T:
        """In one transaction that is synced to disk, so that not even a power cut brings a used receipt back."""

        def transaction(db: sqlite3.Connection) -> T:
            db.execute("PRAGMA synchronous = FULL")
            try:
                with db:
                    db.execute("BEGIN IMMEDIATE")
                    outcome = work(db)
            finally:
                db.execute("PRAGMA synchronous = NORMAL")
            if erase and outcome:  # in the same job, so that a cancellation cannot come between the two
                with suppress(sqlite3.Error):  # the change stands, and the sweep tries again
                    _erase_log(db)
            return outcome

        return await self._run(transaction)

    async def _run(self, work: Callable[[sqlite3.Connection], T]) -> T:
        self._jobs.add(job := self._thread.submit(work, self._connection))
        job.add_done_callback(self._jobs.discard)
        try:
            return await asyncio.wrap_future(job)
        except sqlite3.Error as error:
            log.degraded("state_unavailable", error=getattr(error, "sqlite_errorname", None) or log.fault(error))
            raise Unavailable("the state store cannot be reached") from None

    async def _sweep(self) -> None:
        while True:
            await asyncio.sleep(_SWEEP_SECONDS)
            try:
                await self._run(_drop_expired)
            except Unavailable:
                continue


def _range(prefix: str) -> tuple[str, str, float]:
    return prefix, prefix + "\U0010ffff", time.time()


def _drop_expired(db: sqlite3.Connection) -> None:
    db.execute("DELETE FROM entries WHERE expires <= ?", (time.time(),))
    _erase_log(db)  # even if none went: an expired value may have been written over since the last sweep


def _erase_log(db: sqlite3.Connection) -> None:
    """`secure_delete` blanks a removed value in the file, but its old pages stay in the write-ahead log until this."""
    db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
