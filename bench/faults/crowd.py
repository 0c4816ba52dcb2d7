"""Many idle streams and stalled clients, while ordinary calls pass."""

import asyncio
import socket
import time
from collections import Counter
from contextlib import ExitStack
from statistics import median

import psutil

from bench.faults.calls import RESULT, Call, Listen, outcome, text_of
from bench.faults.report import Report
from bench.faults.rig import MIB, Rig, running

_BATCH = 100
_SPARE_DESCRIPTORS = 10


async def crowd(report: Report, quick: bool) -> None:
    stream_count, stalled_count, deadline = (200, 50, 1) if quick else (2000, 500, 20)
    async with running(READ_TIMEOUT_SECONDS=str(deadline), WRITE_TIMEOUT_SECONDS=str(deadline)) as rig:
        await rig.send(Call("stream"))
        await _ordinary(report, rig, "alone")
        memory, descriptors = rig.resident_bytes(), rig.process.num_fds()
        streams = []
        for _ in range(stream_count // _BATCH):
            streams += await asyncio.gather(*(rig.open(Listen()) for _ in range(_BATCH)))
        report.expect("open streams", rig.upstream.open_calls, stream_count)
        report.figure("resident KiB for each idle stream", (rig.resident_bytes() - memory) / stream_count / 1024)

        with ExitStack() as sockets:
            kinds = {}
            for number in range(stalled_count):
                kind = (
                    "not reading" if number % 50 == 0 else ("silent", "half the headers", "half the body")[number % 3]
                )
                kinds[_stall(sockets.enter_context(socket.socket()), rig.port, kind)] = kind
            report.figure("stalled clients", dict(Counter(kinds.values())))

            def held() -> Counter[str]:
                peers = [each.raddr for each in rig.process.net_connections() if each.status != psutil.CONN_LISTEN]
                return Counter(kinds[peer.port] for peer in peers if peer and peer.port in kinds)

            async def all_dropped() -> bool:
                await asyncio.sleep(0.4)
                return not await asyncio.to_thread(held)

            await _ordinary(report, rig, "in the crowd")
            still_held = held().total()
            report.figure("stalled clients still held after those calls", still_held)
            report.require(quick or still_held == stalled_count, "the stalled clients went before the calls ended")
            report.figure("resident MiB", f"{memory / MIB:.0f} alone, {rig.resident_bytes() / MIB:.0f} in the crowd")
            await report.eventually("each stalled client is dropped", all_dropped, 2 * deadline + 20)
            report.expect("stalled clients left", dict(held()), {})

        rig.upstream.wake.set()
        ends = Counter(map(outcome, await asyncio.gather(*map(text_of, streams))))
        report.expect("the streams' ends", dict(ends), {RESULT: stream_count})

        async def released() -> bool:
            return rig.process.num_fds() <= descriptors + _SPARE_DESCRIPTORS

        if not quick:  # pooled connections to the upstream take seconds to lapse
            await report.eventually("file descriptors are back where they began", released, 30)
        await report.eventually("the upstream has no open call", rig.upstream.is_idle)
        await rig.check_audit(report)


def _stall(client: socket.socket, port: int, kind: str) -> int:
    """Gives the client's own port."""
    request = Call("flood").on_the_wire(f"127.0.0.1:{port}")
    sent = {"silent": b"", "half the headers": request[:40], "half the body": request[:-40], "not reading": request}
    client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    client.settimeout(10)
    client.connect(("127.0.0.1", port))
    client.sendall(sent[kind])
    return int(client.getsockname()[1])


async def _ordinary(report: Report, rig: Rig, when: str, count: int = 100) -> None:
    outcomes: Counter[str] = Counter()
    times = []
    for _ in range(count):
        start = time.monotonic()
        outcomes[await rig.send(Call())] += 1
        times.append((time.monotonic() - start) * 1000)
    report.expect(f"ordinary calls {when}", dict(outcomes), {RESULT: count})
    report.figure("their milliseconds", f"median {median(times):.1f}, longest {max(times):.1f}")
