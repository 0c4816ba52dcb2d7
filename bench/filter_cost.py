"""What each filter costs. `python -m bench.filter_cost serve` is the daemon with a stopwatch around each filter."""

import json
import os
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from bench.calling import WARM_UP_CALLS, caller, warmed_up
from bench.report import Table, progress
from bench.rig import ROOT, Rig
from bench.workload import workloads
from mcpfw.chain.stage import Stage
from mcpfw.cli.main import main

_OUTPUT = "BENCH_FILTER_TIMES"
_CALLS = 200


def filter_costs(rig: Rig, names: Sequence[str], policy: str | None) -> Table:
    costs: dict[str, dict[str, float]] = {}
    for name in names:
        progress(f"{name}: timing each filter")
        load, output = workloads()[name], rig.new_folder() / "times.json"
        rig.answer_with(load)
        settings = {_OUTPUT: str(output), "PYTHONPATH": str(ROOT)}
        with rig.firewall(policy, settings, module="bench.filter_cost") as server:
            expected = warmed_up(server.url, load, guarded=True, may_rewrite=policy is not None)
            with caller(server.url, load) as client:
                for _ in range(_CALLS):
                    client.check(expected)
        costs[name] = _per_call(json.loads(output.read_bytes()))
    filters = dict.fromkeys(stage for cost in costs.values() for stage in cost)
    table = Table("Each filter's time, µs a call", charted=names)
    for stage in filters:
        table.rows.append({"Filter": stage, **{name: cost.get(stage) for name, cost in costs.items()}})
    return table


def _per_call(times: dict[str, list[float]]) -> dict[str, float]:
    """A reply filter runs once for each message of a stream. The warm-up is left out."""
    calls = WARM_UP_CALLS + _CALLS
    return {name: sum(runs[len(runs) * WARM_UP_CALLS // calls :]) / _CALLS * 1e6 for name, runs in times.items()}


def _timed(run: Callable[..., Any], waits: bool, times: list[float]) -> Callable[..., Any]:
    def plain(*views: object) -> Any:
        started = time.perf_counter()
        verdict = run(*views)
        times.append(time.perf_counter() - started)
        return verdict

    async def waiting(*views: object) -> Any:
        started = time.perf_counter()
        verdict = await run(*views)
        times.append(time.perf_counter() - started)
        return verdict

    return waiting if waits else plain


def _serve_timed() -> None:
    times: dict[str, list[float]] = defaultdict(list)
    build = Stage.__init__

    def build_timed(stage: Stage, *arguments: Any, **options: Any) -> None:
        build(stage, *arguments, **options)
        stage.run = _timed(stage.run, stage.waits, times[stage.name])

    Stage.__init__ = build_timed  # type: ignore[method-assign, assignment]
    try:
        main(prog_name="mcpfw")
    finally:
        Path(os.environ[_OUTPUT]).write_text(json.dumps({name: runs for name, runs in times.items() if runs}))


if __name__ == "__main__":
    _serve_timed()
