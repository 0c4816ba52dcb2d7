"""Two replicas on one Redis, which is killed and comes back empty."""

import asyncio
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from shutil import which
from tempfile import TemporaryDirectory

import click
import psutil

from bench.faults.calls import RESULT, Call, refused
from bench.faults.report import Report
from bench.faults.rig import Rig, running
from bench.processes import redis_on, reserved_port
from mcpfw.protocol.refusals import Refusal

_USES = 100


async def redis(report: Report, quick: bool) -> None:
    if not which("redis-server"):
        raise click.ClickException("redis-server is not on PATH")
    count = 10 if quick else 100
    with TemporaryDirectory(prefix="mcpfw-faults-") as name, reserved_port() as port, ExitStack() as life:

        def start() -> psutil.Process:
            server = life.enter_context(redis_on(port, Path(name)))
            return psutil.Process(server.pid)

        server = start()
        async with running(STATE_URL=f"redis://127.0.0.1:{port}") as one, one.replica() as other:
            for _ in range(1 if quick else 3):
                used, unused = await one.approved(), await one.approved()
                await _race(report, used, one, other)
                server.kill()
                life.close()
                ordinary = await one.send_all(Call() for _ in range(count))
                report.expect("Redis down, ordinary calls", ordinary, {RESULT: count})
                with_receipts = await other.send_all([used, unused])
                report.expect("Redis down, receipts", with_receipts, {refused(Refusal.CANNOT_DECIDE): 2})
                server = await asyncio.to_thread(start)
                await report.eventually("the first replica takes new receipts", one.serves_approved)
                await report.eventually("the second replica takes new receipts", other.serves_approved)
                older = Counter([await rig.send(call) for rig in (one, other) for call in (used, unused)])
                report.figure("receipts from before the loss", dict(older))
                refusals = {refused(Refusal.APPROVAL_REQUIRED), refused(Refusal.RECEIPT_USED)}
                report.require(older.keys() <= refusals, "lost state should refuse each older receipt")
                report.expect("upstream calls that they opened", one.reached_upstream([used, unused]) - 1, 0)
            await one.check_audit(report, other)


async def _race(report: Report, call: Call, *rigs: Rig) -> None:
    outcomes = Counter(await asyncio.gather(*(rigs[use % len(rigs)].send(call) for use in range(_USES))))
    wanted = {RESULT: 1, refused(Refusal.RECEIPT_USED): _USES - 1}
    report.expect(f"{_USES} uses of one receipt at once, on both replicas", dict(outcomes), wanted)
    report.expect("upstream calls", rigs[0].reached_upstream([call]), 1)
