"""Mixed load at a fixed rate: memory and file descriptors must stay flat."""

import asyncio
import time
from collections import Counter
from itertools import cycle, islice
from statistics import median

import aiohttp

from bench.faults.calls import BROKEN, DENIED, RESULT, Call, refused
from bench.faults.report import Report
from bench.faults.rig import MIB, Rig, running
from mcpfw.protocol.refusals import Refusal

CALLS_PER_SECOND = 100
MAX_GROWTH_MIB = 4
_MAX_IN_FLIGHT = 20
_SPARE_DESCRIPTORS = 4  # files that are opened on first use
_HUNG_UP = "hung up"
_MIX = [*["json"] * 9, *["stream"] * 3, "approved", "replayed", "large", "leak", "denied", "hang-up", "reset", "stream"]
_EXPECTED = {
    "leak": refused(Refusal.REPLY_BLOCKED),
    "denied": refused(Refusal.DENIED),
    "replayed": refused(Refusal.RECEIPT_USED),
    "reset": refused(Refusal.UPSTREAM_UNREACHABLE),
    "hang-up": _HUNG_UP,
}


async def soak(report: Report, minutes: float) -> None:
    total = int(minutes * 60 * CALLS_PER_SECOND)
    wrong: Counter[str] = Counter()
    memory: list[float] = []
    descriptors: list[int] = []
    room = asyncio.Semaphore(_MAX_IN_FLIGHT)

    async def one(kind: str) -> None:
        if (found := await _exchange(rig, kind)) != _EXPECTED.get(kind, RESULT):
            wrong[f"{kind}: {found}"] += 1
        room.release()

    async def released() -> bool:
        return rig.process.num_fds() <= at_rest + _SPARE_DESCRIPTORS

    async with running() as rig:
        at_rest = rig.process.num_fds()
        start = time.monotonic()
        async with asyncio.TaskGroup() as calls:
            for number, kind in enumerate(islice(cycle(_MIX), total)):
                await asyncio.sleep(start + number / CALLS_PER_SECOND - time.monotonic())
                await room.acquire()
                calls.create_task(one(kind))
                if number % (CALLS_PER_SECOND // 2) == 0:
                    memory.append(rig.resident_bytes() / MIB)
                    descriptors.append(rig.process.num_fds())
                if number and number % (60 * CALLS_PER_SECOND) == 0:
                    minute = number // (60 * CALLS_PER_SECOND)
                    report.figure(f"minute {minute}", f"{memory[-1]:.1f} MiB, {descriptors[-1]} descriptors")
        report.figure("exchanges", total)
        report.figure("exchanges a second", total / (time.monotonic() - start))
        report.expect("wrong outcomes", dict(wrong), {})
        judge_growth(report, "resident MiB", memory, MAX_GROWTH_MIB)
        # Under load the count follows the pools, which keep a connection on each side for the busiest moment.
        ceiling = at_rest + _SPARE_DESCRIPTORS + 3 * _MAX_IN_FLIGHT
        report.figure("file descriptors under load", f"median {median(descriptors):.0f}, {max(descriptors)} at most")
        report.require(max(descriptors) <= ceiling, f"more than {ceiling} file descriptors under load")
        await report.eventually("file descriptors are back where they began", released)
        report.figure("file descriptors at rest", f"{at_rest} before, {rig.process.num_fds()} after")
        await report.eventually("the upstream has no open call", rig.upstream.is_idle)
        await rig.check_audit(report)


def judge_growth(report: Report, name: str, samples: list[float], allowed: float) -> None:
    """Compares medians. The first fifth is left out: caches and pools fill in it."""
    fifth = len(samples) // 5
    early, late = median(samples[fifth : 2 * fifth]), median(samples[-fifth:])
    report.figure(name, f"{early:.1f} in the second fifth, {late:.1f} in the last, {max(samples):.1f} at most")
    report.require(late - early <= allowed, f"{name} grew by more than {allowed}")


async def _exchange(rig: Rig, kind: str) -> str:
    if kind == "denied":
        return await rig.send(Call(tool=DENIED))
    if kind in ("approved", "replayed"):
        call = await rig.approved()
        first = await rig.send(call)
        return await rig.send(call) if kind == "replayed" and first == RESULT else first
    if kind == "hang-up":
        try:
            response = await rig.open(Call("idle"))
        except (aiohttp.ClientError, TimeoutError):
            return BROKEN
        response.close()
        return _HUNG_UP if response.content_type == "text/event-stream" else str(response.status)
    return await rig.send(Call(kind))
