"""Which decoders a text calls for, and where."""

import string
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from mcpfw.scanning.budget import Budget
from mcpfw.scanning.detectors import Span
from mcpfw.scanning.escapes import IN_NO_SPELLING, SPELLINGS, Spelling
from mcpfw.scanning.radix import BASE64, BASE64_RUN, BASE64_UTF16_CLUE, BASE64_UTF16_RUN, HEX, HEX_RUN, RADIXES, Radix
from mcpfw.scanning.views import View, decoded_in_pieces, excerpts, merged, whole
from mcpfw.util.patternset import PatternSet

_MOST_PLACES = 256  # past so many, the rest of the text is decoded whole
_MARGIN = 256
_LONGEST_WORD = 8192
_IN_A_WORD = (string.ascii_letters + string.digits + "_-.%+/=\\").encode()


class Encoded(NamedTuple):
    """For each decoder that has work to do in `text`, the places."""

    text: bytes
    places: dict[Spelling | Radix, list[Span]]

    def spelled(self) -> list[Span]:
        return merged(_with_whole_words(self.text, span) for each in SPELLINGS for span in self.places.get(each, ()))

    def respelled(self, text: bytes, budget: Budget) -> View:
        """`text`, which is all or part of this one, with one layer of each spelling taken off."""
        return decoded_in_pieces(text, IN_NO_SPELLING, self._without_spellings, budget)

    def _without_spellings(self, text: bytes, budget: Budget) -> View:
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
    clue: bytes | None = None  # it matches wherever `pattern` does, and is quicker to look for


# These cost next to nothing in the detectors' pass.
DECODER_TRIGGERS = (
    *(Trigger(spelling, pattern) for spelling in SPELLINGS for pattern in spelling.patterns),
    Trigger(BASE64, BASE64_UTF16_RUN, BASE64_UTF16_CLUE),
)
# These have no rare character to skip to, and would slow the detectors' pass down. So they are kept out of it.
RUN_TRIGGERS = (Trigger(BASE64, BASE64_RUN), Trigger(HEX, HEX_RUN))


class Triggers:
    def __init__(self) -> None:
        self._patterns = {trigger: _compiled(trigger.pattern) for trigger in (*DECODER_TRIGGERS, *RUN_TRIGGERS)}

    def survey(self, text: bytes, triggers: Iterable[Trigger]) -> Encoded:
        """`triggers` are those of DECODER_TRIGGERS that match `text`."""
        places: dict[Spelling | Radix, list[Span]] = {}
        for trigger in (*triggers, *RUN_TRIGGERS):
            if hits := self._patterns[trigger].hits(text, _MOST_PLACES):
                spans = [(max(0, end - _MARGIN), min(len(text), end + _MARGIN)) for _, end in hits]
                if len(hits) == _MOST_PLACES:
                    spans.append((spans[-1][0], len(text)))
                places[trigger.decoder] = merged(spans + places.get(trigger.decoder, []))
        return Encoded(text, places)


def _with_whole_words(text: bytes, span: Span) -> Span:
    """A token may be far longer than the margin, and be known only by both of its ends."""
    start, end = span
    before, after = text[max(0, start - _LONGEST_WORD) : start], text[end : end + _LONGEST_WORD]
    return start - len(before) + len(before.rstrip(_IN_A_WORD)), end + len(after) - len(after.lstrip(_IN_A_WORD))


@cache
def _compiled(pattern: bytes) -> PatternSet:
    return PatternSet([pattern], is_built_in=True)
