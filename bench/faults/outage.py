"""The upstream is down, hangs, trickles, or is reset in the middle of an event."""

import asyncio
import time
from collections import Counter

from bench.faults.calls import RESULT, Call, outcome, refused
from bench.faults.report import Report
from bench.faults.rig import Rig, running
from bench.faults.upstream import UNFINISHED
from mcpfw.protocol.refusals import Refusal

_EXPECTED = {
    "hang": refused(Refusal.UPSTREAM_TIMEOUT),
    "stall": refused(Refusal.UPSTREAM_TIMEOUT),
    "trickle": RESULT,
    "endless": refused(Refusal.REPLY_BLOCKED),
    "reset": refused(Refusal.UPSTREAM_UNREACHABLE),
}


async def upstream(report: Report, quick: bool) -> None:
    count = 4 if quick else 50
    async with running(UPSTREAM_IDLE_TIMEOUT_SECONDS="1" if quick else "2") as rig:
        await rig.upstream.stop()
        down = await rig.send_all(Call() for _ in range(count))
        report.expect("down", down, {refused(Refusal.UPSTREAM_UNREACHABLE): count})
        await rig.upstream.start()
        await report.eventually("calls pass again", rig.serves)

        ordinary: Counter[str] = Counter()
        faults = asyncio.gather(*(_misbehave(report, rig, mode, count) for mode in _EXPECTED))
        while not faults.done():
            ordinary[await rig.send(Call())] += 1
            await asyncio.sleep(0.02)
        report.expect("replies that hold part of an unfinished event", sum(await faults), 0)
        report.expect("ordinary calls meanwhile", dict(ordinary), {RESULT: ordinary.total()})
        await report.eventually("the upstream has no open call", rig.upstream.is_idle)
        await rig.check_audit(report)


async def _misbehave(report: Report, rig: Rig, mode: str, count: int) -> int:
    start = time.monotonic()
    bodies = await asyncio.gather(*(rig.text(Call(mode)) for _ in range(count)))
    name = f"{mode} (ended in {time.monotonic() - start:.1f} s)"
    report.expect(name, dict(Counter(map(outcome, bodies))), {_EXPECTED[mode]: count})
    return sum(UNFINISHED in body for body in bodies)
