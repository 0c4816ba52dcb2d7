"""Group commit: the records of one turn of the event loop share one transaction."""

import asyncio
import contextlib
import sqlite3
from pathlib import Path
from types import TracebackType
from typing import Self

from mcpfw import database, log
from mcpfw.audit.records import MIGRATIONS, Record
from mcpfw.errors import Unavailable

_INSERT = f"INSERT INTO records ({', '.join(Record._fields)}) VALUES ({', '.join('?' * len(Record._fields))})"
_LOCK_PATIENCE_SECONDS = 2.0
_LOCK_RETRY_SECONDS = 0.001
_CHECKPOINT_SECONDS = 0.5
_MAX_BACKLOG = 10_000


class AuditWriter:
    """Commits on the event loop, where a write to the page cache costs less than a change of thread would.

    What can take long is kept off it: a lock is retried by timer, and a thread syncs the file to disk.
    """

    def __init__(self, path: Path) -> None:
        self._connection = database.connect(path, MIGRATIONS)
        self._connection.execute("PRAGMA busy_timeout = 0")
        self._connection.execute("PRAGMA wal_autocheckpoint = 8000")  # for when the thread never catches up
        self._upkeep = database.connect(path, MIGRATIONS)
        self._loop = asyncio.get_running_loop()
        self._pending: list[tuple[Record, asyncio.Future[None] | None]] = []
        self._scheduled: asyncio.Handle | None = None
        self._locked_since: float | None = None
        self._closing = asyncio.Event()

    async def __aenter__(self) -> Self:
        self._upkeeper = asyncio.create_task(self._keep_up())
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self._closing.set()
        await self._upkeeper
        self._connection.execute("PRAGMA busy_timeout = 2000")
        self.flush()
        if self._scheduled:
            self._scheduled.cancel()
        self._connection.close()
        self._upkeep.close()

    def commit(self, record: Record) -> asyncio.Future[None]:
        """Done once the record would survive `kill -9`; raises `Unavailable` if it cannot be written."""
        committed: asyncio.Future[None] = self._loop.create_future()
        self._add(record, committed)
        return committed

    def note(self, record: Record) -> None:
        """Add a record that nothing waits for. If it cannot be written now, it is kept for the next commit."""
        if len(self._pending) < _MAX_BACKLOG:
            self._add(record, None)
        else:
            log.degraded("audit_records_lost")

    def _add(self, record: Record, committed: asyncio.Future[None] | None) -> None:
        self._pending.append((record, committed))
        if self._scheduled is None:
            self._scheduled = self._loop.call_soon(self.flush)

    def flush(self) -> None:
        if self._scheduled:
            self._scheduled.cancel()
            self._scheduled = None
        if not self._pending:
            return
        try:
            with self._connection:
                self._connection.execute("BEGIN IMMEDIATE")
                self._connection.executemany(_INSERT, [record for record, _ in self._pending])
        except sqlite3.Error as error:
            self._failed(error)
            return
        written, self._pending, self._locked_since = self._pending, [], None
        for _, committed in written:
            if committed and not committed.done():
                committed.set_result(None)

    def _failed(self, error: sqlite3.Error) -> None:
        if database.is_busy(error):
            self._locked_since = self._locked_since or self._loop.time()
            if self._loop.time() - self._locked_since < _LOCK_PATIENCE_SECONDS:
                self._scheduled = self._loop.call_later(_LOCK_RETRY_SECONDS, self.flush)
                return
        log.degraded("audit_unavailable", error=error.sqlite_errorname)
        for _, committed in self._pending:
            if committed and not committed.done():
                committed.set_exception(Unavailable("the audit record could not be written, so the call was not sent"))
        # A record that was waited for says that its call went ahead, which is no longer true.
        self._pending = [entry for entry in self._pending if entry[1] is None]

    async def _keep_up(self) -> None:
        while not self._closing.is_set():
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._closing.wait(), _CHECKPOINT_SECONDS)
            self.flush()
            with contextlib.suppress(sqlite3.Error):  # the next commit meets the same fault, and reports it
                await asyncio.to_thread(self._checkpoint)

    def _checkpoint(self) -> None:
        self._upkeep.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()
