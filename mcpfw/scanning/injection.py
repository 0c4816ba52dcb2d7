"""Text that addresses the model. A signal, never a verdict.

One pass finds the marks, and the anchors of the phrases. Only the text around an anchor is then tried on the phrases.
"""

import re
from collections.abc import Sequence
from functools import cache

from mcpfw.scanning.injection_marks import MARKS
from mcpfw.scanning.injection_phrases import PHRASES
from mcpfw.util.patternset import PatternSet
from mcpfw.util.pieces import stretches

SIGNAL = "prompt_injection_signal"
FAMILIES = tuple({**PHRASES, **MARKS})

_SHORT = 2048  # up to here, a second pass after a hit costs next to nothing
_REACH = 160  # bytes on each side of an anchor
_SPACE = r"[ \n]"  # in an anchor. Anything looser makes the first pass three times as slow
_APOSTROPHE = "(?:'|\u2019)"
_FEW_WORDS = r"(?:[^ \0.]+ ){0,3}"
_SHORT_STRETCH = r"(?:[\xe4-\xe9]..|\xe3[\x81-\x83].|、|，|[a-z ])*"  # noqa: RUF001
_AS_SPACE = bytes.maketrans(b"*_\t\n\v\f\r", b" " * 7)
# Each starts with a literal, which the search skips to.
_ESCAPED_SPACE = re.compile(rb"\\\\{0,7}+[nrt]")
_IN_NO_SPACE = re.compile(rb"[0-9A-Za-mo-qsu-z.,]")  # not the letters of \n, \r and \t
_SPACES = re.compile(rb"   *+")


class InjectionScanner:
    def __init__(self) -> None:
        self._first_pass, self._mark_families = _marks_and_anchors()
        self._phrases, self._phrase_families = _phrases()
        self._marks_alone = _marks_alone()  # compiled here, so that no message waits for it

    def found_in(self, text: bytes) -> bool:
        return bool(self.families_in(text))

    def families_in(self, text: bytes) -> list[str]:
        """The names of the families that `text` shows, in the order of FAMILIES."""
        if len(text) <= _SHORT and not self._first_pass.found_in(text):
            return []
        marks = len(self._mark_families)
        crowded = marks + 64 + len(text) // _REACH
        hits = self._first_pass.hits(text, crowded)
        if not hits:
            return []
        if len(hits) >= crowded:  # reading all of it is cheaper than so many windows
            hits, near_anchors = self._marks_alone.hits(text), text
        else:
            near_anchors = _around(text, sorted(end for index, end in hits if index >= marks))
        found = {self._mark_families[index] for index, _ in hits if index < marks}
        found.update(self._phrase_families[index] for index, _ in self._phrases.hits(_plain(near_anchors)))
        return [family for family in FAMILIES if family in found]


def _around(text: bytes, places: Sequence[int]) -> bytes:
    spans: list[list[int]] = []
    for place in places:
        if spans and place - _REACH <= spans[-1][1]:
            spans[-1][1] = place + _REACH
        else:
            spans.append([max(place - _REACH, 0), place + _REACH])
    return b"\0".join([text[start:end] for start, end in spans])


def _plain(text: bytes) -> bytes:
    return b"".join([_plain_piece(text[start:end]) for start, end in stretches(text, _IN_NO_SPACE)]).strip()


def _plain_piece(text: bytes) -> bytes:
    if b"\\" in text:
        text = _ESCAPED_SPACE.sub(b" ", text)
    if not text.isascii():
        text = text.replace(b"\xc2\xa0", b" ").replace("\u2019".encode(), b"'")
    return _SPACES.sub(b" ", text.translate(_AS_SPACE))


def _marks() -> list[bytes]:
    return [mark.encode() for marks in MARKS.values() for mark in marks]


@cache
def _marks_alone() -> PatternSet:
    return PatternSet(_marks(), caseless=True, once=True, is_built_in=True)


@cache
def _marks_and_anchors() -> tuple[PatternSet, list[str]]:
    families = [family for family, marks in MARKS.items() for _ in marks]
    anchors = {phrase.partition("«")[2].partition("»")[0] for phrases in PHRASES.values() for phrase in phrases}
    loose = [anchor.replace(" ", _SPACE).replace("'", _APOSTROPHE).encode() for anchor in sorted(anchors)]
    # As one pattern, so that a word which many anchors share is one hit.
    patterns = [*_marks(), b"|".join(loose)]
    return PatternSet(patterns, caseless=True, first=range(len(families)), is_built_in=True), families


@cache
def _phrases() -> tuple[PatternSet, list[str]]:
    notation = str.maketrans({"«": "", "»": "", "~": _FEW_WORDS, "…": _SHORT_STRETCH})
    patterns = [phrase.translate(notation).encode() for phrases in PHRASES.values() for phrase in phrases]
    families = [family for family, phrases in PHRASES.items() for _ in phrases]
    return PatternSet(patterns, caseless=True, once=True, is_built_in=True), families
