"""Text that is written in Base64 or in hexadecimal.

Where a run begins is not guessed: all is decoded in bulk at each alignment, and what reads as text is kept.
"""

import binascii
import io
import re
import string
from collections.abc import Callable, Iterator
from itertools import islice, product
from typing import NamedTuple

from mcpfw.scanning.budget import STEP, Budget
from mcpfw.scanning.detectors import Span
from mcpfw.scanning.views import View, decoded_in_pieces, merged, of_parts, replacing, whole
from mcpfw.util import pieces

_BASE64 = (string.ascii_uppercase + string.ascii_lowercase + string.digits + "+/").encode()
_PRINTABLE = bytes([*b"\t\n\r", *range(0x20, 0x7F)])
_IN_MARKS = b"\x1b\x80\x81\x8b\x8c\x8d\xa0\xad\xbb\xbf\xc2\xe2\xef"  # the commoner invisible characters
_KINDS = bytes(ord("t" if byte in _PRINTABLE + _IN_MARKS else "." if byte else "0") for byte in range(256))
# Over kinds of bytes, each with a literal start for speed: text, and text in UTF-16.
_TEXT = re.compile(b"t" * 12 + b"t*+")
_WIDE_START = b"t0" * 11
_WIDE_TEXT = re.compile(_WIDE_START + b"(?:t0)*+t?")
# File signatures that end in a letter or digit, and so would run into a word that follows.
_SIGNATURE = re.compile(
    rb".{0,8}?(?:GIF8[79]a|%PDF-(?:\d\.\d)?|WAVE(?:fmt )?|WEBP(?:VP8[ LX])?|JFIF|IHDR|OggS|fLaC|ftyp\w{4})"
    rb"|RIFF|ID3|BM|MZ|ELF|PNG",
    re.DOTALL,
)
_GLUED_LENGTHS = range(20, 256)
_MOST_GLUED = 16
_FILLER_PRICE = 16
_IN_NO_FILLER = re.compile(rb"[0-9A-Za-z]{3}(?=[0-9A-Za-z]{3})|[,.]")  # or in what a filler looks at beside it


class Radix(NamedTuple):
    bits: int  # in one digit
    group: int  # the digits that make whole bytes
    digits: bytes  # a table that turns all else into the digit zero
    filler: re.Pattern[bytes]  # what may stand between digits
    in_filler: bytes  # every filler holds one of these
    decode: Callable[[bytes], bytes]
    price: int  # of one digit, which is decoded at each alignment

    def view(self, text: bytes, budget: Budget) -> View:
        budget.spend(self.price * len(text))
        has_filler = any(byte in text for byte in self.in_filler)
        joined = decoded_in_pieces(text, _IN_NO_FILLER, self._without_filler, budget) if has_filler else whole(text)
        digits = len(joined.text)
        length = digits + -digits % self.group + self.group
        size = length * self.bits // 8  # of what each alignment decodes to
        parts: list[bytes] = []
        spans: list[Span] = []
        for shift in range(self.group):
            decoded = self._decoded(joined.text, shift, length)
            for start, end in _texts(decoded, budget):
                parts.append(decoded[start:end])
                spans.append((shift * size + start, shift * size + end))

        def source_span(span: Span) -> Span:
            shift, start = divmod(span[0], size)
            end = start + span[1] - span[0]
            return shift + start * 8 // self.bits, min(shift - (-end * 8 // self.bits), digits)

        return joined.then(View(b"", source_span)).then(of_parts(parts, spans))

    def _without_filler(self, text: bytes, budget: Budget) -> View:
        return replacing(text, self.filler, 0, budget.replace(self.filler, b"", text, _FILLER_PRICE))

    def _decoded(self, text: bytes, shift: int, length: int) -> bytes:
        """`length` digits from `shift` on. Past the end of `text`, they are zero."""
        decoded, end = io.BytesIO(), shift + length
        for start in range(shift, end, pieces.PIECE_BYTES):
            count = min(pieces.PIECE_BYTES, end - start)
            decoded.write(self.decode(text[start : start + count].translate(self.digits).ljust(count, self.digits[:1])))
        return decoded.getvalue()


