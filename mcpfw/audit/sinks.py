"""Copies of the audit for a central store. No call waits for one: the SQLite file is the record."""

import asyncio
import socket
import threading
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any

from mcpfw.audit.chain import Row
from mcpfw.audit.jsonl import JsonLines
from mcpfw.audit.reader import as_event
from mcpfw.audit.records import NOTICE, OPERATOR, OUTPUT, REQUEST, Record
from mcpfw.audit.writer import AuditWriter
from mcpfw.config.settings import Settings
from mcpfw.util import log

Deliver = Callable[[list[dict[str, Any]]], None]  # may block; raises if the events did not arrive

# Requests and outputs have only gained fields, so a consumer of version 1 can still read them.
_VERSIONS = {REQUEST: 1, OUTPUT: 1, OPERATOR: 2, NOTICE: 2}
_MAX_WAITING = 10_000
_BATCH = 500
_PAUSE_SECONDS = 0.2
_EXIT_SECONDS = 3.0


@asynccontextmanager
async def audit_sinks(settings: Settings, writer: AuditWriter) -> AsyncIterator[None]:
    replica = replica_name(settings)
    targets: dict[str, Deliver] = {}
    if settings.audit_jsonl_path:
        targets["audit_jsonl"] = JsonLines(settings.audit_jsonl_path).deliver
    if settings.audit_otlp_enabled:
        from mcpfw.audit.otlp import OtlpLogs

        targets["audit_otlp"] = OtlpLogs(settings, replica).deliver
    if not targets:
        yield
        return
    sinks = [_Sink(name, deliver, replica) for name, deliver in targets.items()]

    def offer(rows: list[Row]) -> None:
        for sink in sinks:
            sink.offer(rows)

    writer.on_commit = offer
    try:
        yield
    finally:
        writer.flush()
        await asyncio.sleep(0)  # the writer hands its rows over on the next turn
        writer.on_commit = None
        await asyncio.gather(*(sink.close() for sink in sinks))


class _Sink:
    """A bounded queue, and the thread that empties it. When it is full, the oldest records go."""

    def __init__(self, name: str, deliver: Deliver, replica: str) -> None:
        self._name, self._deliver, self._replica = name, deliver, replica
        self._loop = asyncio.get_running_loop()
        self._waiting: deque[Row] = deque(maxlen=_MAX_WAITING)
        self._sending: list[Row] = []
        self._lock = threading.Lock()
        self._closing = threading.Event()
        # Not an executor's thread, since the process would wait at exit for one that a dead disk holds.
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)
        self._thread.start()

    def offer(self, rows: list[Row]) -> None:
        with self._lock:
            overflows = len(self._waiting) + len(rows) > _MAX_WAITING
            self._waiting.extend(rows)
        if overflows:
            log.degraded(f"{self._name}_records_lost")

    async def close(self) -> None:
        self._closing.set()
        await asyncio.to_thread(self._thread.join, _EXIT_SECONDS)
        with self._lock:
            unsent = len(self._waiting) + len(self._sending)
            self._waiting.clear()
        if unsent:
            log.degraded(f"{self._name}_records_lost", at_exit=unsent)

    def _run(self) -> None:
        closing = False
        while not closing:
            closing = self._closing.wait(_PAUSE_SECONDS)
            while self._send_batch() and (closing or len(self._waiting) >= _BATCH):
                pass

    def _send_batch(self) -> bool:
        with self._lock:
            self._sending = [self._waiting.popleft() for _ in range(min(_BATCH, len(self._waiting)))]
        if not self._sending:
            return False
        try:
            self._deliver([self._event(row) for row in self._sending])
        except Exception as error:
            self._report("unavailable", error=log.fault(error))
            self._put_back()
            return False
        self._sending = []
        return True

    def _put_back(self) -> None:
        with self._lock:
            overflows = len(self._sending) + len(self._waiting) > _MAX_WAITING
            self._waiting, self._sending = deque([*self._sending, *self._waiting], _MAX_WAITING), []
        if overflows:
            self._report("records_lost")

    def _event(self, row: Row) -> dict[str, Any]:
        record = Record(*row[1:-1])
        about = {"version": _VERSIONS[record.kind], "replica": self._replica, "kind": record.kind}
        return about | as_event(row[0], record, row[-1])

    def _report(self, fault: str, **fields: object) -> None:
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(partial(log.degraded, f"{self._name}_{fault}", **fields))


def replica_name(settings: Settings) -> str:
    """A replica's workers share it, as they do the chain."""
    return f"{socket.gethostname()}:{settings.listen_port}"
