"""Giving a request a name that no other has on its way to a child, and giving its own back. No other byte changes."""

import re
from typing import Any

from mcpfw.protocol import lines, splicing, wirejson
from mcpfw.protocol.errors import INVALID_JSON, TOO_COMPLEX, InspectionError
from mcpfw.protocol.revisions import SUBSCRIPTION_ID
from mcpfw.protocol.tree import replaced, value_at
from mcpfw.upstream.stdio.streams import Request
from mcpfw.upstream.transport import Outgoing
from mcpfw.util.pieces import LARGE_BYTES

ID = ("id",)
ASKED_PROGRESS = ("params", "_meta", "progressToken")
PROGRESS = ("params", "progressToken")
CANCELLED = ("params", "requestId")
SUBSCRIPTION = ("params", "_meta", SUBSCRIPTION_ID)
_NAMED_AT = (ID, PROGRESS, CANCELLED, SUBSCRIPTION, ("result", "_meta", SUBSCRIPTION_ID))
# Where the SDKs write the id. It is then found without reading the message.
_ID_FIRST = re.compile(rb'\{(?:"jsonrpc":"2\.0",)?"id":([0-9]+),')
_ID_LAST = re.compile(rb',"id":([0-9]+)\}\Z')


def renamed(message: Outgoing, name: str, *paths: tuple[str, ...]) -> bytes:
    """The message's body, with `name` at each of these paths that it has."""
    value, body = message.value, message.body or b""
    present = [path for path in paths if value_at(value, *path) is not None]
    if present == [ID] and (found := _ID_FIRST.match(body) or _ID_LAST.search(body, max(0, len(body) - 32))):
        return b"".join([body[: found.start(1)], wirejson.encode(name), memoryview(body)[found.end(1) :]])
    for path in present:
        value = replaced(value, path, name)
    return splicing.spliced(body, message.value, value)


def restored(line: bytes, value: dict[str, Any], name: str, request: Request) -> bytes:
    """Raises `InspectionError` if `line` is not strict JSON."""
    originals = {
        path: request.progress_token if path is PROGRESS else request.id
        for path in _NAMED_AT
        if value_at(value, *path) == name
    }
    quoted = b'"%b"' % name.encode()
    if len(line) > LARGE_BYTES:
        return lines.with_ends_changed(line, quoted, wirejson.encode(next(iter(originals.values()))))
    if len(originals) == 1 and line.count(quoted) == 1:
        return line.replace(quoted, wirejson.encode(*originals.values()))
    try:
        document = wirejson.parse(line, wirejson.TRUSTED)
    except wirejson.JsonError as error:
        raise InspectionError(TOO_COMPLEX if isinstance(error, wirejson.TooComplex) else INVALID_JSON) from None
    value = document.value
    for path, original in originals.items():
        value = replaced(value, path, original)
    return splicing.spliced(line, document.value, value)
