"""`python -m bench.corpus`: record real traffic, and measure containment on it."""

import asyncio
import shutil
from pathlib import Path
from random import Random

import click

from bench.corpus.files import report_files
from bench.corpus.measuring import report
from bench.corpus.traces import read_traces
from bench.corpus.workloads import SERVERS, Job

_FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)


@click.group()
def main() -> None:
    """Record real traffic, and measure containment on it."""


@main.command()
@click.argument("out", type=click.Path(file_okay=False, resolve_path=True, path_type=Path))
@click.option("--tree", "trees", type=_FOLDER, multiple=True, required=True, help="A folder of files to work on.")
@click.option("--repository", "repositories", type=_FOLDER, multiple=True, help="A Git work tree to read.")
@click.option("--server", "servers", type=click.Choice(list(SERVERS)), multiple=True, help="Only these servers.")
@click.option("--browser", default="chromium", show_default=True, help="Chromium, for Playwright.")
@click.option("--calls", type=click.IntRange(min=1), default=6000, show_default=True, help="About how many in all.")
@click.option("--seed", default=1, show_default=True)
def record(
    out: Path,
    trees: tuple[Path, ...],
    repositories: tuple[Path, ...],
    servers: tuple[str, ...],
    browser: str,
    calls: int,
    seed: int,
) -> None:
    """Run the servers found on PATH, and write their replies to OUT."""
    names = servers or tuple(SERVERS)
    if "git" in names and not repositories:
        raise click.UsageError("the git server needs --repository")
    browser = _program(browser) if "playwright" in names else browser
    commands = {name: _program(SERVERS[name][0]) for name in names}
    out.mkdir(parents=True, exist_ok=True)
    for name, command in commands.items():
        _, work, share = SERVERS[name]
        traces = out / f"{name}.jsonl"
        traces.write_bytes(b"")
        asyncio.run(work(Job(command, round(calls * share), trees, repositories, browser, out, Random(seed))))
        with traces.open("rb") as lines:
            click.echo(f"{name}: {sum(1 for _ in lines):,} replies")


@main.command()
@click.argument("folder", type=_FOLDER)
@click.option("--seed", default=1, show_default=True, help="For the credentials and the replies that carry them.")
def measure(folder: Path, seed: int) -> None:
    """Judge the traces in FOLDER, as they are and with cases planted. The hits are printed with their values."""
    try:
        traces = list(read_traces(folder))
    except ValueError as error:
        raise click.ClickException(str(error)) from None
    if not traces:
        raise click.ClickException(f"{folder} holds no traces; write some with `record`")
    asyncio.run(report(traces, seed))


@main.command()
@click.argument("folder", type=_FOLDER)
def files(folder: Path) -> None:
    """Judge each text file under FOLDER as a tool's result, with no size limit. Hits are printed with their values."""
    asyncio.run(report_files(folder))


def _program(name: str) -> str:
    if (path := shutil.which(name)) is None:
        raise click.ClickException(f"{name} is not on PATH; install it, or choose other servers with --server")
    return str(Path(path).absolute())


if __name__ == "__main__":
    main()
