"""Whether a value came from a generator, as against being made of words."""

import re
from itertools import pairwise

LONGEST_JUDGED = 256

_DIGIT_BY_LETTER = re.compile(r"[0-9](?=[A-Za-z])|[A-Za-z](?=[0-9])")
_INNER_CAPITAL = re.compile(r"[a-z][A-Z]")
_PART = re.compile(r"[^-_./:=,|\s]{4,}")
_REPEAT = re.compile(r"(.)\1{5,}")
_LETTERS = re.compile(r"[A-Z]?[a-z]{2,}+|[A-Z]{3,}(?![a-z])")
_UNSPEAKABLE = re.compile(
    r"(?:(?>[cpst]h|ss|ck|ng|tt|ll|[^aeiouy])){5}|\A[^aeiouy]+\Z|q[^ul]|[jv][^aeiouycgmps]|[bcdfghkmpw][xz]",
    re.IGNORECASE,
)
_HEX = re.compile(r"[0-9a-fA-F]+")
_SIGNS = re.compile(r"[^A-Za-z0-9]")


def looks_generated(value: str) -> bool:
    """One word that mixes letters with digits, or changes case more often than a name does."""
    word = value[:LONGEST_JUDGED]
    if len(word) < 8 or " " in word or "://" in word:
        return False
    if _DIGIT_BY_LETTER.search(word):
        return True
    return len(_INNER_CAPITAL.findall(word)) * 7 > max(len(word), 20)


def is_random(value: str, least: int = 14) -> bool:
    """Whether `least` characters stand in parts that are not words, numbers, repeats or counting.

    This is stricter than `looks_generated`, which `hunter2` and `oauth2Client` pass.
    """
    word, count = value[:LONGEST_JUDGED], 0
    for part in _PART.findall(_REPEAT.sub(" ", word)):
        if _is_noise(part[:64]):
            count += len(part)
            if count >= least:
                return True
    # In Base64, a sign may cut off a part that is too short to judge.
    return len(word) >= least + 2 and count >= 0.7 * len(word)


def _is_noise(part: str) -> bool:
    plain = _SIGNS.sub("", part)
    if not part.isascii() or len(plain) < 3 or plain.isdigit() or _is_counting(plain):
        return False
    if _HEX.fullmatch(plain):
        return len(plain) >= 8 or not plain.isalpha()
    if len(_DIGIT_BY_LETTER.findall(part)) > 3 + len(part) // 20:
        return True
    words = [word for word in _LETTERS.findall(part) if not _UNSPEAKABLE.search(word)]
    in_words = sum(map(len, words))
    letters = len(plain) - sum(map(str.isdigit, plain))
    # Chance makes short words, and seldom long ones.
    return in_words < 0.7 * letters or (len(words) > 2 and in_words < 3.4 * len(words))


def _is_counting(part: str) -> bool:
    """Such as `abc123def456` and `0123456789abcdef`."""
    return 2 * sum(0 <= after - before <= 1 for before, after in pairwise(part.encode())) > len(part)
