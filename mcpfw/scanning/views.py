"""Decoded text, and the way back to where it came from. The way back is worked out only once it is asked for."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import accumulate
from typing import NamedTuple

from mcpfw.protocol.wirejson import SEPARATOR
from mcpfw.scanning.detectors import Span

_SEPARATOR = SEPARATOR.encode()


class View(NamedTuple):
    text: bytes
    source_span: Callable[[Span], Span]

    def then(self, inner: "View") -> "View":
        """`inner`, which is a view of this view, as a view of this one's source."""
        return View(inner.text, lambda span: self.source_span(inner.source_span(span)))


def whole(text: bytes) -> View:
    return View(text, lambda span: span)


def replacing(source: bytes, unit: re.Pattern[bytes], width: int, decoded: bytes) -> View:
    """`decoded` is `source` with `width` bytes, one or none, for each match of `unit`, which has no group."""

    @cache
    def starts() -> tuple[list[int], list[int]]:
        lengths = list(map(len, re.split(b"(%b)" % unit.pattern, source)))
        before = [0, *accumulate(lengths)]
        lengths[1::2] = [width] * (len(lengths) // 2)
        return before, [0, *accumulate(lengths)]

    def byte(offset: int) -> Span:
        before, after = starts()
        part = bisect_right(after, offset, hi=len(after) - 1) - 1
        if part % 2:
            return before[part], before[part + 1]
        at = before[part] + offset - after[part]
        return at, at + 1

    return View(decoded, lambda span: (byte(span[0])[0], byte(max(span[0], span[1] - 1))[1]))


def excerpts(source: bytes, spans: Sequence[Span]) -> View:
    """These parts of `source`, kept apart as a document's strings are."""

    @cache
    def starts() -> list[int]:
        return [0, *accumulate(end - start + len(_SEPARATOR) for start, end in spans)]

    def source_span(span: Span) -> Span:
        part = bisect_right(starts(), span[0]) - 1
        start, end = spans[part]
        shift = start - starts()[part]
        return min(span[0] + shift, end - 1), min(span[1] + shift, end)

    return View(_SEPARATOR.join([source[start:end] for start, end in spans]), source_span)


def merged(spans: Iterable[Span]) -> list[Span]:
    """The same places in order, with those that overlap made one."""
    result: list[Span] = []
    for start, end in sorted(spans):
        if result and start < result[-1][1]:
            result[-1] = result[-1][0], max(end, result[-1][1])
        else:
            result.append((start, end))
    return result
