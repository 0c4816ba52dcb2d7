"""Decoded text, and the way back to where it came from. The way back is worked out only once it is asked for."""

import io
import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import accumulate
from typing import NamedTuple

from mcpfw.protocol.wirejson import SEPARATOR
from mcpfw.scanning.budget import Budget
from mcpfw.scanning.detectors import Span
from mcpfw.util import pieces

_SEPARATOR = SEPARATOR.encode()


class View(NamedTuple):
    text: bytes
    source_span: Callable[[Span], Span]

    def then(self, inner: "View") -> "View":
        """`inner`, which is a view of this view, as a view of this one's source."""
        outer_span, inner_span = self.source_span, inner.source_span  # so that this view's text is not kept
        return View(inner.text, lambda span: outer_span(inner_span(span)))


Decoder = Callable[[bytes, Budget], View]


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

    return _byte_for_byte(decoded, byte)


def decoded_in_pieces(source: bytes, boundary: re.Pattern[bytes], view_of: Decoder, budget: Budget) -> View:
    """`view_of(source, budget)`, for a decoder that reads nothing across a match of `boundary`."""
    if len(source) <= pieces.PIECE_BYTES:
        return view_of(source, budget)
    places, starts, decoded = list(pieces.stretches(source, boundary)), [], io.BytesIO()
    for start, end in places:
        starts.append(decoded.tell())
        decoded.write(view_of(source[start:end], budget).text)

    @cache
    def way_back(piece: int) -> Callable[[Span], Span]:
        return view_of(source[slice(*places[piece])], Budget(2**48)).source_span  # it has been paid for

    def byte(offset: int) -> Span:
        piece = bisect_right(starts, offset) - 1
        start, end = way_back(piece)((offset - starts[piece], offset - starts[piece] + 1))
        return places[piece][0] + start, places[piece][0] + end

    return _byte_for_byte(decoded.getvalue(), byte)


def _byte_for_byte(decoded: bytes, source_of_byte: Callable[[int], Span]) -> View:
    return View(decoded, lambda span: (source_of_byte(span[0])[0], source_of_byte(max(span[0], span[1] - 1))[1]))


def excerpts(source: bytes, spans: Sequence[Span]) -> View:
    """These parts of `source`, kept apart as a document's strings are."""
    return of_parts([source[start:end] for start, end in spans], spans)


def of_parts(parts: Sequence[bytes], spans: Sequence[Span]) -> View:
    """As `excerpts`, for a source that is not kept."""

    @cache
    def starts() -> list[int]:
        return [0, *accumulate(end - start + len(_SEPARATOR) for start, end in spans)]

    def source_span(span: Span) -> Span:
        part = bisect_right(starts(), span[0]) - 1
        start, end = spans[part]
        shift = start - starts()[part]
        return min(span[0] + shift, end - 1), min(span[1] + shift, end)

    return View(_SEPARATOR.join(parts), source_span)


def merged(spans: Iterable[Span]) -> list[Span]:
    """The same places in order, with those that overlap made one."""
    result: list[Span] = []
    for start, end in sorted(spans):
        if result and start < result[-1][1]:
            result[-1] = result[-1][0], max(end, result[-1][1])
        else:
            result.append((start, end))
    return result
