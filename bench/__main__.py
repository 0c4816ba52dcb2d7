"""`python -m bench`: the firewall's calls a second beside a plain aiohttp proxy's, in one run."""

import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import click
from rich import box
from rich.console import Console
from rich.table import Table

from bench import workload
from bench.load import CONNECTIONS, Run, measure
from bench.processes import Server, firewall, free_port, on_cores, started

_DIRECT, _PLAIN, _FIREWALL = "upstream alone", "plain proxy", "mcpfw"
_WARM_UP_SECONDS = 1


@click.command()
@click.option("--seconds", type=click.IntRange(min=1), default=5, show_default=True, help="Length of each run.")
@click.option("--repeats", type=click.IntRange(min=1), default=5, show_default=True, help="Runs of each target.")
def main(seconds: int, repeats: int) -> None:
    """Load the firewall and a plain proxy in turn, on one core each, and compare them."""
    for program in ("wrk", "taskset"):
        if shutil.which(program) is None:
            raise click.ClickException(f"{program} is not on PATH; the harness needs Linux, wrk and taskset")
    *other_cores, proxy_core = sorted(os.sched_getaffinity(0))
    if not other_cores:
        raise click.ClickException("the harness needs two cores: one for the proxy, one for wrk and the upstream")
    alone, apart = on_cores([proxy_core]), on_cores(other_cores)

    with TemporaryDirectory(prefix="mcpfw-bench-") as name, _targets(Path(name), alone, apart) as targets:
        for server in targets.values():
            measure(server, _WARM_UP_SECONDS, Path(name), prefix=apart)
        runs: dict[str, list[Run]] = {label: [] for label in targets}
        # Targets take turns, so that a slow spell of the machine falls on all of them.
        for repeat in range(1, repeats + 1):
            for label, server in targets.items():
                run = measure(server, seconds, Path(name), prefix=apart)
                runs[label].append(run)
                click.echo(f"[{repeat}/{repeats}] {label}: {run.calls_per_second:,.0f} calls/s", err=True)
    click.echo(f"\n{workload.REPLY_BYTES}-byte replies, {CONNECTIONS} connections, median of {repeats} x {seconds} s")
    _report(runs)


@contextmanager
def _targets(folder: Path, alone: Sequence[str], apart: Sequence[str]) -> Iterator[dict[str, Server]]:
    def bench_server(prefix: Sequence[str], kind: str, *arguments: str) -> AbstractContextManager[Server]:
        port = free_port()
        command = [*prefix, sys.executable, "-m", "bench.servers", kind, str(port), *arguments]
        return started(command, port, folder / f"{kind}.log", folder=Path(__file__).parent.parent)

    catalog = {"format": 1, "catalog_version": "1", "protocol_version": workload.REVISION, "tools": [workload.TOOL]}
    with (
        bench_server(apart, "upstream") as upstream,
        bench_server(alone, "proxy", upstream.url) as plain,
        firewall(folder, upstream.url, catalog, prefix=alone) as guarded,
    ):
        yield {_DIRECT: upstream, _PLAIN: plain, _FIREWALL: guarded}


def _report(runs: dict[str, list[Run]]) -> None:
    table = Table("Target", box=box.SIMPLE)
    for heading in ("Calls/s", "Lowest", "Highest", "CPU µs/call"):
        table.add_column(heading, justify="right")
    for label, results in runs.items():
        rates = [run.calls_per_second for run in results]
        cpu = median(run.cpu_microseconds_per_call for run in results)
        table.add_row(label, *(f"{figure:,.0f}" for figure in (median(rates), min(rates), max(rates), cpu)))
    Console().print(table)

    pairs = zip(runs[_FIREWALL], runs[_PLAIN], strict=True)
    ratios = [guarded.calls_per_second / plain.calls_per_second for guarded, plain in pairs]
    click.echo(f"{_FIREWALL} / {_PLAIN}: {median(ratios):.2f} (from {min(ratios):.2f} to {max(ratios):.2f})")


if __name__ == "__main__":
    main()
