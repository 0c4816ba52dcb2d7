"""A child's output is not read while a client is behind with what the child has already sent it."""

from time import monotonic

from mcpfw.upstream.stdio.child import Child
from mcpfw.upstream.stdio.streams import CallStream, Stream

_UNREAD_ANSWERS = 2  # so many answers of the largest size may wait for their readers before the child has to wait


class BackPressure:
    def __init__(self, child: Child) -> None:
        self.held_by: tuple[Stream, float] | None = None  # the stream that is full, and since when
        self._child = child
        self._unread: list[Stream] = []  # large answers

    def hold_if_full(self, stream: Stream) -> None:
        if stream.is_full and self._child.pipes:
            self._child.pipes.stdout.hold()
            self.held_by, stream.on_drained = (stream, monotonic()), self.release

    def hold_if_many_unread(self, answered: CallStream) -> None:
        """An answer is whole, so the child need not wait for its reader, unless many are waiting."""
        if answered.is_full:
            self._unread = [*(stream for stream in self._unread if stream.is_full), answered]
            if sum(stream.bytes_held for stream in self._unread) > _UNREAD_ANSWERS * answered.limit:
                self.hold_if_full(answered)

    def release(self) -> None:
        if self.held_by and self._child.pipes:
            self.held_by[0].on_drained, self.held_by = None, None
            self._child.pipes.stdout.release()
