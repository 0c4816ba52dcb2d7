"""The state store of one host: a SQLite file beside the audit."""

import asyncio
import sqlite3
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from mcpfw import database, log
from mcpfw.errors import Unavailable

_MIGRATIONS = [
    [
        "CREATE TABLE entries (key TEXT PRIMARY KEY, value BLOB NOT NULL, expires REAL NOT NULL)",
        "CREATE INDEX entries_by_expiry ON entries (expires)",
    ]
]
_SWEEP_SECONDS = 5.0

T = TypeVar("T")


def state_path(audit_path: Path) -> Path:
    return audit_path.with_name(f"{audit_path.stem}.state.db")


class SqliteStore:
    def __init__(self, path: Path) -> None:
        self._connection = database.connect(path, _MIGRATIONS)
        self._connection.execute("PRAGMA busy_timeout = 2000")
        self._thread = ThreadPoolExecutor(1, "mcpfw-state")
        self._sweeper = asyncio.create_task(self._sweep())

    async def get(self, key: str) -> bytes | None:
        query = "SELECT value FROM entries WHERE key = ? AND expires > ?"
        rows = await self._run(lambda db: db.execute(query, (key, time.time())).fetchall())
        return rows[0][0] if rows else None

    async def put(self, key: str, value: bytes, ttl: float) -> None:
        await self._run(lambda db: db.execute("REPLACE INTO entries VALUES (?, ?, ?)", (key, value, time.time() + ttl)))

    async def swap(self, key: str, expected: bytes, value: bytes) -> bool:
        def durably(db: sqlite3.Connection) -> bool:
            # Synced to disk, so that not even a power cut brings a used receipt back.
            db.execute("PRAGMA synchronous = FULL")
            try:
                query = "UPDATE entries SET value = ? WHERE key = ? AND value = ? AND expires > ?"
                return db.execute(query, (value, key, expected, time.time())).rowcount == 1
            finally:
                db.execute("PRAGMA synchronous = NORMAL")

        return await self._run(durably)

    async def close(self) -> None:
        self._sweeper.cancel()
        await self._run(lambda db: db.close())
        self._thread.shutdown()

    async def _run(self, work: Callable[[sqlite3.Connection], T]) -> T:
        try:
            return await asyncio.get_running_loop().run_in_executor(self._thread, work, self._connection)
        except sqlite3.Error as error:
            log.degraded("state_unavailable", error=error.sqlite_errorname)
            raise Unavailable("the state store cannot be reached") from None

    async def _sweep(self) -> None:
        while True:
            await asyncio.sleep(_SWEEP_SECONDS)
            try:
                await self._run(lambda db: db.execute("DELETE FROM entries WHERE expires <= ?", (time.time(),)))
            except Unavailable:
                continue
