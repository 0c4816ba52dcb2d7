"""A child's three pipes. Each costs the event loop a bounded amount of work and memory, whatever the child does."""

import asyncio
import fcntl
import os
import sys
import termios
from collections.abc import Callable, Coroutine, Iterator
from time import monotonic
from typing import IO

from mcpfw.protocol.lines import Line, LineSplitter, TextLines

_CHUNK_BYTES = 65536
_LINES_PER_TURN = 64
_STDERR_KEPT_BYTES = 16384

# A pipe is read freely until its costs are this far ahead of the clock. Then the child has to wait.
_BURST_SECONDS = 2.0
_SHORTEST_PAUSE_SECONDS = 0.02
_SECONDS_PER_READ = 0.001
_SECONDS_PER_LINE = 0.0001
_SECONDS_PER_BYTE = 1 / (8 << 20)
MESSAGE_SECONDS = 0.0004  # on top of those, for a line that is scanned and recorded, or searched
ANSWER_SECONDS = -0.02  # a busy server is not a flood

Cost = float | Coroutine[None, None, float]
"""What a line costs the child, in seconds. A coroutine is still taking the line, and the next one waits for it."""


class _Pipe:
    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._descriptor = file, file.fileno()
        self._loop = asyncio.get_running_loop()
        os.set_blocking(self._descriptor, False)

    def close(self) -> None:
        self._file.close()
        self._descriptor = -1  # its number may soon be another file's

    def _bytes_in_pipe(self) -> int:
        return int.from_bytes(fcntl.ioctl(self._descriptor, termios.FIONREAD, bytes(4)), sys.byteorder)


class Input(_Pipe):
    """Write only while it `has_room`, except for a short message that follows from an earlier one."""

    def __init__(self, file: IO[bytes], on_room: Callable[[], None], on_broken: Callable[[], None]) -> None:
        super().__init__(file)
        self._on_room, self._on_broken = on_room, on_broken
        self._unwritten = bytearray()
        self._bytes_written = 0

    @property
    def has_room(self) -> bool:
        return not self._unwritten

    @property
    def was_read(self) -> bool:
        """Whether the child has read anything. Only Linux can tell; elsewhere, what is written counts as read."""
        return self._bytes_in_pipe() < self._bytes_written

    def write(self, data: bytes) -> None:
        if self._unwritten:
            self._unwritten += data
        elif (written := self._write_some(data)) < len(data):
            self._unwritten += memoryview(data)[written:]
            self._loop.add_writer(self._descriptor, self._write_more)

    def close(self) -> None:
        self._loop.remove_writer(self._descriptor)
        self._unwritten.clear()
        super().close()

    def _write_more(self) -> None:
        del self._unwritten[: self._write_some(self._unwritten)]
        if not self._unwritten:
            self._loop.remove_writer(self._descriptor)
            self._on_room()

    def _write_some(self, data: bytes | bytearray) -> int:
        try:
            written = os.write(self._descriptor, data)
        except BlockingIOError:
            return 0
        except OSError:
            self._on_broken()
            return len(data)
        self._bytes_written += written
        return written


class _PacedPipe(_Pipe):
    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file)
        self._is_reading = False
        self._paid_until = 0.0
        self._next_step: asyncio.Handle | None = None
        self._set_reading(True)

    def _charge(self, seconds: float) -> None:
        self._paid_until = max(self._paid_until, monotonic() - _BURST_SECONDS) + seconds

    def close(self) -> None:
        self._stop()
        super().close()

    def _stop(self) -> None:
        if self._next_step:
            self._next_step.cancel()
        self._set_reading(False)

    def _read(self, size: int = _CHUNK_BYTES) -> bytes | None:
        """It is empty at the end, and None if nothing has come."""
        try:
            return os.read(self._descriptor, size)
        except BlockingIOError:
            return None

    def _pause_if_overdrawn(self, then: Callable[[], None]) -> bool:
        debt = self._paid_until - monotonic()
        if debt > 0:
            self._stop()
            self._next_step = self._loop.call_later(max(debt, _SHORTEST_PAUSE_SECONDS), then)
        return debt > 0

    def _set_reading(self, is_wanted: bool) -> None:
        if is_wanted and not self._is_reading:
            self._loop.add_reader(self._descriptor, self._on_readable)
        elif self._is_reading and not is_wanted:
            self._loop.remove_reader(self._descriptor)
        self._is_reading = is_wanted

    def _on_readable(self) -> None:
        raise NotImplementedError


