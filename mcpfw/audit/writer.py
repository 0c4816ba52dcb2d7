"""Group commit: the records that come while the event loop is busy share one transaction."""

import asyncio
import contextlib
import itertools
import sqlite3
import time
from collections.abc import Callable
from types import NoneType, TracebackType
from typing import Any, Self

from mcpfw.audit import retention
from mcpfw.audit.chain import PLAIN, START, Head, Linker, Row, read_head, scheme_of, text_or_bytes
from mcpfw.audit.records import COLUMNS, MIGRATIONS, Record
from mcpfw.config.settings import AuditSettings
from mcpfw.util import database, log
from mcpfw.util.batching import WhenIdle
from mcpfw.util.errors import ConfigError, Unavailable

_INSERT = f"INSERT INTO records ({COLUMNS}) VALUES ({', '.join('?' * (len(Record._fields) + 2))})"
_BAD_RECORD = (TypeError, ValueError, OverflowError, sqlite3.IntegrityError, sqlite3.ProgrammingError)
_LOCK_PATIENCE_SECONDS = 2.0
_LOCK_RETRY_SECONDS = 0.001
_CHECKPOINT_SECONDS = 0.5
_BEHIND = 2000  # with so many records unwritten, replies wait for a commit
_MAX_BACKLOG = 10_000  # only while the file cannot be written
_HEAD_LOG_SECONDS = 60.0
_PRUNE_SECONDS = 60.0
_PRUNE_PAUSE_SECONDS = 0.01


