"""One run of wrk, with every reply checked."""

import json
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import click
import psutil

from bench import workload
from bench.processes import Server

CONNECTIONS = 16


@dataclass(frozen=True)
class Run:
    calls_per_second: float
    cpu_microseconds_per_call: float


def measure(server: Server, seconds: int, folder: Path, *, prefix: Sequence[str] = ()) -> Run:
    """Load `server` for `seconds`. A refusal is not throughput, so one wrong reply spoils the run."""
    request, reply = folder / "request.json", folder / "reply.json"
    request.write_bytes(workload.request_body())
    reply.write_bytes(workload.reply_body())
    command = [
        *prefix,
        "wrk",
        "--threads=1",
        f"--connections={CONNECTIONS}",
        f"--duration={seconds}s",
        f"--script={Path(__file__).with_name('call.lua')}",
        *(f"--header={name}: {value}" for name, value in workload.HEADERS.items()),
        *(server.url, "--", str(request), str(reply)),
    ]
    cpu_before = _cpu_seconds(server)
    wrk = subprocess.run(command, capture_output=True, text=True, check=False)
    if wrk.returncode != 0:
        raise click.ClickException(f"wrk failed: {(wrk.stderr or wrk.stdout).strip()}")
    cpu_used = _cpu_seconds(server) - cpu_before

    totals = json.loads(wrk.stdout.splitlines()[-1])
    calls = totals["calls"]
    if totals["failed"] or not calls:
        raise click.ClickException(f"{server.url}: {calls} replies, {totals['failed']} wrong or lost; no figure")
    return Run(calls / totals["microseconds"] * 1e6, cpu_used / calls * 1e6)


def _cpu_seconds(server: Server) -> float:
    times = psutil.Process(server.pid).cpu_times()
    return times.user + times.system
