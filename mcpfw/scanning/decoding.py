"""Which decoders a text calls for, and where."""

from functools import cache
from typing import NamedTuple

from mcpfw.scanning.budget import Budget
from mcpfw.scanning.escapes import SPELLINGS, Spelling
from mcpfw.scanning.patternset import PatternSet
from mcpfw.scanning.radix import RADIXES, Radix
from mcpfw.scanning.shapes import Span
from mcpfw.scanning.views import View, excerpts, merged, whole

_DECODERS: tuple[Spelling | Radix, ...] = (*SPELLINGS, *RADIXES)
_MOST_PLACES = 256  # past so many, the rest of the text is decoded whole
_MARGIN = 256


class Encoded(NamedTuple):
    """For each decoder that has work to do in `text`, the places."""

    text: bytes
    places: dict[Spelling | Radix, list[Span]]

    def spelled(self) -> list[Span]:
        return merged(span for spelling in SPELLINGS for span in self.places.get(spelling, ()))

    def respelled(self, text: bytes, budget: Budget) -> View:
        """`text`, which is all or part of this one, with one layer of each spelling taken off."""
        view = whole(text)
        for spelling in SPELLINGS:
            if spelling in self.places:
                view = view.then(spelling.view(view.text, budget))
        return view

    def unpacked(self, budget: Budget) -> list[View]:
        parts = [(radix, excerpts(self.text, self.places[radix])) for radix in RADIXES if radix in self.places]
        return [part.then(radix.view(part.text, budget)) for radix, part in parts]


class Triggers:
    def __init__(self) -> None:
        self._patterns = _patterns()
        self._radixes = self._patterns[len(SPELLINGS) :]
        self.radix_starts = _radix_starts()

    def survey(self, text: bytes, *, spelled: bool) -> Encoded:
        """`spelled` is whether the pattern of any spelling matches `text`."""
        places = {}
        for decoder, patterns in self._patterns if spelled else self._radixes:
            if hits := patterns.hits(text, _MOST_PLACES):
                spans = [(end - _MARGIN, end + _MARGIN) for _, end in hits]
                if len(hits) == _MOST_PLACES:
                    spans.append((spans[-1][0], len(text)))
                places[decoder] = [(max(0, start), min(len(text), end)) for start, end in merged(spans)]
        return Encoded(text, places)


@cache
def _radix_starts() -> PatternSet:
    return PatternSet([start for radix in RADIXES for start in radix.starts], once=True)


@cache
def _patterns() -> list[tuple[Spelling | Radix, PatternSet]]:
    # A database each: in a shared one they take twice as long, since none can skip ahead.
    return [(decoder, PatternSet([decoder.pattern])) for decoder in _DECODERS]
