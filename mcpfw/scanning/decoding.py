"""Which decoders a text calls for, and where."""

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from mcpfw.scanning.budget import Budget
from mcpfw.scanning.detectors import Span
from mcpfw.scanning.escapes import SPELLINGS, Spelling
from mcpfw.scanning.radix import BASE64, BASE64_RUN, BASE64_UTF16_RUN, HEX, HEX_RUN, RADIXES, Radix
from mcpfw.scanning.views import View, excerpts, merged, whole
from mcpfw.util.patternset import PatternSet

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


class Trigger(NamedTuple):
    """Without a match of `pattern`, the decoder has no work."""

    decoder: Spelling | Radix
    pattern: bytes


# These cost next to nothing in the detectors' pass. Base64 has no rare character to skip to, and would slow it down.
DECODER_TRIGGERS = (
    *(Trigger(spelling, pattern) for spelling in SPELLINGS for pattern in spelling.patterns),
    Trigger(BASE64, BASE64_UTF16_RUN),
    Trigger(HEX, HEX_RUN),
)
_BASE64 = Trigger(BASE64, BASE64_RUN)


class Triggers:
    def __init__(self) -> None:
        self._patterns = _patterns()
        self.base64 = self._patterns[_BASE64]

    def survey(self, text: bytes, triggers: Iterable[Trigger]) -> Encoded:
        """`triggers` are those of DECODER_TRIGGERS that match `text`."""
        places: dict[Spelling | Radix, list[Span]] = {}
        for trigger in (*triggers, _BASE64):
            if hits := self._patterns[trigger].hits(text, _MOST_PLACES):
                spans = [(max(0, end - _MARGIN), min(len(text), end + _MARGIN)) for _, end in hits]
                if len(hits) == _MOST_PLACES:
                    spans.append((spans[-1][0], len(text)))
                places[trigger.decoder] = merged(spans + places.get(trigger.decoder, []))
        return Encoded(text, places)


@cache
def _patterns() -> dict[Trigger, PatternSet]:
    return {trigger: PatternSet([trigger.pattern], is_built_in=True) for trigger in (*DECODER_TRIGGERS, _BASE64)}
