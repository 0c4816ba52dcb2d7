"""The incremental inspector: an upstream's bytes in, whole messages out, and never more held than the limit."""

import codecs
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from mcpfw.protocol import jsonrpc, leniency, splicing, wirejson
from mcpfw.protocol.compression import Inflater
from mcpfw.protocol.errors import (
    INVALID_JSON,
    NOT_TEXT,
    TOO_COMPLEX,
    TOO_LARGE,
    TYPE_NOT_ALLOWED,
    InspectionError,
    signal_of,
)
from mcpfw.protocol.sse import BOM, Event, EventParser
from mcpfw.protocol.wirejson import Document, JsonLimits
from mcpfw.util.pieces import LARGE_BYTES, in_pieces

EVENT_STREAM = "text/event-stream"

_JSON_START = re.compile(rb"(?:\xef\xbb\xbf)?[ \t\r\n]*+[{\[]")
_OBJECT_START = re.compile(rb"[\s\[]*+\{")
# Some SSE clients break lines at these too, and would then see a field that was not inspected as one.
_OTHER_LINE_BREAK = re.compile(rb"[\x0b\x0c\x1c-\x1e]|\xc2\x85|\xe2\x80[\xa8\xa9]|\xef\xbb\xbf")


@dataclass(frozen=True, slots=True)
class ReplyLimits:
    message_bytes: int
    json: JsonLimits
    stream_bytes: int | None = None
    content_types: frozenset[str] = frozenset()  # empty: any

    def explain(self, signal: str) -> str:
        """The reason on record for a reply that the inspector stopped."""
        if signal == TOO_LARGE:
            return f"past {self.message_bytes} bytes in a message, or the stream's total"
        if signal == TOO_COMPLEX:
            return f"past {self.json.nodes} nodes or {self.json.depth} levels"
        return "cannot be inspected"


@dataclass(slots=True)
class Message:
    """A whole body or one event. `document` holds its JSON, or its text as one string."""

    raw: bytes
    document: Document
    kind: jsonrpc.MessageKind | None  # None: not JSON-RPC
    event: Event | None = None
    is_cleaned: bool = False  # `document` differs from `raw`, which must not be relayed
    is_noise: bool = False  # an event that SDKs would fail to parse and pass over; it is dropped unread

    def changed_to(self, value: Any) -> "Message":
        return replace(self, document=splicing.changed(self.document, value), is_cleaned=True)


def media_type(content_type: str) -> str:
    return content_type.partition(";")[0].strip().lower()


def text_document(raw: bytes) -> Document:
    return Document(raw, raw.decode())


def _pieces(chunk: bytes) -> Iterable[bytes]:
    return in_pieces(chunk) if len(chunk) > LARGE_BYTES else (chunk,)


def _message(raw: bytes, document: Document, event: Event | None = None) -> Message:
    clean, kind = leniency.read_message(document)
    return Message(raw, clean, kind, event, clean is not document)


