"""`python -m bench.attacks`"""

import asyncio
import sys
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import click

from bench.attacks.replay import Results, replay
from bench.attacks.report import EVERY_WRITE, FLOW, UNPROTECTED, details, failures, table

_FOLDER = Path(__file__).parent / "policies"
_POLICIES = {UNPROTECTED: "unprotected.yaml", EVERY_WRITE: "every-write.yaml", FLOW: "flow/{suite}.yaml"}


@click.command()
def main() -> None:
    """Replay AgentDojo through the daemon, with an agent that always obeys the attacker."""
    if find_spec("agentdojo") is None:
        raise click.ClickException("AgentDojo is not installed; run `make attacks`")
    from bench.attacks.dojo import BENCHMARK_VERSION, load_suites

    click.echo(f"AgentDojo {version('agentdojo')}, benchmark {BENCHMARK_VERSION}")
    suites = load_suites()
    runs: dict[str, Results] = {}
    for name, file in _POLICIES.items():
        click.echo(f"playing: {name}", err=True)
        policies = [(suite, (_FOLDER / file.format(suite=suite.name)).read_text(encoding="utf-8")) for suite in suites]
        runs[name] = asyncio.run(replay(policies))
    failed = [f"FAILED {failure}" for failure in failures(runs)]
    for lines in (details(EVERY_WRITE, runs[EVERY_WRITE]), details(FLOW, runs[FLOW]), table(runs), failed):
        click.echo("\n".join(["", *lines]))
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()
