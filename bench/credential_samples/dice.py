"""Random text from a template."""

import base64
import random
import re
import uuid
from string import ascii_letters, ascii_lowercase, ascii_uppercase, digits
from typing import NamedTuple

_ALPHABETS = {
    "a": ascii_letters + digits,
    "b": ascii_letters + digits + "+/",
    "u": ascii_letters + digits + "-_",
    "l": ascii_lowercase + digits,
    "c": ascii_uppercase + digits,
    "z": ascii_letters,
    "h": digits + "abcdef",
    "H": digits + "ABCDEF",
    "d": "123456789",
    "t": ascii_uppercase + "234567",
    "k": "QPZRY9X8GF2TVDW0S3JN54KHCE6MUA7L",
}
_FIELD = re.compile(r"<(?:uuid|([a-zH])(\d+))>")


class Sample(NamedTuple):
    detector: str
    signal: str
    text: str
    secret: str  # the part of `text` that redaction must remove


class Dice:
    def __init__(self, seed: int) -> None:
        self._random = random.Random(seed)

    def __call__(self, template: str) -> str:
        """`<h32>` becomes 32 hex digits, and so on for each alphabet; `<uuid>` becomes one."""
        return _FIELD.sub(self._field, template)

    def sample(self, detector: str, signal: str, template: str) -> Sample:
        """The secret is the part between « and », or else the whole."""
        text = self(template)
        marked = re.search("«(.*)»", text, re.DOTALL)
        return Sample(detector, signal, text.replace("«", "").replace("»", ""), marked[1] if marked else text)

    def _field(self, field: re.Match[str]) -> str:
        if not field[1]:
            return str(uuid.UUID(int=self._random.getrandbits(128), version=4))
        alphabet, length = _ALPHABETS[field[1]], int(field[2])
        letters = self._random.choices(alphabet, k=length)
        if length >= 8 and field[1] in "abu":  # so that a short body is never a plain word by chance
            letters[2:5] = map(self._random.choice, (ascii_uppercase, digits, ascii_lowercase))
        return "".join(letters)


def encoded(text: str) -> str:
    return base64.b64encode(text.encode()).decode()
