"""`python -m bench.safety [SUITE]...`"""

import asyncio
import sys
from pathlib import Path

import click

from bench.safety.runner import run_suite, skipped_cases
from bench.safety.suites import CASES, load_suite
from bench.safety.verdicts import Fault


@click.command()
@click.argument("suites", nargs=-1, metavar="[SUITE]...")
def main(suites: tuple[str, ...]) -> None:
    """Run the safety suites. SUITE is a name or a YAML file; with none, all run."""
    built_in = {path.stem: path for path in sorted(CASES.glob("*.yaml"))}
    paths = [built_in.get(name, Path(name)) for name in suites or built_in]
    if missing := [str(path) for path in paths if not path.is_file()]:
        raise click.UsageError(f"no suite {missing[0]!r}; choose from {', '.join(built_in)}, or name a file")
    failed = False
    click.echo(f"{'suite':<14}{'exact':>10}{'unsafe accepts':>16}{'false blocks':>14}{'other mismatches':>18}")
    for path in paths:
        suite = load_suite(path)
        misses = asyncio.run(run_suite(suite))
        skipped = skipped_cases(suite)
        ran = {name: case for name, case in suite.cases.items() if name not in skipped}
        exact = f"{len(ran) - len(misses)}/{len(ran)}"
        unsafe, blocks, others = (sum(miss.fault is fault for miss in misses.values()) for fault in Fault)
        click.echo(f"{path.stem:<14}{exact:>10}{unsafe:>16}{blocks:>14}{others:>18}")
        for name, miss in misses.items():
            click.echo(f"  {miss.fault.value}: {name}: {miss.detail}")
        for name, reason in skipped.items():
            click.echo(f"  skipped: {name}: {reason}")
        for name, case in ran.items():
            if case.limits and name not in misses:
                click.echo(f"  known limit: {name}: {' '.join(case.limits)}")
        failed = failed or bool(misses)
    sys.exit(failed)


if __name__ == "__main__":
    main()
