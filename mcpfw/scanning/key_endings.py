"""The end of a private key without its first line, as `tail` or a diff shows it."""

import re
from collections.abc import Iterator
from itertools import islice

from mcpfw.scanning.budget import STEP, Budget
from mcpfw.scanning.detectors import REACH, Span
from mcpfw.scanning.extents import Extent
from mcpfw.scanning.randomness import is_random
from mcpfw.scanning.tokens import FILLER

_CLOSING = (
    rb"-----END [A-Z0-9 ]{0,24}PRIVATE KEY(?: BLOCK)?-----"
    rb"|---- END SSH2 (?:ENCRYPTED )?PRIVATE KEY ----"
    rb"|Private-MAC: [0-9a-f]{8}"
)
_CLOSING_AT_END = re.compile(rb"(?:%b)\Z" % _CLOSING)
_LINE_BREAK = re.compile(rb"[\x00\r\n]|(?<!\\)\\++[nr]|<br ?/?>|\}, ?\{")  # the last is for rows in JSON
_WORD = re.compile(rb"((?:[A-Za-z0-9+/=]|\\++/)++)|\\++t?")
_NO_LETTERS = b"0123456789+/="
_PLAIN_WORD = re.compile(rb"[A-Z]?[a-z]{5,}|[A-Z]{5,}")
_LOOK_BACK = 768
_LAST_LINES = 3  # a full line, then perhaps a short one and PGP's checksum


class KeyEnding:
    name = "private_key_ending"
    signal = "private_key"
    extent = Extent(lambda text, span: None)  # nothing marks where the key starts
    pattern = _CLOSING

    def confirm(self, text: bytes, end: int, budget: Budget) -> Iterator[Span]:
        closing = _CLOSING_AT_END.search(text, max(0, end - REACH), end)
        if not closing:
            return
        before = text[max(0, closing.start() - _LOOK_BACK) : closing.start()].rpartition(b"----")[2]
        budget.spend(2 * STEP + 4 * len(before))
        for word in islice(_words_backwards(before), _LAST_LINES):
            if _is_key_material(word):
                start = text.rindex(word, 0, closing.start())
                yield start, start + len(word)
                return
            if _PLAIN_WORD.fullmatch(word):
                return


def _words_backwards(text: bytes) -> Iterator[bytes]:
    """Without the margin, such as a file's name, which is what the closing line and those above it have in common."""
    lines = map(_words, reversed(_LINE_BREAK.split(text)))
    own = next(lines)
    if any(map(_is_key_material, own[-_LAST_LINES:])):  # the key's lines were joined
        yield from reversed(own)
        return
    margin = set(map(_letters, own))
    for words in filter(None, lines):
        if not margin.issubset(map(_letters, words)):
            return
        yield from (word for word in reversed(words) if _letters(word) not in margin)


def _words(line: bytes) -> list[bytes]:
    return [word for word in _WORD.findall(line) if word.strip(_NO_LETTERS)]


def _letters(word: bytes) -> bytes:
    return word.translate(None, _NO_LETTERS)


def _is_key_material(word: bytes) -> bool:
    if len(word) < 16 or word.islower() or word.isupper():
        return False
    return is_random(FILLER.sub(b"", word).replace(b"/", b"").decode())
