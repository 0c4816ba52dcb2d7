"""Spellings that hide single characters: backslash escapes at any level of quoting, percent signs, invisible marks."""

import binascii
import re
from typing import NamedTuple

from mcpfw.scanning.budget import Budget
from mcpfw.scanning.views import Decoder, View, replacing

# A run of backslashes is read from its first one only, which keeps the search linear.
_ESCAPE = re.compile(rb"\\(?<!\\\\)\\*+(?:u00|x)(?:[2-7][0-9a-fA-F]|0[9aAdD])")
_ESCAPE_START = re.compile(rb"\\(?<!\\\\)\\*+(?:u00|x)(?=[2-7][0-9a-fA-F]|0[9aAdD])")
_PERCENT = re.compile(rb"%[0-9a-fA-F]{2}")
_STRAY_PERCENT = re.compile(rb"%(?![0-9a-fA-F]{2})")

_COLOUR = rb"\[[0-9;:]{0,24}[mK]"
_MARKS = (
    rb"\x1b" + _COLOUR,
    rb"\xc2\xad",  # soft hyphen
    rb"\xcd\x8f",  # grapheme joiner
    rb"\xd8\x9c",  # Arabic letter mark
    rb"\xe1\xa0\x8e",  # Mongolian vowel separator
    rb"\xe2(?:\x80[\x8b-\x8f\xaa-\xae]|\x81[\xa0-\xaf])",  # zero width, direction
    rb"\xef(?:\xbb\xbf|\xb8[\x80-\x8f])",  # byte order mark, variation selectors
    rb"\xf3\xa0[\x80-\x87][\x80-\xbf]",  # tags, more variation selectors
)
_ESCAPED_MARK = (
    rb"(?i:u(?:0000|00ad|034f|061c|180e|200[b-f]|202[a-e]|206[0-9a-f]|feff|fe0[0-9a-f]|db40\\{1,16}ud[cd][0-9a-f]{2})"
    rb"|x00|(?:u001b|x1b)%b)" % _COLOUR
)
_INVISIBLE = re.compile(b"|".join([*_MARKS, rb"\\(?<!\\\\)\\*+" + _ESCAPED_MARK]))
# The NUL between two strings of a document stays.
_NUL = re.compile(rb"\x00(?!(?<=\n\x00)\n)")
_BETWEEN_STRINGS = re.compile(rb"\n\x00(?=\n)")
IN_NO_SPELLING = re.compile(rb'[ ",ghijlnopqrstvwyz]')
_UNIT = 8  # the price of one replacement


class Spelling(NamedTuple):
    patterns: tuple[bytes, ...]  # for hyperscan: without a match of any, there is nothing to decode
    view: Decoder


def unescaped(text: bytes) -> bytes:
    if b"\\" not in text:
        return text
    return binascii.a2b_qp(_ESCAPE_START.sub(b"=", text.replace(b"=", b"=3D")))


def _without_escapes(text: bytes, budget: Budget) -> View:
    decoded = unescaped(text)
    budget.spend(len(text) - len(decoded))
    return replacing(text, _ESCAPE, 1, decoded)


def _without_percents(text: bytes, budget: Budget) -> View:
    budget.spend(_UNIT * text.count(b"%"))
    # Quoted-printable is the same code with another sign, and its decoder is written in C.
    printable = budget.replace(_STRAY_PERCENT, b"%25", text, 4 * _UNIT).replace(b"=", b"=3D").replace(b"%", b"=")
    return replacing(text, _PERCENT, 1, binascii.a2b_qp(printable))


def _without_marks(text: bytes, budget: Budget) -> View:
    return replacing(text, _INVISIBLE, 0, budget.replace(_INVISIBLE, b"", text, 2 * _UNIT))


def _without_nuls(text: bytes, budget: Budget) -> View:
    strings = _BETWEEN_STRINGS.split(text)
    budget.spend(_UNIT * len(strings))
    return replacing(text, _NUL, 0, b"\n\0".join([string.translate(None, b"\0") for string in strings]))


SPELLINGS = (
    # Not &, < and >: some encoders always escape them, and no detector reads them.
    Spelling((rb"\\(?:u00|x)(?:0[9aAdD]|2[0-57-9a-fA-F]|3[0-9abdfABDF]|[4-7][0-9a-fA-F])",), _without_escapes),
    Spelling((rb"%(?:[2-7][0-9a-fA-F]|0[09aAdD]|1[bB]|[cC]2%[aA][dD]|[eE]2%8[01])",), _without_percents),
    # Apart, since hyperscan then finds each by its literal start.
    Spelling(tuple(mark + b"[ -~]" for mark in (*_MARKS, rb"\\" + _ESCAPED_MARK)), _without_marks),
    Spelling((rb"\x00[ -~]",), _without_nuls),
)