class ErrorOutput(_PacedPipe):
    """It is always drained. Its end is kept, to explain a failed start, until `forget` is called."""

    _tail: bytes | None = b""

    def tail(self) -> bytes:
        self._keep(self._read(self._bytes_in_pipe()))
        return self._tail or b""

    def forget(self) -> None:
        self._tail = None

    def _on_readable(self) -> None:
        chunk = self._read()
        if chunk == b"":
            return self._set_reading(False)
        self._keep(chunk)
        self._charge(_SECONDS_PER_READ)
        self._pause_if_overdrawn(lambda: self._set_reading(True))
        return None

    def _keep(self, chunk: bytes | None) -> None:
        if chunk and self._tail is not None:
            self._tail = (self._tail + chunk)[-_STDERR_KEPT_BYTES:]


class Output(_PacedPipe):
    """Every line but the answer to a call is paid for with time. `on_line` gives what it costs beyond its size."""

    def __init__(
        self,
        file: IO[bytes],
        limit: Callable[[], int],
        on_line: Callable[[Line], Cost],
        on_end: Callable[[], None],
    ) -> None:
        super().__init__(file)
        self._is_held = False
        self._splitter, self._on_line, self._on_end = LineSplitter(limit), on_line, on_end
        self._lines: Iterator[Line] = iter(())
        self._taking: asyncio.Task[None] | None = None
        self._bytes_left: int | None = None  # set when the child has exited

    def hold(self) -> None:
        """Stop after this line, until `release`."""
        self._is_held = self._bytes_left is None

    def release(self) -> None:
        if self._is_held:
            self._is_held = False
            self._go_on_soon()

    def finish(self) -> None:
        """Read what the child wrote before it exited, and no more: a process that it started may hold the pipe."""
        self._bytes_left, self._is_held = self._bytes_in_pipe(), False
        self._go_on_soon()

    def discard(self) -> None:
        """Keep the pipe drained, so that a child which is told to end can do so."""
        self._splitter, self._on_line, self._on_end = LineSplitter(lambda: 0), lambda line: 0, lambda: None
        self.release()

    def _go_on_soon(self) -> None:
        self._stop()
        if not self._taking:
            self._next_step = self._loop.call_soon(self._take_lines)

    async def _finish_line(self, cost: Coroutine[None, None, float], size: int) -> None:
        try:
            self._charge_line(await cost, size)
        finally:
            self._taking = None
            if not self._is_held and self._descriptor >= 0:
                self._go_on_soon()

    def _charge_line(self, cost: float, size: int) -> None:
        self._charge(cost if cost < 0 else cost + _SECONDS_PER_LINE + size * _SECONDS_PER_BYTE)

    def _on_readable(self) -> None:
        chunk = self._read()
        if chunk:
            if not chunk.endswith(b"\n"):
                self._charge(_SECONDS_PER_READ)
            self._lines = self._splitter.feed(chunk)
            self._take_lines()
        elif chunk is not None:
            self._set_reading(False)
            self._on_end()

    def _take_lines(self) -> None:
        for count, line in enumerate(self._lines, 1):
            cost = self._on_line(line)
            size = line.size if isinstance(line, TextLines) else len(line)
            if isinstance(cost, float | int):
                self._charge_line(cost, size)
            else:
                self._taking = asyncio.create_task(self._finish_line(cost, size))
            if self._is_held or self._taking:
                return self._stop()
            if count == _LINES_PER_TURN:
                return None if self._is_paused() else self._go_on_soon()
        if self._bytes_left is None:
            return None if self._is_paused() else self._set_reading(True)
        if chunk := self._read(min(self._bytes_left, _CHUNK_BYTES)):
            self._bytes_left -= len(chunk)
            self._lines = self._splitter.feed(chunk)
            return self._go_on_soon()
        return self._on_end()

    def _is_paused(self) -> bool:
        return self._bytes_left is None and self._pause_if_overdrawn(self._take_lines)