def _texts(decoded: bytes, budget: Budget) -> list[Span]:
    spans: list[Span] = []
    wide: list[Span] = []
    for start in range(0, len(decoded), pieces.PIECE_BYTES):
        kinds = decoded[start : start + pieces.PIECE_BYTES + len(_WIDE_START) + 2].translate(_KINDS)
        spans += [(start + found.start(), start + found.end()) for found in _TEXT.finditer(kinds)]
        if _WIDE_START in kinds:
            wide += [(start + found.start(), start + found.end()) for found in _WIDE_TEXT.finditer(kinds)]
    spans, wide = merged(spans), merged(wide)  # a run that two pieces show is one
    budget.spend(STEP // 4 * len(spans))
    glued = (span for span in spans if span[1] - span[0] in _GLUED_LENGTHS)
    trimmed = [cut for span in islice(glued, _MOST_GLUED) for cut in _trimmed(decoded, *span)]
    trimmed += [(signature.end(), end) for start, end in spans if (signature := _SIGNATURE.match(decoded, start, end))]
    budget.spend(STEP // 8 * len(wide))
    return spans + wide + trimmed


def _trimmed(decoded: bytes, start: int, end: int) -> Iterator[Span]:
    """Letters that are glued to a run decode to noise. Its nearest bytes may pass for text, and hide a word's edge."""
    heads = range(4 if any(decoded[max(0, start - 2) : start]) else 1)
    tails = range(4 if any(decoded[end : end + 2]) else 1)
    return ((start + head, end - tail) for head, tail in product(heads, tails) if head or tail)


def _base64_group(*allowed: bytes) -> bytes:
    """A pattern for the four digits of three bytes, each of which is one of those allowed in its place."""
    first, second, third = allowed
    values = (
        {byte >> 2 for byte in first},
        {(one & 3) << 4 | two >> 4 for one in first for two in second},
        {(two & 15) << 2 | three >> 6 for two in second for three in third},
        {byte & 63 for byte in third},
    )
    classes = [bytes(_BASE64[value] for value in sorted(place)) for place in values]
    return b"".join(b"[%b]" % digits.replace(b"/", b"/_").replace(b"+", rb"+\-") for digits in classes)


def _table(digits: bytes, others: bytes = b"", meanings: bytes = b"") -> bytes:
    kept = bytes(byte if byte in digits else digits[0] for byte in range(256))
    return bytes.maketrans(others, meanings).translate(kept)


BASE64 = Radix(
    6,
    4,
    _table(_BASE64, b"-_", b"+/"),
    re.compile(rb"\r\n *|\n(?!\x00)(?<!\x00\n) *|\\(?<!\\\\)\\*+(?:[rn] *|(?=/))"),
    b"\n\\",
    binascii.a2b_base64,
    4,
)
HEX = Radix(
    4,
    2,
    _table(string.hexdigits.encode()),
    re.compile(rb"[ :\r\n](?<=[0-9a-fA-F]{2}[\s:])\s{0,16}+(?=[0-9a-fA-F]{2})|\\(?<!\\\\)\\*+[rn]"),
    b" :\r\n\\",
    binascii.a2b_hex,
    1,
)
RADIXES = (BASE64, HEX)

# For hyperscan: each matches all along a run that could be text.
_WRAP = rb"(?:(?:\r?\n|\\+[rn]) *)*"
_GROUP = _base64_group(_PRINTABLE, _PRINTABLE, _PRINTABLE)
BASE64_RUN = _WRAP.join([_GROUP] * 5)
BASE64_UTF16_CLUE = _base64_group(b"\0", _PRINTABLE, b"\0")
BASE64_UTF16_RUN = _WRAP.join([_base64_group(_PRINTABLE, b"\0", _PRINTABLE), BASE64_UTF16_CLUE] * 3)
# It ends with a byte other than `3`, since a run of threes decodes to a run of threes, again and again. It is two
# bytes short of the 16 that are promised, so that such a text may itself end in threes.
HEX_RUN = rb"(?:[2-7][0-9a-fA-F](?:00)?[ :\n]?){13}(?:[24-7][0-9a-fA-F]|3[0-24-9a-fA-F])"
