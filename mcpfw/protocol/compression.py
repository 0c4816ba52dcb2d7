"""Undoing `Content-Encoding` in slices, so that a bomb is stopped by the size limit like any other body."""

import zlib
from collections.abc import Iterator

from mcpfw.protocol.errors import NOT_TEXT, TOO_LARGE, InspectionError

_SLICE_BYTES = 16384
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32
# Endless empty blocks would never reach the size limit, so input has to be earned by output.
_FREE_INPUT_BYTES = 1 << 17
_INPUT_PER_OUTPUT_BYTE = 32


class Inflater:
    def __init__(self, encoding: str) -> None:
        if encoding not in ("gzip", "x-gzip", "deflate"):
            raise InspectionError(NOT_TEXT)
        self._stream = zlib.decompressobj(_GZIP_OR_ZLIB)
        self._started = False
        self._allowance = _FREE_INPUT_BYTES

    def feed(self, chunk: bytes) -> Iterator[bytes]:
        start = 0
        while start < len(chunk):
            if not self._allowance:
                raise InspectionError(TOO_LARGE)
            part = chunk[start : start + min(self._allowance, _SLICE_BYTES)]
            start += len(part)
            self._allowance -= len(part)
            self._started = True
            for piece in self._inflate(part):
                self._allowance += _INPUT_PER_OUTPUT_BYTE * len(piece)
                yield piece

    def _inflate(self, part: bytes) -> Iterator[bytes]:
        while True:
            if self._stream.eof:  # gzip allows one member after another
                self._stream = zlib.decompressobj(_GZIP_OR_ZLIB)
            before = self._stream.copy()
            try:
                piece = self._stream.decompress(part, _SLICE_BYTES)
            except zlib.error:
                # zlib drops what it had decoded ahead of the damage. Smaller chunks would have shown that part.
                self._stream = before
                for index in range(len(part)) if len(part) > 1 else ():
                    yield from self._inflate(part[index : index + 1])
                raise InspectionError(NOT_TEXT) from None
            part = self._stream.unused_data if self._stream.eof else self._stream.unconsumed_tail
            if piece:
                yield piece
            if not part and (self._stream.eof or len(piece) < _SLICE_BYTES):
                return

    def finish(self) -> None:
        if self._started and not self._stream.eof:
            raise InspectionError(NOT_TEXT)
