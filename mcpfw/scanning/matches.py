"""A detector's match in a text, and how several matches of one secret become one."""

from collections.abc import Iterator
from typing import NamedTuple

from mcpfw.scanning.credentials import FALLBACKS
from mcpfw.scanning.detectors import Detector, Span
from mcpfw.scanning.views import View

_FALLBACK_RANKS = {detector.name: rank for rank, detector in enumerate(FALLBACKS, 1)}


class Match(NamedTuple):
    detector: Detector
    span: Span
    reach: int | None  # where the secret ends, which is not before the span does; None if that is unknown

    def in_source(self, view: View) -> "Match":
        reach = None if self.reach is None else view.source_span((self.span[0], self.reach))[1]
        return Match(self.detector, view.source_span(self.span), reach)


def without_repeats(matches: list[Match]) -> list[Match]:
    """One match for a secret that several views show, whole or in part."""
    by_name: dict[str, list[Match]] = {}
    for match in matches:
        by_name.setdefault(match.detector.name, []).append(match)
    distinct = [match for alike in by_name.values() for match in _merged(alike)]
    if len(by_name) < 2 or _FALLBACK_RANKS.keys().isdisjoint(by_name):
        return distinct
    return list(_without_covered_fallbacks(distinct))


def _without_covered_fallbacks(matches: list[Match]) -> Iterator[Match]:
    covered = 0
    for match in sorted(matches, key=lambda match: (match.span[0], _FALLBACK_RANKS.get(match.detector.name, 0))):
        end = match.reach or match.span[1]
        if end > covered or match.detector.name not in _FALLBACK_RANKS:
            yield match
        covered = max(covered, end)


def _merged(matches: list[Match]) -> Iterator[Match]:
    """Those that overlap as one. Its extent is known if one of them knows it, and reaches as far as the others."""
    ordered = sorted(matches, key=lambda match: match.span)
    (start, end), reach = ordered[0].span, ordered[0].reach or -1
    for match in ordered[1:]:
        if match.span[0] >= end:
            yield Match(match.detector, (start, end), reach if reach >= end else None)
            start, reach = match.span[0], -1
        end, reach = max(end, match.span[1]), max(reach, match.reach or -1)
    yield Match(ordered[0].detector, (start, end), reach if reach >= end else None)
