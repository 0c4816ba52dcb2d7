"""Giving a request a name that no other has on its way to a child, and giving its own back. No other byte changes."""

from typing import Any

from mcpfw.protocol import wirejson
from mcpfw.protocol.errors import InspectionError, signal_of
from mcpfw.protocol.revisions import SUBSCRIPTION_ID
from mcpfw.protocol.skipping import place_of
from mcpfw.protocol.splicing import with_places_filled
from mcpfw.protocol.tree import value_at
from mcpfw.upstream.stdio.streams import Request
from mcpfw.upstream.transport import Outgoing

Keys = tuple[str, ...]

ID = ("id",)
ASKED_PROGRESS = ("params", "_meta", "progressToken")
PROGRESS = ("params", "progressToken")
CANCELLED = ("params", "requestId")
SUBSCRIPTION = ("params", "_meta", SUBSCRIPTION_ID)
_NAMED_AT = (ID, PROGRESS, CANCELLED, SUBSCRIPTION, ("result", "_meta", SUBSCRIPTION_ID))


class ParsedLine(dict[str, Any]):
    """A line's value, or enough of it, with the places of its names, so that they need not be searched for again."""

    def __init__(self, value: dict[str, Any], places: dict[Keys, slice]) -> None:
        super().__init__(value)
        self.places = places

    @classmethod
    def read(cls, line: bytes, limits: wirejson.JsonLimits) -> "ParsedLine":
        """Raises `JsonError` if `line` is not strict JSON."""
        value = wirejson.parse(line, limits).value
        return cls(value, {path: place_of(line, path) for path in _NAMED_AT if value_at(value, *path) is not None})


def renamed(message: Outgoing, name: str, *paths: Keys) -> bytes:
    """The message's body, with `name` at each of these paths that it has."""
    body, present = message.body or b"", (path for path in paths if value_at(message.value, *path) is not None)
    return with_places_filled(body, [(place_of(body, path), name) for path in present])


def restored(line: bytes, value: dict[str, Any], name: str, request: Request) -> bytes:
    """Raises `InspectionError` if `line` is not strict JSON."""
    originals = {
        path: request.progress_token if path is PROGRESS else request.id
        for path in _NAMED_AT
        if value_at(value, *path) == name
    }
    if not isinstance(value, ParsedLine):
        if len(originals) == 1 and line.count(quoted := b'"%b"' % name.encode()) == 1:
            return line.replace(quoted, wirejson.encode(*originals.values()))
        try:
            value = ParsedLine.read(line, wirejson.TRUSTED)
        except wirejson.JsonError as error:
            raise InspectionError(signal_of(error)) from None
    return with_places_filled(line, [(value.places[path], original) for path, original in originals.items()])
