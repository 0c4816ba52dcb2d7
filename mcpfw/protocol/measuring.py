"""The depth and the nodes of a JSON text, counted from its punctuation. So one past the limits is never built."""

from collections.abc import Iterator
from itertools import accumulate

from mcpfw.protocol.skipping import closing_quote_in
from mcpfw.util import pieces

_EMPTY = b"\x01"  # stands for an empty array or object; JSON cannot hold it
_AS_ARRAYS = bytes.maketrans(b"{}", b"[]")
_NOT_PUNCTUATION = bytes(set(range(256)).difference(b'"[],' + _EMPTY))
_AS_STEPS = bytes.maketrans(b"[]", b"\x01\xff")  # +1 and -1


def is_within(raw: bytes, max_depth: int, max_nodes: int) -> bool:
    """It is exact for valid JSON."""
    depth, nodes = 0, 1
    for marks in _punctuation(raw):
        nodes += marks.count(b",") + marks.count(b"[")  # a value follows each
        if nodes > max_nodes:
            return False
        steps = memoryview(marks.replace(_EMPTY, b"[]").translate(_AS_STEPS, b",")).cast("b")
        depths = list(accumulate(steps, initial=depth))
        if max(depths) > max_depth:
            return False
        depth = depths[-1]
    return True


def _punctuation(raw: bytes) -> Iterator[bytes]:
    """The brackets and commas outside strings, piece by piece."""
    is_in_string, unfinished = False, b""
    for start in range(0, len(raw), pieces.PIECE_BYTES):
        piece = unfinished + raw[start : start + pieces.PIECE_BYTES]
        if is_in_string and closing_quote_in(piece) is None:
            unfinished = b"\\" * ((len(piece) - len(piece.rstrip(b"\\"))) % 2)
            continue
        piece = piece.replace(b"\\\\", b"").replace(b'\\"', b"")
        unfinished = b"\\" if piece.endswith(b"\\") else b""
        piece = piece.translate(_AS_ARRAYS, b" \t\r\n").replace(b"[]", _EMPTY)
        if piece.endswith(b"[") and start + pieces.PIECE_BYTES < len(raw):  # the next piece may close it
            piece, unfinished = piece[:-1], b"["
        # Most strings hold no punctuation, and two quotes less change nothing for the rest.
        parts = piece.translate(None, _NOT_PUNCTUATION).replace(b'""', b"").split(b'"')
        yield b"".join(parts[is_in_string::2])
        is_in_string ^= len(parts) % 2 == 0
