"""Large JSON, read and changed piece by piece. An input is a byte that picks the size of a piece, and then the text."""

import copy
import json
from unittest.mock import patch

from bench.fuzz import wire
from mcpfw.protocol import measuring, splicing, tree, wirejson
from mcpfw.protocol.wirejson import Document, JsonLimits
from mcpfw.util import pieces

_LIMITS = JsonLimits(depth=16, nodes=200)
_SMALLEST_PIECE = 8  # it must hold an escape

WORDS = [*wire.WORDS, b"[ ]", b"{\n}", b'\\"', b"[" * 13, b"]" * 13, "é🚀".encode()]


def seeds() -> list[bytes]:
    return [bytes([size]) + text for size in (0, 30) for text in wire.seeds()]


def check(data: bytes) -> None:
    size, raw = sum(data[:1]), data[1:]
    with patch.object(pieces, "PIECE_BYTES", _SMALLEST_PIECE + size):
        in_pieces, exact = (
            wire.read(parse, raw, _LIMITS) for parse in (wirejson.parse_in_pieces, wirejson.parse_exactly)
        )
        assert isinstance(in_pieces, Document) == isinstance(exact, Document), "the parsers disagree on a refusal"
        if isinstance(in_pieces, Document) and isinstance(exact, Document):
            assert repr(in_pieces.value) == repr(exact.value), "the parsers disagree on a value"
            _check_measuring(exact)
            _check_splicing(exact, size)


def _check_measuring(document: Document) -> None:
    nodes = list(tree.walk(document.value))
    depth = max(len(path) + isinstance(value, list | dict) for path, value in nodes)
    assert measuring.is_within(document.raw, depth, len(nodes))
    assert not measuring.is_within(document.raw, depth, len(nodes) - 1)
    assert not measuring.is_within(document.raw, depth - 1, len(nodes))


def _check_splicing(document: Document, place: int) -> None:
    raw, value, paths = document.raw, document.value, [path for path, _ in tree.walk(document.value)]
    assert splicing.spliced(raw, value, copy.deepcopy(value)) == raw.strip(), "a copy changed its bytes"
    new = tree.replaced(value, paths[place % len(paths)], {"new": [value]})
    assert repr(json.loads(splicing.spliced(raw, value, new))) == repr(new), "the bytes say another value"
