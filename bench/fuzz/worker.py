"""One target under libFuzzer: `python -m bench.fuzz.worker TARGET FOLDER CPU_SECONDS`."""

import itertools
import os
import sys
import tempfile
import time
from importlib import import_module
from pathlib import Path

from mcpfw.util.patternset import literal

_LONGEST_INPUT = 4096
_HANG_SECONDS = 30


def fuzz(name: str, folder: Path, seconds: int) -> None:
    atheris = import_module("atheris")  # an optional extra, without types
    with atheris.instrument_imports(include=["mcpfw"]):
        target = import_module(f"bench.fuzz.{name}")
    tempfile.tempdir = str(folder)  # which is removed after the run
    corpus, words = folder / "corpus", folder / "words"
    corpus.mkdir(exist_ok=True)
    for index, seed in enumerate(target.seeds()):
        (corpus / f"seed-{index}").write_bytes(seed)
    words.write_bytes(b"".join(b'"%b"\n' % literal(word) for word in target.WORDS))
    options = {
        "dict": words,
        "artifact_prefix": f"{folder}/",
        "max_len": _LONGEST_INPUT,
        "timeout": _HANG_SECONDS,
        "print_final_stats": 1,
    }
    tried, end = itertools.count(), time.process_time() + seconds

    def check(data: bytes) -> None:
        count = next(tried)
        if time.process_time() > end:  # libFuzzer's own limit goes by the clock, which also runs while others do
            print(f"stat::number_of_executed_units: {count}", file=sys.stderr, flush=True)
            os._exit(0)  # it takes any other exit for a crash
        target.check(data)

    atheris.Setup([name, str(corpus), *(f"-{option}={value}" for option, value in options.items())], check)
    atheris.Fuzz()


if __name__ == "__main__":
    fuzz(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]))
