"""`python -m bench.faults`: each scenario prints its figures, and any breach fails the run."""

import asyncio
import resource
import subprocess
import sys
import time
from collections.abc import Awaitable

import aiohttp
import click
import uvloop

from bench.faults import crash, crowd, outage, replicas, storage
from bench.faults.report import Report
from bench.faults.soak import soak

_SHORT = {
    "kill": crash.kill,
    "disk-full": storage.disk_full,
    "locked": storage.locked,
    "upstream": outage.upstream,
    "redis": replicas.redis,
    "crowd": crowd.crowd,
}
_LONG = ("soak", "fuzz")
_LIMIT_SECONDS = 300


@click.command()
@click.argument("scenarios", nargs=-1, type=click.Choice([*_SHORT, *_LONG]))
@click.option("--quick", is_flag=True, help="A small version of each scenario but soak and fuzz.")
@click.option("--minutes", type=click.FloatRange(0.1, 1440), default=10, show_default=True, help="Length of the soak.")
def main(scenarios: tuple[str, ...], quick: bool, minutes: float) -> None:
    """Put `mcpfw serve` through these faults, or through all of them. Needs Linux and redis-server."""
    if quick and set(scenarios) & set(_LONG):
        raise click.UsageError("soak and fuzz have no quick version; --minutes shortens the soak")
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    failed = []
    for name in scenarios or [*_SHORT, *(() if quick else _LONG)]:
        click.echo(name)
        report, start = Report(), time.monotonic()
        if name == "fuzz":
            report.expect("exit status", subprocess.call([sys.executable, "-m", "bench.fuzz"]), 0)
        elif name == "soak":
            uvloop.run(_bounded(report, soak(report, minutes), minutes * 60 + _LIMIT_SECONDS))
        else:
            uvloop.run(_bounded(report, _SHORT[name](report, quick), _LIMIT_SECONDS))
        click.echo(f"  {'FAILED' if report.breaches else 'held'} ({time.monotonic() - start:.1f} s)")
        if report.breaches:
            failed.append(name)
    if failed:
        raise click.ClickException(f"breaches in: {', '.join(failed)}")


async def _bounded(report: Report, scenario: Awaitable[None], seconds: float) -> None:
    try:
        await asyncio.wait_for(scenario, seconds)
    except (TimeoutError, aiohttp.ClientError, click.ClickException) as error:
        report.require(False, f"it could not finish: {error!r}")


if __name__ == "__main__":
    main()
