"""Many patterns in one hyperscan database: one pass over the text, in linear time."""

import hashlib
import sys
import threading
from collections.abc import Container, Sequence
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from importlib.util import cache_from_source
from pathlib import Path
from typing import Any

import hyperscan

from mcpfw.util.atomic import staged

Hit = tuple[int, int]  # the pattern's index, and where its match ends


class BadPattern(ValueError):
    def __init__(self, index: int, problem: str) -> None:
        super().__init__(problem)
        self.index = index


class PatternSet:
    """Patterns over bytes, for any thread. With `once`, each reports its first match only, as do those in `first`.

    `is_built_in` is for patterns that are part of the source. Their compiled form is kept beside Python's bytecode.
    """

    def __init__(
        self,
        patterns: Sequence[bytes],
        *,
        caseless: bool = False,
        once: bool = False,
        first: Container[int] = (),
        is_built_in: bool = False,
    ) -> None:
        case = hyperscan.HS_FLAG_CASELESS if caseless else 0
        flags = [case | (hyperscan.HS_FLAG_SINGLEMATCH if once or n in first else 0) for n in range(len(patterns))]
        try:
            self._database = (_cached if is_built_in else _compile)(patterns, flags)
        except hyperscan.error as error:
            raise _culprit(patterns, flags) or error from None
        self._thread = _PerThread(self._database)

    def hits(self, text: bytes, limit: int = sys.maxsize) -> list[Hit]:
        """The matches in `text`. The scan stops at the `limit`th."""
        found: list[Hit] = []
        try:
            self._database.scan(text, _collect, 0, (found, limit), self._thread.scratch)
        except hyperscan.ScanTerminated:
            return found
        return found

    def found_in(self, text: bytes) -> bool:
        try:
            self._database.scan(text, _stop, 0, None, self._thread.scratch)
        except hyperscan.ScanTerminated:
            return True
        return False


def literal(text: bytes) -> bytes:
    """The pattern that matches just `text`."""
    return b"".join(rb"\x%02x" % byte for byte in text)


class _PerThread(threading.local):
    def __init__(self, database: hyperscan.Database) -> None:
        self.scratch = hyperscan.Scratch(database)  # it serves one scan at a time


def _stop(index: int, start: int, end: int, flags: int, context: Any) -> bool:
    return True


def _collect(index: int, start: int, end: int, flags: int, context: Any) -> bool:
    found, limit = context
    found.append((index, end))
    return bool(len(found) >= limit)


def _compile(patterns: Sequence[bytes], flags: list[int]) -> hyperscan.Database:
    database = hyperscan.Database()
    database.compile(expressions=list(patterns), ids=list(range(len(patterns))), flags=flags)
    return database


def _cached(patterns: Sequence[bytes], flags: list[int]) -> hyperscan.Database:
    """Compiling takes half of a start. Whoever can change this cache can change the bytecode too."""
    digest = hashlib.sha256(repr((_version(), list(patterns), flags)).encode()).hexdigest()
    path = Path(cache_from_source(__file__)).with_name(f"patterns-{digest}.bin")
    with suppress(OSError, hyperscan.error):  # hyperscan refuses a file that is damaged, or is for another processor
        return hyperscan.loadb(path.read_bytes(), hyperscan.HS_MODE_BLOCK)
    database = _compile(patterns, flags)
    if not sys.dont_write_bytecode:
        with suppress(OSError), staged(path, hyperscan.dumpb(database), 0o644):
            pass
    return database


@cache
def _version() -> str:
    return version("hyperscan")


def _culprit(patterns: Sequence[bytes], flags: list[int]) -> BadPattern | None:
    for index, pattern in enumerate(patterns):
        try:
            _compile([pattern], [flags[index]])
        except hyperscan.error as error:
            return BadPattern(index, str(error))
    return None
