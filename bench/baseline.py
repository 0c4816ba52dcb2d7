"""This checkout against another install of mcpfw. Both share one core at the same time, so noise falls on both."""

import sys
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from bench.calling import warmed_up
from bench.compare import Target
from bench.report import Table, progress
from bench.rig import Rig
from bench.workload import workloads

_COST = "CPU a call, over the baseline's"


def against_baseline(
    rig: Rig, python: Path, names: Sequence[str], seconds: int, repeats: int, policy: str | None
) -> list[Table]:
    ratios: dict[str, list[float]] = defaultdict(list)
    for repeat in range(repeats):
        # Two processes of the same code differ by a few percent, so each repeat starts a fresh pair, order swapped.
        order = -1 if repeat % 2 else 1
        with ExitStack() as stack:
            pythons = [sys.executable, str(python.absolute())][::order]
            servers = [stack.enter_context(rig.firewall(policy, python=each)) for each in pythons]
            threads = stack.enter_context(ThreadPoolExecutor(2))
            for name in names:
                load = workloads()[name]
                rig.answer_with(load)
                expected = [warmed_up(s.url, load, guarded=True, may_rewrite=policy is not None) for s in servers]
                targets = list(map(Target, servers, expected))
                for run in [threads.submit(target.run, rig, load, seconds) for target in targets]:
                    run.result()
                own, other = (target.cpu_per_call for target in targets[::order])
                ratios[name].append(own / other)
                progress(f"[{repeat + 1}/{repeats}] {name}: {own / other:.2f}")
    table = Table("Against the baseline", charted=[_COST])
    for name, found in ratios.items():
        table.rows.append({"Workload": name, _COST: median(found), "Lowest": min(found), "Highest": max(found)})
    return [table]
