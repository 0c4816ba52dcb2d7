"""The inspector, with SSE and gzip. The messages and the verdict are the same however the reply is cut.

An input is three bytes, for the headers, the limits and the chunk size, and then the body.
"""

import gzip
import zlib

from mcpfw.protocol.errors import InspectionError
from mcpfw.protocol.inspector import EVENT_STREAM, Inspector, Message, ReplyLimits
from mcpfw.protocol.sse import BOM
from mcpfw.protocol.wirejson import JsonLimits

_TYPES = (EVENT_STREAM, "application/json", "text/plain")
_PLAIN, _AS_GZIP, _COMPRESSED_HERE = range(3)  # mutation seldom leaves compressed bytes valid
_RESULT = '{"jsonrpc":"2.0","id":1,"result":{"t":"é€😀"}}'.encode()

WORDS = [b"data: ", b"event: ", b"message", b"id: ", b":", b"\r\n", b"\n\n", b"\r", BOM, b"\xe2\x80\xa8", b"\xed\xa0"]
WORDS += [_RESULT, b"[[[", b"\x1f\x8b\x08", gzip.compress(b"", mtime=0), b"\0\0\0\xff\xff"]


def seeds() -> list[bytes]:
    stream = b"%b: hi\r\nid: 7\revent: message\ndata: %b\r\n\r\nevent: x\ndata: a\ndata\n\n" % (BOM, _RESULT)
    return [
        bytes([kind + 3 * coding, 0, 6]) + sent
        for kind, body in enumerate((stream, _RESULT, "some text é".encode()))
        for coding, sent in (
            (_PLAIN, body),
            (_COMPRESSED_HERE, body),
            (_AS_GZIP, gzip.compress(body[:9], mtime=0) + gzip.compress(body[9:], mtime=0)),
            (_AS_GZIP, zlib.compress(body)),
        )
    ]


def _verdict(inspector: Inspector, body: bytes, chunk_size: int) -> object:
    messages: list[Message] = []
    signal = None
    try:
        inspector.start()
        for start in range(0, len(body), chunk_size):
            for message in inspector.feed(body[start : start + chunk_size]):
                messages.append(message)
        messages += filter(None, [inspector.finish()])
    except InspectionError as error:
        signal = error.signal
    return [(m.raw, m.kind, m.document.value, m.event) for m in messages], signal, inspector.pending_event_id


def check(data: bytes) -> None:
    form, room, chunk_size = data[:3].ljust(3, b"\0")
    coding, kind = divmod(form % 9, 3)
    body = gzip.compress(data[3:], 1, mtime=0) if coding == _COMPRESSED_HERE else data[3:]
    limits = ReplyLimits(room or 20000, JsonLimits(depth=6, nodes=40), 2 * room or 40000)
    whole, *cut = (
        _verdict(Inspector(limits, _TYPES[kind], "" if coding == _PLAIN else "gzip"), body, size)
        for size in (len(body) + 1, chunk_size + 2, 1)
    )
    assert cut == [whole, whole], "the verdict depends on where chunks end"
