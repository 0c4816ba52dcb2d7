"""Each workload on the upstream alone, a plain proxy, nginx and the firewall; or one call on a user's deployment."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from statistics import median

from bench.calling import Expected, caller, warmed_up
from bench.load import Run, pace, rate_below, saturate
from bench.processes import Server
from bench.report import Table, progress
from bench.rig import Rig, cpu_seconds, forget_peak, resident_mib
from bench.workload import Workload, workloads

_DIRECT, _PLAIN, _NGINX, _FIREWALL = "upstream alone", "plain proxy", "nginx", "mcpfw"
_SATURATED = 0.85


@dataclass
class Target:
    server: Server
    expected: Expected
    runs: list[Run] = field(default_factory=list)
    cpu: float = 0
    load_cpu: float = 0

    def run(self, rig: Rig, load: Workload, seconds: int) -> Run:
        own, upstream = cpu_seconds(self.server), cpu_seconds(rig.upstream)
        run = saturate(self.server.url, load, self.expected, seconds)
        self.cpu += cpu_seconds(self.server) - own
        self.load_cpu += cpu_seconds(rig.upstream) - upstream + run.wrk_cpu_seconds
        self.runs.append(run)
        return run

    @property
    def rate(self) -> float:
        return median(run.rate for run in self.runs)

    @property
    def cpu_per_call(self) -> float:
        return self.cpu / sum(run.calls for run in self.runs)

    def shares_of(self, other: "Target") -> list[float]:
        return [mine.rate / theirs.rate for mine, theirs in zip(self.runs, other.runs, strict=True)]


def compare(rig: Rig, names: Sequence[str], seconds: int, repeats: int, policy: str | None) -> list[Table]:
    rates = Table("Throughput", charted=["Share of plain"])
    limits, waits = Table("What limits each run"), Table("Latency at a fixed rate")
    with ExitStack() as stack:
        starts = {_PLAIN: rig.plain_proxy(), _NGINX: rig.nginx(), _FIREWALL: rig.firewall(policy)}
        servers = {_DIRECT: rig.upstream} | {label: stack.enter_context(s) for label, s in starts.items() if s}
        for number, name in enumerate(names, 1):
            load, step = workloads()[name], f"[{number}/{len(names)}] {name}"
            rig.answer_with(load)
            targets = {}
            for label, server in servers.items():
                forget_peak(server)
                expected = warmed_up(server.url, load, guarded=label == _FIREWALL, may_rewrite=policy is not None)
                targets[label] = Target(server, expected)
            direct, proxies = targets[_DIRECT], {label: t for label, t in targets.items() if label != _DIRECT}
            progress(f"{step}, {_DIRECT}: {direct.run(rig, load, 1).rate:,.0f} calls/s")
            # Targets take turns, so that a slow spell of the machine falls on all of them.
            for repeat in range(1, repeats + 1):
                for label, target in proxies.items():
                    progress(f"{step}, {label}, run {repeat}: {target.run(rig, load, seconds).rate:,.0f} calls/s")
            for label, target in proxies.items():
                _add_figures(rates, name, label, target, proxies[_PLAIN])
                _add_limits(limits, name, label, target, direct)

            rate = rate_below(min(target.rate for target in targets.values()))
            progress(f"{step}, latency at {rate} calls/s")
            timed = {label: pace(t.server.url, load, t.expected, seconds, rate) for label, t in targets.items()}
            for label in proxies:
                added = {
                    "Added p50, ms": timed[label].p50_ms - timed[_DIRECT].p50_ms,
                    "Added p99, ms": timed[label].p99_ms - timed[_DIRECT].p99_ms,
                }
                waits.rows.append({"Workload": name, "Target": label, "Calls/s": rate, **added})
    return [rates, waits, limits]


def deployment(url: str, load: Workload, expected: Expected, seconds: int, repeats: int) -> list[Table]:
    with caller(url, load) as client:
        client.check(expected)
    rates = []
    for repeat in range(1, repeats + 1):
        rates.append(saturate(url, load, expected, seconds).rate)
        progress(f"[{repeat}/{repeats}] {rates[-1]:,.0f} calls/s")
    rate = rate_below(median(rates))
    latency = pace(url, load, expected, seconds, rate)
    row = {"Calls/s": median(rates), "Lowest": min(rates), "Highest": max(rates), "Fixed rate": rate}
    return [Table("Your deployment", [{**row, "p50, ms": latency.p50_ms, "p99, ms": latency.p99_ms}], ["Calls/s"])]


def _add_figures(table: Table, name: str, label: str, target: Target, plain: Target) -> None:
    shares = target.shares_of(plain)
    table.rows.append(
        {
            "Workload": name,
            "Target": label,
            "Calls/s": target.rate,
            "Share of plain": median(shares),
            "Lowest": min(shares),
            "Highest": max(shares),
            "CPU µs a call": target.cpu_per_call * 1e6,
            "Peak MiB": resident_mib(target.server, peak=True),
        }
    )


def _add_limits(table: Table, name: str, label: str, target: Target, direct: Target) -> None:
    seconds = sum(run.seconds for run in target.runs)
    own, load = target.cpu / seconds, target.load_cpu / seconds
    limit = "the target" if own >= _SATURATED and own > load else "the load" if load >= _SATURATED else "unclear"
    table.rows.append(
        {
            "Workload": name,
            "Target": label,
            "Upstream alone, calls/s": direct.rate,
            "Target's core, %": round(own * 100),
            "wrk and upstream, % of a core": round(load * 100),
            "Limited by": limit,
        }
    )
