"""What counts as a large message, and cutting one into pieces.

Python cannot switch threads inside one call of C code. So work on a large message gives C code one piece at a time.
"""

import re
from collections.abc import Iterator
from typing import AnyStr

LARGE_BYTES = 262144  # up to here, a change of thread would cost more than it saves
PIECE_BYTES = 65536


def in_pieces(text: AnyStr) -> Iterator[AnyStr]:
    return (text[start : start + PIECE_BYTES] for start in range(0, len(text), PIECE_BYTES))


def stretches(text: AnyStr, boundary: re.Pattern[AnyStr]) -> Iterator[tuple[int, int]]:
    """The places of pieces that each end with a match of `boundary`, or with the text."""
    start = end = 0
    while end < len(text):
        end = min(end + PIECE_BYTES, len(text))
        if (found := boundary.search(text, end, end + PIECE_BYTES)) or end == len(text):
            yield start, (end := found.end() if found else end)
            start = end
