"""Where right-to-left text is isolated, so that it reads rightly and moves nothing around it.

The patterns run on the letters of `characters.kinds_of`.
"""

import re
from collections.abc import Iterator

_WORD = r"R[RMD]*+(?:[-Q][RD][RMD]*+)*+"
_WORDS = re.compile(_WORD)
_BETWEEN = r"[.EM]{0,3}[ S](?:[D.\-EM]{1,20}[ S])?\.?"  # no quote, so that two strings never change places
# Words join into a phrase, unless one is part of a path or a name.
_PHRASES = re.compile(rf"(?<!/)(?<![LR]\.){_WORD}(?:{_BETWEEN}{_WORD}(?!/|\.[LR]))*|{_WORD}")
_TOKENS = re.compile(r"[^ \tS\r]+")
_PROSE = re.compile(rf"[.\-QEM]*+(?:{_WORD}[.\-QEM]*+)?").fullmatch
# A line that starts with a quote may be JSON, whose key and value must not change places.
_STARTS_AS_PROSE = re.compile(rf"[ \tS.\-D*EM]*+{_WORD}[.\-*EM]*+(?:[ S]|\r?\Z)").match

Tag = tuple[int, str]
"""A place in a line, and the HTML that goes there."""


def isolates(kinds: str, by_word: bool) -> Iterator[Tag]:
    """For one line, in order. `by_word` is for a command, whose words must stand in the order in which they run."""
    if "R" not in kinds:
        return
    if by_word or not _STARTS_AS_PROSE(kinds) or kinds.count("R") * 3 < kinds.count("L"):
        yield from _around(_WORDS if by_word else _PHRASES, kinds, 0, len(kinds))
        return
    yield 0, '<bdi dir="rtl">'
    for start, end in _left_to_right(kinds):
        yield start, '<bdi dir="ltr">'
        yield from _around(_PHRASES, kinds, start, end)
        yield end, "</bdi>"
    yield len(kinds), "</bdi>"


def _around(pattern: re.Pattern[str], kinds: str, start: int, end: int) -> Iterator[Tag]:
    for run in pattern.finditer(kinds, start, end):
        yield run.start(), '<bdi dir="rtl" class="phrase">' if " " in run[0] else '<bdi dir="rtl">'
        yield run.end(), "</bdi>"


def _left_to_right(kinds: str) -> list[tuple[int, int]]:
    """The stretches of a right-to-left sentence that are something else, such as a URL or a command."""
    stretches: list[tuple[int, int]] = []
    is_open = False
    for token in _TOKENS.finditer(kinds):
        if not _PROSE(token[0]) or (is_open and "R" not in token[0]):
            stretches.append((stretches.pop()[0] if is_open else token.start(), token.end()))
            is_open = True
        else:
            is_open = False
    return stretches
