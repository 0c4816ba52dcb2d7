"""Runs the targets, one to a core, and prints what each did."""

import argparse
import importlib.util
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from bench.fuzz import TARGETS

_STATUS = re.compile(r"^#(\d+)\s+[A-Z]+\s+cov: (\d+)", re.MULTILINE)
_TRIED = re.compile(r"^stat::number_of_executed_units: (\d+)", re.MULTILINE)
_ROW = "{:<14}{:>12}{:>12}{:>8}{:>8}{:>8}  {}"


class Outcome(NamedTuple):
    target: str
    inputs: int
    seed_edges: int
    edges: int
    wall_seconds: int
    cpu_seconds: int
    passed: bool


def run(target: str, seconds: int, folder: Path) -> Outcome:
    folder.mkdir()
    command = ["nice", "-n", "10", sys.executable, "-m", "bench.fuzz.worker", target, str(folder), str(seconds)]
    started = time.monotonic()
    with (folder / "log").open("wb") as log, subprocess.Popen(command, stdout=log, stderr=log) as worker:
        _, status, usage = os.wait4(worker.pid, 0)
    wall, cpu = round(time.monotonic() - started), round(usage.ru_utime + usage.ru_stime)
    output = (folder / "log").read_text(errors="replace")
    progress = _STATUS.findall(output) or [(0, 0)]
    inputs = int((_TRIED.findall(output) or [progress[-1][0]])[-1])
    passed = status == 0 and inputs > 0
    if not passed:
        print(f"{target} failed. Its log and the input are in {folder}", file=sys.stderr)
    return Outcome(target, inputs, int(progress[0][1]), int(progress[-1][1]), wall, cpu, passed)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.fuzz", description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=f"of {', '.join(TARGETS)}; all by default")
    parser.add_argument("--minutes", type=float, default=10, help="of CPU time, for each (default: 10)")
    arguments = parser.parse_args()
    targets = list(dict.fromkeys(arguments.targets or TARGETS))
    if not set(targets) <= set(TARGETS):
        parser.error(f"the targets are {', '.join(TARGETS)}")
    if not 1 <= arguments.minutes * 60 < 2**31:
        parser.error("--minutes must come to a second or more")
    if not importlib.util.find_spec("atheris"):
        parser.error("atheris is missing: pip install -e '.[fuzz]'")
    folder = Path(tempfile.mkdtemp(prefix="mcpfw-fuzz-"))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        outcomes = list(pool.map(lambda target: run(target, round(arguments.minutes * 60), folder / target), targets))
    print(_ROW.format("target", "inputs", "seed edges", "edges", "wall s", "CPU s", "result"))
    for outcome in outcomes:
        print(_ROW.format(*outcome[:-1], "ok" if outcome.passed else "CRASH"))
    if not all(outcome.passed for outcome in outcomes):
        return 1
    shutil.rmtree(folder)
    return 0


if __name__ == "__main__":
    sys.exit(main())
