"""What a detector is, and how a hit of its pattern is confirmed."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

from mcpfw.scanning.budget import STEP, Budget
from mcpfw.scanning.extents import Extent
from mcpfw.scanning.extents import Span as Span

# What may stand before a word: the start, punctuation, an escape or a colour code; then emphasis or a diff's minus.
WORD_START = rb"(?:^|[^\w-]|\\[bfnrt]|(?:\\u[0-9a-fA-F]{2}|\\x|%)[0-9a-fA-F]{2}|[0-9\[]m)[_-]{0,2}"
REACH = 96  # no detector's head, with what stands before it, is longer


class Detector(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def signal(self) -> str: ...

    @property
    def extent(self) -> Extent:
        """Whether a match is the whole secret."""

    @property
    def pattern(self) -> bytes:
        """For hyperscan. It should match once for each candidate, and seldom in ordinary text."""

    def confirm(self, text: bytes, end: int, budget: Budget) -> Iterator[Span]:
        """Where the secrets are, if any, for a match of `pattern` that ends at `end`."""


@dataclass(frozen=True)
class TokenFormat:
    """A credential that is known by its own text."""

    name: str
    signal: str
    head: bytes  # the shortest start that is worth a look; a group named `value` marks where the secret begins
    tail: bytes = b""  # the rest; it matches wherever it reads far, so that the reading is paid for
    check: Callable[[bytes], bool] | None = None
    starts_word: bool = True
    extent: Extent = field(kw_only=True)

    @property
    def pattern(self) -> bytes:
        return (WORD_START if self.starts_word else b"") + b"(?:%b)" % self.head

    @cached_property
    def _expressions(self) -> tuple[re.Pattern[bytes], re.Pattern[bytes]]:
        return re.compile(rb"(?:%b)\Z" % self.head), re.compile(self.tail)

    def confirm(self, text: bytes, end: int, budget: Budget) -> Iterator[Span]:
        heads, tails = self._expressions
        head, tail = heads.search(text, max(0, end - REACH), end), tails.match(text, end)
        if head and tail:
            budget.spend(tail.end() - end + (STEP if self.check else 0))
            start = head.start("value" if "value" in heads.groupindex else 0)
            if self.check is None or self.check(text[start : tail.end()]):
                yield start, tail.end()
