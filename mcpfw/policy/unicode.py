"""One form for text that Unicode, or a file system, takes to be the same."""

import re
import unicodedata
from collections.abc import Callable
from typing import Literal

from mcpfw.util.pieces import in_pieces, stretches

IGNORED_IN_NAMES = "[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]"  # by HFS+, on macOS
_IGNORED = re.compile(IGNORED_IN_NAMES)
# Sorting a run of combining marks takes quadratic time, so text is normalised in pieces. A cut before an ASCII
# character changes nothing, and no file's name is long enough to force another cut.
_PIECE = re.compile(r".{1,256}(?![^\x00-\x7f])|.{256}", re.DOTALL)
_BEFORE_ASCII = re.compile(r"(?=[\x00-\x7f])")


def normalized(text: str, form: Literal["NFC", "NFD", "NFKC"] = "NFC") -> str:
    if text.isascii():
        return text
    return "".join([unicodedata.normalize(form, piece) for piece in _PIECE.findall(text)])


def fold(text: str) -> str:
    """The same for any case and either normal form, and without what macOS ignores. Only for lists that restrict."""
    if text.isascii():
        return text.lower()
    return _folded_in_pieces(lambda piece: _caseless(_IGNORED.sub("", piece)), text)


def folded_paths(path: str) -> tuple[str, ...]:
    """`fold(path)`, and also with what macOS ignores left in: elsewhere that makes a name, which a `..` undoes."""
    return (fold(path), _folded_in_pieces(_caseless, path)) if _has_ignored(path) else (fold(path),)


def without_ignored(path: str) -> str:
    """For a reading of `folded_paths`, once it is resolved."""
    return fold(path) if _has_ignored(path) else path


def _has_ignored(text: str) -> bool:
    return not text.isascii() and any(not piece.isascii() and _IGNORED.search(piece) for piece in in_pieces(text))


def _folded_in_pieces(folding: Callable[[str], str], text: str) -> str:
    """To fold a text at once takes twelve bytes for each character, and holds other threads up."""
    pieces = (text[start:end] for start, end in stretches(text, _BEFORE_ASCII))
    return "".join([piece.lower() if piece.isascii() else folding(piece) for piece in pieces])


def _caseless(text: str) -> str:
    return normalized(normalized(text, "NFD").casefold())
