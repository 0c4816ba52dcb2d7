"""Backslash escapes that are left in text, at any level of quoting."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from typing import NamedTuple

from mcpfw.scanning.budget import Budget
from mcpfw.scanning.shapes import Span

# A run of backslashes is read from its first one only, which keeps the search linear.
_ESCAPE = re.compile(rb"\\(?<!\\\\)\\*+(?:u00|x)([2-7][0-9a-fA-F]|0[9aAdD])")


class View(NamedTuple):
    """Decoded text, and the way back from a span in it to the span that it came from."""

    text: bytes
    origin: Callable[[Span], Span]


class Decoder(NamedTuple):
    pattern: bytes  # for hyperscan: without a match, there is nothing to decode
    views: Callable[[bytes, Budget], Iterator[View]]


def unescaped(text: bytes) -> bytes:
    return _ESCAPE.sub(_character, text)


def _character(escape: re.Match[bytes]) -> bytes:
    return bytes([int(escape[1], 16)])


def _views(text: bytes, budget: Budget) -> Iterator[View]:
    budget.spend(len(text))
    ends, removed = [0], [0]  # after each escape: the offset in the view, and how far the source is ahead

    def decode(escape: re.Match[bytes]) -> bytes:
        removed.append(removed[-1] + len(escape[0]) - 1)
        ends.append(escape.end() - removed[-1])
        return _character(escape)

    def source(offset: int) -> int:
        return offset + removed[bisect_right(ends, offset) - 1]

    yield View(_ESCAPE.sub(decode, text), lambda span: (source(span[0]), source(span[1])))


# Not &, < and >: some encoders always escape them, and no detector reads them.
ESCAPES = Decoder(rb"\\(?:u00|x)(?:0[9aAdD]|2[0-57-9a-fA-F]|3[0-9abdfABDF]|[4-7][0-9a-fA-F])", _views)
