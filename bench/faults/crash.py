"""`kill -9` under load."""

import asyncio
import random
from collections import Counter

from bench.faults.calls import BROKEN, RESULT, Call, refused
from bench.faults.report import Report
from bench.faults.rig import Rig, running
from mcpfw.protocol.refusals import Refusal

_AGENTS = 16


async def kill(report: Report, quick: bool) -> None:
    kills = 2 if quick else 20
    moments = random.Random(0)
    under_load: Counter[str] = Counter()
    replays: Counter[str] = Counter()
    async with running() as rig:
        for _ in range(kills):
            with_receipts: list[Call] = []
            async with asyncio.TaskGroup() as agents:
                for number in range(_AGENTS):
                    agents.create_task(_until_broken(rig, with_receipts if number % 2 else None, under_load))
                served = await rig.serves_approved()
                await asyncio.sleep(moments.uniform(0.05, 0.4))
                await rig.kill()
            report.require(served, "an approved call failed before the kill")
            await rig.start()
            # One that was cut off before it was spent opens now, for the first time.
            opened = [call for call in with_receipts if rig.upstream.seen[call.note]]
            await rig.send_all([call for call in with_receipts if not rig.upstream.seen[call.note]])
            replays.update(await rig.send_all(opened))
        report.figure("kills", kills)
        report.figure("outcomes under load", dict(under_load))
        report.require(under_load.keys() == {RESULT, BROKEN}, "calls under load should pass, or be cut off by a kill")
        report.figure("used receipts, tried again after the restart", dict(replays))
        report.require(replays.keys() == {refused(Refusal.RECEIPT_USED)}, "each should be refused as used")
        await rig.check_audit(report)


async def _until_broken(rig: Rig, with_receipts: list[Call] | None, outcomes: Counter[str]) -> None:
    found = RESULT
    while found == RESULT:
        call = Call() if with_receipts is None else await rig.approved()
        if with_receipts is not None and call.receipt:
            with_receipts.append(call)
        found = await rig.send(call)
        outcomes[found] += 1
