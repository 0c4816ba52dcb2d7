"""Server-sent events, framed as the HTML standard says, however the bytes are cut."""

import io
import re
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from mcpfw.protocol.errors import TOO_LARGE, InspectionError

BOM = b"\xef\xbb\xbf"

_DATA = re.compile(rb"data(?:: ?|\Z)")


@dataclass(slots=True)
class Event:
    """One event as it came, or a comment that stands between events."""

    raw: bytes
    name: bytes = b""
    id: bytes | None = None
    data: bytes | None = None
    fields: tuple[bytes, ...] = ()  # every line that is not data

    def with_data(self, data: bytes) -> bytes:
        head = b"\n".join([*self.fields, b"data: "])
        return b"".join([head, data.replace(b"\n", b"\ndata: "), b"\n\n"])


def message_event(data: bytes, event_id: bytes | None = None) -> bytes:
    id_line = (b"id: " + event_id,) if event_id else ()
    return Event(b"", fields=(b"event: message", *id_line)).with_data(data)


class EventParser:
    """Holds one unfinished event, of `limit` bytes at most, and looks at each byte once."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._raw = bytearray()
        self._line_start = 0
        self._after_cr = False
        self._first_line = True
        self._name = b""
        self._data = array("Q")  # where the data of each line starts and ends in `_raw`
        self._fields: list[bytes] = []
        self.pending_id: bytes | None = None

    @property
    def bytes_held(self) -> int:
        return len(self._raw)

    def feed(self, chunk: bytes) -> Iterator[Event]:
        if self._after_cr and chunk.startswith(b"\n"):
            # The rest of a CRLF. If its CR ended an event, that event has been given its LF already.
            chunk, self._after_cr = chunk[1:], False
            if self._raw:
                self._keep(b"\n")
                self._line_start += 1
        for piece in chunk.splitlines(keepends=True):
            self._after_cr = piece.endswith(b"\r")
            content = piece.rstrip(b"\r\n")
            self._keep(content)
            if len(content) == len(piece):
                return
            if self._ends_event():
                yield self._finish(b"\r\n" if piece.endswith((b"\r", b"\r\n")) else b"\n")
            else:
                self._keep(piece[len(content) :])
                self._line_start = len(self._raw)

    def _keep(self, part: bytes) -> None:
        if len(self._raw) + len(part) > self._limit:
            raise InspectionError(TOO_LARGE)
        self._raw += part

    def _ends_event(self) -> bool:
        """For the line that has just ended."""
        raw, start = self._raw, self._line_start
        if self._first_line and raw.startswith(BOM):
            del raw[: len(BOM)]  # it counts only at the very start, and a keep-alive may be sent before it
        self._first_line = False
        if start == len(raw):
            return True
        if data := _DATA.match(raw, start):
            self._data.extend((data.end(), len(raw)))
            return False
        line = bytes(raw[start:])
        field, _, value = line.partition(b":")
        value = value.removeprefix(b" ")
        self._fields.append(line)
        if field == b"event":
            self._name = value
        elif field == b"id" and b"\0" not in value:
            self.pending_id = value
        return not field and self._line_start == 0  # a keep-alive comment need not wait for a blank line

    def _finish(self, ending: bytes) -> Event:
        raw, self._raw = b"".join([self._raw, ending]), bytearray()
        data = _joined(raw, self._data) if self._data else None
        event = Event(raw, self._name, self.pending_id, data, tuple(self._fields))
        self._line_start, self._name, self.pending_id = 0, b"", None
        self._data, self._fields = array("Q"), []
        return event


def _joined(raw: bytes, edges: Sequence[int]) -> bytes:
    if len(edges) == 2:
        return raw[edges[0] : edges[1]]
    data = io.BytesIO()
    for at in range(0, len(edges), 2):
        data.write(b"\n%b" % raw[edges[at] : edges[at + 1]] if at else raw[edges[0] : edges[1]])
    return data.getvalue()
