"""What each character does on a page. Text is turned into one letter for each character, and patterns run on those.

    L  a letter                      R  a right-to-left letter or digit     I  a letter of an Indic script
    C  a Chinese character           E  an emoji or another picture         M  a mark on the character before
    D  a digit                       .  punctuation in a sentence           Q  a quote
    /  a slash or an at sign         *  any other sign                      S  an unusual space
    H  hidden: it draws nothing, or changes the direction of other text

A hyphen, a space, a tab, a line feed and the carriage return of a line ending stand for themselves.
"""

import re
import unicodedata
from collections.abc import Callable, Iterator

from mcpfw.util.text import visible

_MAX_REMEMBERED = 50_000
_PIECE = 65_536

# J and N are the joiner and the non-joiner, V and W are variation selectors, K is the keycap. `kinds_of` resolves them.
_FIXED = {
    **{character: character for character in " \t\n\r"},
    **dict.fromkeys(".,:;!?()\u060c", "."),
    **dict.fromkeys("'\"", "Q"),
    **dict.fromkeys("/@", "/"),
    **dict.fromkeys("\u00a0\u202f\u2007\u2009\u3000", "S"),
    **dict.fromkeys("\u203c\u2049\u2139\u3030\u303d", "E"),
    **dict.fromkeys("\ufe0e\ufe0f", "V"),
    **dict.fromkeys(map(chr, range(0xE0100, 0xE0108)), "W"),
    "-": "-",
    "\u200d": "J",
    "\u200c": "N",
    "\u20e3": "K",
}
_IN_ITS_PLACE = re.compile(
    r"""[VWJNK] (?: (?<=EV) | (?<=[D*]V)(?=K) | (?<=K) | (?<=CW)
                  | (?<=EJ)(?=E) | (?<=EVJ)(?=E) | (?<=[RI][JN])(?![LDJN]) )""",
    re.VERBOSE,
)
_OUT_OF_PLACE = str.maketrans("VWJN", "HHHH")
_LONE_RETURN = re.compile(r"\r(?!\n|\Z)")
# Only these are drawn as flags. Any other tags after a black flag are unseen text.
_FLAGS = [
    "\U0001f3f4" + "".join(chr(0xE0000 + ord(letter)) for letter in region) + "\U000e007f"
    for region in ("gbeng", "gbsct", "gbwls")
]


class Translation(dict[int, str]):
    """A table for `str.translate` that asks a function about each new character."""

    def __init__(self, replacement: Callable[[str], str]) -> None:
        self._replacement = replacement

    def __missing__(self, code: int) -> str:
        if len(self) > _MAX_REMEMBERED:
            self.clear()
        self[code] = replacement = self._replacement(chr(code))
        return replacement


def pieces(text: str) -> Iterator[str]:
    """No other thread runs during one operation on a string, so a long one is taken in pieces."""
    return (text[start : start + _PIECE] for start in range(0, len(text), _PIECE))


def _kind(character: str) -> str:
    if character in _FIXED:
        return _FIXED[character]
    code, category = ord(character), unicodedata.category(character)
    if 0x1F000 <= code <= 0x1FAFF:  # also the emoji that are newer than this Python
        return "E"
    if not character.isprintable() or visible(character) != character:
        return "H"
    if unicodedata.bidirectional(character) in ("R", "AL", "AN") or (category == "Mn" and 0x590 <= code <= 0x8FF):
        return "R"
    if category[0] in "LM" and (0x900 <= code <= 0xDFF or 0x1000 <= code <= 0x109F or 0x1780 <= code <= 0x17FF):
        return "I"
    if category == "So" or (category == "Sm" and code > 0x2000):
        return "E"
    if category == "Lo" and unicodedata.east_asian_width(character) == "W":
        return "C"
    return {"L": "L", "M": "M", "N": "D"}.get(category[0], "*")


_KINDS = Translation(_kind)


def kinds_of(text: str) -> str:
    """As long as `text`. A joiner or a selector counts as a mark where its script or its emoji needs it."""
    for flag in _FLAGS:
        text = text.replace(flag, flag[0] * len(flag))
    kinds = "".join([piece.translate(_KINDS) for piece in pieces(text)])
    if not text.isascii():
        kinds = _IN_ITS_PLACE.sub("M", kinds).translate(_OUT_OF_PLACE)
    return _LONE_RETURN.sub("H", kinds)


def has_hidden(text: str) -> bool:
    return "H" in kinds_of(text)


def may_be_hidden(character: str) -> bool:
    """Whatever stands beside it."""
    return _kind(character) in "HVWJN\r"
