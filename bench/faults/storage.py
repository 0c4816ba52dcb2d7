"""The audit cannot be written: calls are refused, and service resumes unaided."""

import resource
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager

from bench.faults.calls import RESULT, Call, refused
from bench.faults.report import Report
from bench.faults.rig import Rig, running
from mcpfw.protocol.refusals import Refusal


async def disk_full(report: Report, quick: bool) -> None:
    report.figure("method", "RLIMIT_FSIZE of 0 on the firewall, then lifted; no real disk is filled")
    await _survive(report, _no_file_writes, quick)


async def locked(report: Report, quick: bool) -> None:
    await _survive(report, _write_lock, quick)


@contextmanager
def _no_file_writes(rig: Rig) -> Iterator[None]:
    """The state file and the log fail too, as they would on the same disk."""
    before = resource.prlimit(rig.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(rig.process.pid, resource.RLIMIT_FSIZE, (0, before[1]))
    yield
    resource.prlimit(rig.process.pid, resource.RLIMIT_FSIZE, before)


@contextmanager
def _write_lock(rig: Rig) -> Iterator[None]:
    with closing(sqlite3.connect(rig.audit_path, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        yield


async def _survive(report: Report, fault: Callable[[Rig], AbstractContextManager[None]], quick: bool) -> None:
    count = 10 if quick else 100
    async with running() as rig:
        for _ in range(1 if quick else 3):
            report.expect("before", await rig.send_all(Call() for _ in range(count)), {RESULT: count})
            calls = [await rig.approved(), *(Call() for _ in range(count - 1))]
            with fault(rig):
                start = time.monotonic()
                report.expect("during", await rig.send_all(calls), {refused(Refusal.CANNOT_DECIDE): count})
                report.figure("seconds to refuse them all", time.monotonic() - start)
            await report.eventually("calls pass again", rig.serves)
            await report.eventually("approved calls pass again", rig.serves_approved)
            report.expect("refused calls that reached the upstream", rig.reached_upstream(calls), 0)
        await rig.check_audit(report)