class AuditWriter:
    """Commits on the event loop, where a write to the page cache costs less than a change of thread would.

    What can take long is kept off it: a lock is retried by timer, and a thread syncs the file to disk.
    """

    def __init__(self, settings: AuditSettings) -> None:
        self._path = path = settings.audit_db_path
        self.on_commit: Callable[[list[Row]], object] | None = None  # called soon after each batch, with its rows
        self._linker = Linker(settings.audit_chain_key)
        self._retention_seconds = settings.audit_retention_days * 86400
        self._connection = database.connect(path, MIGRATIONS, self._read_head_and_check_key)
        self._connection.execute("PRAGMA busy_timeout = 0")
        self._connection.execute("PRAGMA wal_autocheckpoint = 8000")  # for when the thread never catches up
        self._upkeep = database.connect(path, MIGRATIONS)
        # sqlite3 makes a slow search for each None's adapter. This one, for the whole process, changes no value.
        sqlite3.register_adapter(NoneType, lambda none: none)
        self._files = database.OpenFiles(path)
        self._loop = asyncio.get_running_loop()
        self._pending: list[tuple[Record, asyncio.Future[None] | None]] = []
        self._catching_up: list[asyncio.Future[None]] = []
        self._is_failing = False
        self._next_flush = WhenIdle(self.flush)
        self._locked_since: float | None = None
        self._closing = asyncio.Event()

    def _read_head_and_check_key(self, connection: sqlite3.Connection) -> None:
        connection.text_factory = text_or_bytes
        self._head = self._logged_head = read_head(connection)
        found, ours = scheme_of(self._head.link), self._linker.scheme
        if found and found not in (PLAIN, ours):
            raise self._linker.mismatch(found)  # to go on would leave a chain that no key verifies
        if found == PLAIN and ours != PLAIN:
            log.warning("audit_key_added", head=str(self._head), effect="keep it for `audit verify --unkeyed-until`")

    async def __aenter__(self) -> Self:
        self._pruner = asyncio.create_task(self._prune())
        self._upkeeper = asyncio.create_task(self._keep_up())
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self._closing.set()
        await asyncio.gather(self._upkeeper, self._pruner)
        self._connection.execute("PRAGMA busy_timeout = 2000")
        self.flush()
        self._next_flush.cancel()
        self._log_head()
        self._connection.close()
        self._upkeep.close()

    def commit(self, record: Record) -> asyncio.Future[None]:
        """Done once the record would survive `kill -9`; raises `Unavailable` if it cannot be written."""
        committed: asyncio.Future[None] = self._loop.create_future()
        self._add(record, committed)
        return committed

    def note(self, record: Record) -> None:
        """Add a record that nothing waits for. If it cannot be written now, it is kept for the next commit."""
        if self._is_failing and len(self._pending) >= _MAX_BACKLOG:
            log.degraded("audit_records_lost")
        else:
            self._add(record, None)

    @property
    def is_behind(self) -> bool:
        return len(self._pending) >= _BEHIND

    def catch_up(self) -> asyncio.Future[None]:
        """Done after the next commit; raises `Unavailable` if that fails."""
        self._catching_up.append(waiter := self._loop.create_future())
        self._next_flush.schedule()
        return waiter

    def can_write(self, seconds: float) -> bool:
        """It makes a trial write, so call it in a thread."""
        return self._files.are_in_place() and database.can_write(self._path, seconds)

    def _add(self, record: Record, committed: asyncio.Future[None] | None) -> None:
        self._pending.append((record, committed))
        self._next_flush.schedule()

    def flush(self) -> None:
        self._next_flush.cancel()
        if not self._pending:
            self._succeeded()
            return
        if not self._files.are_in_place():
            self._give_up("its file was deleted, moved or replaced; restart the firewall")
            return
        try:
            with self._connection:
                self._connection.execute("BEGIN IMMEDIATE")
                rows = self._linked()
                self._connection.executemany(_INSERT, rows)
        except _BAD_RECORD as error:
            if self._sift():
                self.flush()
            else:
                self._failed(error)
            return
        except sqlite3.Error as error:
            self._failed(error)
            return
        self._head = Head(rows[-1][0], rows[-1][-1])
        self._succeeded()
        if self.on_commit:
            self._loop.call_soon(self.on_commit, rows)

    def _succeeded(self) -> None:
        for waiter in [committed for _, committed in self._pending] + self._catching_up:
            if waiter and not waiter.done():
                waiter.set_result(None)
        self._pending, self._catching_up, self._locked_since, self._is_failing = [], [], None, False

    def _linked(self) -> list[Row]:
        # Another process may have moved the head on. If it has gone back, the tail was cut: leave the gap to show.
        stored = read_head(self._connection)
        record_id, link = stored if stored.id > self._head.id else self._head
        rows = []
        for record, _ in self._pending:
            record_id += 1
            link = self._linker.link(record_id, record, link)
            rows.append((record_id, *record, link))
        return rows

    def _sift(self) -> bool:
        """Escape or drop each record that cannot be stored, lest it hold up the rest. False if there was none."""
        kept = []
        with contextlib.closing(sqlite3.connect(":memory:")) as trial:
            for statement in itertools.chain(*MIGRATIONS):
                trial.execute(statement)
            for record, committed in self._pending:
                escaped = Record._make(map(_encodable, record))
                try:
                    trial.execute(_INSERT, (None, *escaped, self._linker.link(0, escaped, "")))
                except _BAD_RECORD as error:
                    log.degraded("audit_records_lost", error=log.fault(error))
                    _refuse(committed)
                else:
                    kept.append((escaped, committed))
        changed, self._pending = kept != self._pending, kept
        return changed

    def _failed(self, error: Exception) -> None:
        if isinstance(error, sqlite3.OperationalError) and database.is_busy(error):
            self._locked_since = self._locked_since or self._loop.time()
            if self._loop.time() - self._locked_since < _LOCK_PATIENCE_SECONDS:
                self._next_flush.schedule_after(_LOCK_RETRY_SECONDS)
                return
        self._give_up(getattr(error, "sqlite_errorname", None) or log.fault(error))

    def _give_up(self, problem: str) -> None:
        log.degraded("audit_unavailable", error=problem)
        for _, committed in self._pending:
            _refuse(committed)
        for waiter in self._catching_up:
            _refuse(waiter, "the audit cannot be written, so the reply was withheld; the call may have run")
        self._catching_up, self._is_failing = [], True
        # A record that was waited for says that its call went ahead, which is no longer true.
        self._pending = [entry for entry in self._pending if entry[1] is None]

    async def _keep_up(self) -> None:
        logged_at = self._loop.time()
        while not self._closing.is_set():
            await self._rest(_CHECKPOINT_SECONDS)
            self.flush()
            if self._head != self._logged_head and self._loop.time() - logged_at >= _HEAD_LOG_SECONDS:
                logged_at = self._loop.time()
                self._log_head()
            with contextlib.suppress(sqlite3.Error):  # the next commit meets the same fault, and reports it
                await asyncio.to_thread(self._checkpoint)

    async def _prune(self) -> None:
        expired_id = 0
        while self._retention_seconds and not self._closing.is_set():
            before_ms = int((time.time() - self._retention_seconds) * 1000)
            try:
                more = retention.prune(self._connection, self._linker, before_ms, expired_id) == retention.BATCH
                if not more:
                    found = await asyncio.to_thread(retention.first_expired_id, self._path, before_ms)
                    more, expired_id = found > expired_id, max(found, expired_id)
            except (sqlite3.Error, ConfigError) as error:
                if not (more := isinstance(error, sqlite3.Error) and database.is_busy(error)):
                    log.degraded("audit_retention_stopped", problem=log.fault(error))
            await self._rest(_PRUNE_PAUSE_SECONDS if more else _PRUNE_SECONDS)

    async def _rest(self, seconds: float) -> None:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._closing.wait(), seconds)

    def _log_head(self) -> None:
        self._logged_head = self._head
        if self._head != START:
            log.info("audit_head", head=str(self._head))

    def _checkpoint(self) -> None:
        self._upkeep.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()


def _encodable(field: Any) -> Any:
    return field.encode(errors="backslashreplace").decode() if isinstance(field, str) else field


def _refuse(
    waiter: asyncio.Future[None] | None, why: str = "the audit record could not be written, so the call was not sent"
) -> None:
    if waiter and not waiter.done():
        waiter.set_exception(Unavailable(why))
