"""Many patterns in one hyperscan database: one pass over the text, in linear time."""

from collections.abc import Sequence
from typing import Any

import hyperscan

Hit = tuple[int, int]  # the pattern's index, and where its match ends


class BadPattern(ValueError):
    def __init__(self, index: int, problem: str) -> None:
        super().__init__(problem)
        self.index = index


class PatternSet:
    """Patterns over bytes. With `once`, each reports its first match only."""

    def __init__(self, patterns: Sequence[bytes], *, caseless: bool = False, once: bool = False) -> None:
        flags = (hyperscan.HS_FLAG_CASELESS if caseless else 0) | (hyperscan.HS_FLAG_SINGLEMATCH if once else 0)
        try:
            self._database = _compile(patterns, flags)
        except hyperscan.error as error:
            raise _culprit(patterns, flags) or error from None

    def hits(self, text: bytes) -> list[Hit]:
        found: list[Hit] = []
        self._database.scan(text, _collect, context=found)
        return found


def _collect(index: int, start: int, end: int, flags: int, found: Any) -> None:
    found.append((index, end))


def _compile(patterns: Sequence[bytes], flags: int) -> hyperscan.Database:
    database = hyperscan.Database()
    database.compile(expressions=list(patterns), ids=list(range(len(patterns))), flags=flags)
    return database


def _culprit(patterns: Sequence[bytes], flags: int) -> BadPattern | None:
    for index, pattern in enumerate(patterns):
        try:
            _compile([pattern], flags)
        except hyperscan.error as error:
            return BadPattern(index, str(error))
    return None
