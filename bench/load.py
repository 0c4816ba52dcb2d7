"""Two kinds of load, with every reply checked: wrk at saturation, and calls on a fixed schedule."""

import json
import resource
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import quantiles
from tempfile import TemporaryDirectory

import click

from bench.calling import TIMEOUT_SECONDS, Expected, caller, wrong_reply
from bench.workload import Workload

CONNECTIONS = 16
_SHARE_OF_SATURATION = 0.3
_MOST_PACED_RATE = 500  # well within what this process can send on time


@dataclass(frozen=True)
class Run:
    calls: int
    seconds: float
    wrk_cpu_seconds: float

    @property
    def rate(self) -> float:
        return self.calls / self.seconds


@dataclass(frozen=True)
class Latency:
    p50_ms: float
    p99_ms: float


def saturate(url: str, load: Workload, expected: Expected, seconds: int) -> Run:
    """A refusal is not throughput, so one wrong reply spoils the run."""
    # Headers go by file, since every user of the machine can read a command line.
    headers = "".join(f"{name}: {value}\n" for name, value in load.headers.items()).encode()
    with TemporaryDirectory(prefix="mcpfw-wrk-") as folder:
        files = {"request": load.request, "headers": headers, "reply": expected.body}
        for name, content in files.items():
            Path(folder, name).write_bytes(content)
        command = [
            *("wrk", "--threads=1", f"--connections={CONNECTIONS}", f"--duration={seconds}s"),
            *(f"--timeout={TIMEOUT_SECONDS}s", f"--script={Path(__file__).resolve().with_name('call.lua')}"),
            *(url, "--", *files, str(expected.status), "whole" if expected.whole else "part"),
            *([str(time.monotonic_ns() // 1000 % 10**12)] if load.is_numbered else []),  # above any earlier run's
        ]
        before = _ended_children_cpu_seconds()
        wrk = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        if (wrong := Path(folder, "wrong")).exists():
            status, _, body = wrong.read_bytes().partition(b" ")
            raise wrong_reply(str(expected), int(status), body)
    if wrk.returncode != 0:
        raise click.ClickException(f"wrk failed: {(wrk.stderr or wrk.stdout).strip()}")
    totals = json.loads(wrk.stdout.splitlines()[-1])
    if totals["failed"] or not totals["calls"]:
        raise click.ClickException(f"{totals['calls']} replies, {totals['failed']} lost; no figure")
    return Run(totals["calls"], totals["microseconds"] / 1e6, _ended_children_cpu_seconds() - before)


def rate_below(saturation: float) -> int:
    return max(2, min(_MOST_PACED_RATE, int(saturation * _SHARE_OF_SATURATION)))


def pace(url: str, load: Workload, expected: Expected, seconds: int, rate: int) -> Latency:
    """Each call is timed from when it was due, so a stall counts against every call that it delays."""
    start = time.perf_counter() + 0.05

    def take_turns(first: int) -> list[float]:
        waits = []
        with caller(url, load) as client:
            for turn in range(first, seconds * rate, CONNECTIONS):
                due = start + turn / rate
                time.sleep(max(0, due - time.perf_counter()))
                client.check(expected)
                waits.append((time.perf_counter() - due) * 1000)
        return waits

    with ThreadPoolExecutor(CONNECTIONS) as threads:
        waits = [wait for some in threads.map(take_turns, range(CONNECTIONS)) for wait in some]
    cuts = quantiles(waits, n=100, method="inclusive")
    return Latency(cuts[49], cuts[98])


def _ended_children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
