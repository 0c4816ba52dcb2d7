"""Hosts and addresses whose letters may be taken for others."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from urllib.parse import unquote

_MAX_LABEL = 63
_MAX_NAME = 320
_MAX_LETTERS = 6

_NAMES = re.compile(
    r"(?P<slashes>[/\\]{0,2})(?P<name>[^\s/\\?#:<>\"'()\[\]{},;|=&*`!"
    r"\xab\xbb\u060c\u2013\u2014\u2018-\u201f\u2026\u3001\u3008-\u3011\uff01\uff08\uff09\uff0c\uff1a\uff1b\uff1f]+)"
)
_DOTS = re.compile("[.\u3002\uff0e\uff61]")
_BETWEEN_WORDS = re.compile("[-_+@.\u3002\uff0e\uff61]")
# These are written together with Latin letters, and resemble none.
_EAST_ASIAN = ("CJK", "HIRAGANA", "KATAKANA", "HANGUL", "BOPOMOFO", "IDEOGRAPHIC", "HALFWIDTH")
# Unicode's names do not say how a letter looks. These could pass for Latin in an ordinary font.
_LIKE_LATIN = {
    "CYRILLIC": "A,IE,O,ER,ES,U,HA,DZE,JE,SHHA,QA,WE,PALOCHKA,KOMI DE,BYELORUSSIAN-UKRAINIAN I,STRAIGHT U,SOFT SIGN",
    "GREEK": "ALPHA,IOTA,KAPPA,NU,OMICRON,RHO,UPSILON,CHI,GAMMA,YOT",
    "ARMENIAN": "OH,SEH,VO,HO,CO,ZA",
}
_CAPITALS_LIKE_LATIN = {"CYRILLIC": "VE,KA,EM,EN,TE", "GREEK": "BETA,EPSILON,ZETA,ETA,MU,TAU"}


class _Use(Enum):
    ADDRESS = auto()  # or a host
    FILE = auto()
    EITHER = auto()  # such as `report.zip`


@dataclass(frozen=True)
class OddName:
    """A host or an address that is not plain ASCII."""

    written: str
    read: str  # with `xn--` labels and percent escapes decoded
    letters: list[str]
    more_letters: int
    is_deceptive: bool


def odd_names(texts: Iterable[str], are_destinations: bool = False) -> list[OddName]:
    """The deceptive ones first."""
    names = dict.fromkeys(name for text in texts for name in _names_in(text, are_destinations))
    found = (odd for name, use in names if (odd := _judged(name, use)))
    return sorted({odd.written: odd for odd in found}.values(), key=lambda odd: not odd.is_deceptive)


def _names_in(text: str, is_destination: bool) -> Iterator[tuple[str, _Use]]:
    if not _may_be_odd(text):
        return
    for found in _NAMES.finditer(text):
        name, slashes = found["name"].strip(".\u3002"), len(found["slashes"])
        if not _may_be_odd(name):
            continue
        is_placed_as_address = (slashes == 2 or "@" in name) and _DOTS.search(unquote(name))
        if is_placed_as_address or (is_destination and not found.start()):
            yield name, _Use.ADDRESS
        elif "." in name:
            yield name, _Use.FILE if slashes else _Use.EITHER


def _may_be_odd(text: str) -> bool:
    return not text.isascii() or "%" in text or "xn--" in text.lower()


def _judged(name: str, use: _Use) -> OddName | None:
    name = name[-_MAX_NAME:]  # no real name is longer, and its end says whose it is
    read = "@".join(".".join(map(_decoded, part.split("."))) for part in unquote(name, errors="ignore").split("@"))
    if read.isascii():
        return None
    ends_in_ascii = _DOTS.split(read)[-1].isascii()
    suspects = [each for word in _BETWEEN_WORDS.split(read) for each in _suspects(word, use, ends_in_ascii)]
    if not suspects and use is not _Use.ADDRESS:
        return None
    letters = list(dict.fromkeys(suspects or (each for each in read if not each.isascii())))
    named = [f"U+{ord(each):04X} {unicodedata.name(each, '')}".strip() for each in letters[:_MAX_LETTERS]]
    return OddName(name, read, named, len(letters) - len(named), bool(suspects))


def _decoded(label: str) -> str:
    if label.lower().startswith("xn--") and len(label) <= _MAX_LABEL:
        with suppress(UnicodeError):
            return label[4:].lower().encode("ascii").decode("punycode")
    return label


def _suspects(word: str, use: _Use, ends_in_ascii: bool) -> list[str]:
    is_address = use is _Use.ADDRESS
    foreign = [each for each in word if not each.isascii()]
    if variants := [each for each in foreign if _is_variant_of_ascii(each, is_address)]:
        return variants
    letters = [each for each in word if each.isalpha() and not _script(each).startswith(_EAST_ASIAN)]
    not_latin = [each for each in letters if _script(each) != "LATIN"]
    if len(set(map(_script, letters))) > 1:
        return not_latin if is_address else [each for each in not_latin if _is_like_latin(each)]
    # A whole word in one other script is honest under a domain of that script, or if any letter gives it away.
    may_be_host = is_address or (use is _Use.EITHER and len(not_latin) > 2)
    return not_latin if ends_in_ascii and may_be_host and all(map(_is_like_latin, not_latin)) else []


def _script(letter: str) -> str:
    return unicodedata.name(letter, "").partition(" ")[0]


def _is_variant_of_ascii(character: str, is_address: bool) -> bool:
    """A wide, bold or phonetic form of a letter. In a host, also a sign like a slash, a dot or a hyphen."""
    if character == "\u0131":  # the dotless i is an ordinary letter of Turkish file names
        return is_address
    if character.isalpha():
        is_phonetic = "\u0250" <= character <= "\u02af" or "\u1d00" <= character <= "\u1d7f"
        return (is_phonetic and character != "\u0259") or unicodedata.normalize("NFKC", character).isascii()
    return is_address and (unicodedata.category(character) in ("Sm", "Pd") or character in "\u2024\u2571")


def _is_like_latin(letter: str) -> bool:
    script, name = _script(letter), unicodedata.name(letter, "").partition(" LETTER ")[2]
    if script in ("CHEROKEE", "LISU"):  # most of their letters were drawn after Latin capitals
        return True
    capitals = _CAPITALS_LIKE_LATIN.get(script, "") if letter.isupper() else ""
    return bool(name) and name in f"{_LIKE_LATIN.get(script, '')},{capitals}".split(",")
