"""Server-sent events, framed as the HTML standard says, however the bytes are cut."""

from collections.abc import Iterator
from dataclasses import dataclass

from mcpfw.protocol.errors import TOO_LARGE, InspectionError

BOM = b"\xef\xbb\xbf"


@dataclass(slots=True)
class Event:
    """One event as it came, or a comment that stands between events."""

    raw: bytes
    name: bytes = b""
    id: bytes | None = None
    data: bytes | None = None
    fields: tuple[bytes, ...] = ()  # every line that is not data

    def with_data(self, data: bytes) -> bytes:
        return b"\n".join([*self.fields, *(b"data: " + line for line in data.split(b"\n")), b"\n"])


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
        self._data: list[bytes] = []
        self._fields: list[bytes] = []
        self.pending_id: bytes | None = None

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
            line = bytes(self._raw[self._line_start :])
            if self._ends_event(line):
                yield self._finish(b"\r\n" if piece.endswith((b"\r", b"\r\n")) else b"\n")
            else:
                self._keep(piece[len(content) :])
                self._line_start = len(self._raw)

    def _keep(self, part: bytes) -> None:
        if len(self._raw) + len(part) > self._limit:
            raise InspectionError(TOO_LARGE)
        self._raw += part

    def _ends_event(self, line: bytes) -> bool:
        if self._first_line:
            # The BOM is left out: it counts only at the very start, and a keep-alive may be sent before it.
            line, self._first_line = line.removeprefix(BOM), False
            self._raw = bytearray(line)
        if not line:
            return True
        field, _, value = line.partition(b":")
        value = value.removeprefix(b" ")
        if field == b"data":
            self._data.append(value)
            return False
        self._fields.append(line)
        if field == b"event":
            self._name = value
        elif field == b"id" and b"\0" not in value:
            self.pending_id = value
        return not field and self._line_start == 0  # a keep-alive comment need not wait for a blank line

    def _finish(self, ending: bytes) -> Event:
        data = b"\n".join(self._data) if self._data else None
        event = Event(bytes(self._raw) + ending, self._name, self.pending_id, data, tuple(self._fields))
        self._raw, self._line_start, self._name, self.pending_id = bytearray(), 0, b"", None
        self._data, self._fields = [], []
        return event