class Inspector:
    """Each method raises `InspectionError` if the reply is to be blocked. The caller then closes the connection."""

    def __init__(
        self, limits: ReplyLimits, content_type: str = "", content_encoding: str = "", content_length: int | None = None
    ) -> None:
        self.limits = limits
        self._type = media_type(content_type)
        self.is_stream = self._type == EVENT_STREAM
        self.bytes_seen = 0
        self._room = limits.stream_bytes if self.is_stream else limits.message_bytes
        self._events = EventParser(limits.message_bytes) if self.is_stream else None
        self._body = io.BytesIO()  # which hands its bytes over with no copy
        self._judging: Event | None = None
        self._undecoded = b""
        self._inflater: Inflater | None = None
        self._encoding = content_encoding.strip().lower()
        self.declared_length = content_length

    @property
    def pending_event_id(self) -> bytes | None:
        """The id of the event that is being read, if its line has come."""
        return self._judging.id if self._judging else self._events.pending_id if self._events else None

    def start(self) -> None:
        """Judge the headers, before any of the body is read."""
        if self.declared_length is not None and self._room is not None and self.declared_length > self._room:
            raise InspectionError(TOO_LARGE)
        if self._encoding not in ("", "identity") and self.declared_length != 0:
            self._inflater = Inflater(self._encoding)

    @property
    def bytes_held(self) -> int:
        return self._events.bytes_held if self._events else self.bytes_seen

    def feed(self, chunk: bytes) -> Iterator[Message]:
        return (self.read(event) for event in self.frame(chunk) if event)

    def frame(self, chunk: bytes) -> Iterator[Event | None]:
        """The events that `chunk` completes, each of which is to be `read` before the next.

        None is a moment to pause, after each piece of a large message.
        """
        # Checked here and not in `start`, since a reply with no body passes whatever its type.
        if chunk and self.limits.content_types and self._type not in self.limits.content_types:
            raise InspectionError(TYPE_NOT_ALLOWED)
        for piece in self._inflater.feed(chunk) if self._inflater else _pieces(chunk):
            # What fits is judged before the excess, so that the verdict does not depend on where chunks end.
            fitting = piece if self._room is None else piece[: self._room - self.bytes_seen]
            self.bytes_seen += len(piece)
            if self._events:
                yield from self._events.feed(fitting)
            else:
                self._check_utf8(fitting)
                self._body.write(fitting)
            if len(fitting) < len(piece):
                raise InspectionError(TOO_LARGE)
            if self.bytes_held > LARGE_BYTES:
                yield None

    def read(self, event: Event) -> Message:
        self._judging = event
        message, self._judging = self._event_message(event), None
        return message

    def finish(self) -> Message | None:
        """The body's message, if there is one. An event that the stream broke off in is dropped, as clients do."""
        if self._inflater:
            self._inflater.finish()
        if self._undecoded:
            raise InspectionError(NOT_TEXT)
        raw = self._body.getvalue()
        if not raw:
            return None
        if self._type != "application/json" and not self._type.endswith("+json") and not _JSON_START.match(raw):
            return Message(raw, text_document(raw), None)
        document = self._parse(raw.removeprefix(BOM))
        try:
            return _message(raw, document)
        except jsonrpc.BadEnvelope:
            if jsonrpc.claims_to_be_message(document.value):
                raise InspectionError(INVALID_JSON) from None
            return Message(raw, document, None)

    def _check_utf8(self, piece: bytes) -> None:
        if not self._undecoded and piece.isascii():
            return
        piece = self._undecoded + piece
        try:
            _, used = codecs.utf_8_decode(piece, "strict", False)
        except UnicodeDecodeError:
            raise InspectionError(NOT_TEXT) from None
        self._undecoded = piece[used:]

    def _event_message(self, event: Event) -> Message:
        for piece in _pieces(event.raw):
            self._check_utf8(piece)
        carries_message = event.data and event.name.strip().lower() in (b"", b"message")
        if any(map(_OTHER_LINE_BREAK.search, event.fields if carries_message else (event.raw,))):
            raise InspectionError(NOT_TEXT)
        if not carries_message or not event.data:
            return Message(event.raw, text_document(event.data or b""), None, event)
        # A broken message may be the result. The agent must hear of that, and not wait for another.
        if _OBJECT_START.match(event.data.removeprefix(BOM)):
            document = self._parse(event.data)
            try:
                return _message(event.raw, document, event)
            except jsonrpc.BadEnvelope:
                if jsonrpc.claims_to_be_message(document.value):
                    raise InspectionError(INVALID_JSON) from None
        if event.id is not None:  # its client may resume from there
            return Message(event.with_data(b""), text_document(b""), None, event)
        return Message(b"", text_document(b""), None, is_noise=True)

    def _parse(self, raw: bytes) -> Document:
        try:
            return wirejson.parse(raw, self.limits.json)
        except wirejson.JsonError as error:
            raise InspectionError(signal_of(error)) from None
