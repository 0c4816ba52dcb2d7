"""Undoing `Content-Encoding` in slices, so that a bomb is stopped by the size limit like any other body."""

import zlib
from collections.abc import Iterator

from mcpfw.protocol.breach import NOT_TEXT, TOO_LARGE, Breach

_SLICE_BYTES = 16384
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32
_MAX_BYTES_WITHOUT_OUTPUT = 1 << 17


class Inflater:
    def __init__(self, encoding: str) -> None:
        if encoding not in ("gzip", "x-gzip", "deflate"):
            raise Breach(NOT_TEXT)
        self._stream = zlib.decompressobj(_GZIP_OR_ZLIB)
        self._started = False
        self._barren = 0

    def feed(self, chunk: bytes) -> Iterator[bytes]:
        self._started = self._started or bool(chunk)
        self._barren += len(chunk)
        while True:
            if self._stream.eof and chunk:  # gzip allows one member after another
                self._stream = zlib.decompressobj(_GZIP_OR_ZLIB)
            try:
                piece = self._stream.decompress(chunk, _SLICE_BYTES)
            except zlib.error:
                raise Breach(NOT_TEXT) from None
            chunk = self._stream.unused_data if self._stream.eof else self._stream.unconsumed_tail
            if piece:
                self._barren = 0
                yield piece
            if not chunk and (self._stream.eof or not piece):
                break
        if self._barren > _MAX_BYTES_WITHOUT_OUTPUT:  # endless empty blocks never reach the size limit
            raise Breach(TOO_LARGE)

    def finish(self) -> None:
        if self._started and not self._stream.eof:
            raise Breach(NOT_TEXT)
