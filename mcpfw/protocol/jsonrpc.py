"""The JSON-RPC envelope."""

from collections.abc import Iterable, Iterator
from itertools import filterfalse
from typing import Any, Literal

from mcpfw.protocol.revisions import RELATED_TASK

RequestId = str | int
MessageKind = Literal["request", "notification", "result", "error"]


class BadEnvelope(ValueError):
    """The value is not one JSON-RPC message. The text says why, and quotes nothing."""


class Members:
    """Names that a reader which folds case, as Go's does, would confuse with their other spellings."""

    def __init__(self, names: Iterable[str], usual_keys: Iterable[str] = ()) -> None:
        """`usual_keys` are judged now, and not in each message."""
        self._harmless = frozenset(names)
        self._folded = frozenset(_fold(self._harmless))
        self._harmless |= {key for key in usual_keys if not self.misspelt_in([key])}

    def misspelt_in(self, keys: Iterable[str]) -> bool:
        if self._harmless.issuperset(keys):
            return False
        others = filterfalse(self._harmless.__contains__, keys)
        return not self._folded.isdisjoint(_fold(others))


def _fold(keys: Iterable[str]) -> Iterator[str]:
    return map(str.casefold, map(str.upper, keys))


_ENVELOPE = Members(["jsonrpc", "id", "method", "params", "result", "error"])
_BODY = Members(
    """_meta name arguments argument uri ref cursor task taskId notifications inputResponses requestState requestId
    protocolVersion capabilities tools instructions result resultType content structuredContent isError contents
    inputRequests nextCursor supportedVersions""".split()  # noqa: SIM905
)
_META = Members(
    [
        "io.modelcontextprotocol/protocolVersion",
        "io.modelcontextprotocol/clientCapabilities",
        "io.modelcontextprotocol/clientInfo",
        "dev.mcpfw/inspection",
        RELATED_TASK,
        "progressToken",
        "traceparent",
        "tracestate",
        "baggage",
    ]
)
_SUBSCRIPTIONS = Members(["taskIds", "resourceSubscriptions", "toolsListChanged"])
_OTHER_CASE = "a key differs only by case from a member of the protocol"


def is_request_id(value: object) -> bool:
    return type(value) is int or type(value) is str


def request_id(value: Any) -> RequestId | None:
    """The id to answer `value` with, if it has a usable one."""
    found = value.get("id") if isinstance(value, dict) else None
    return found if is_request_id(found) else None


def claims_to_be_message(value: Any) -> bool:
    """Whether some client could take `value`, or an item of it, for a result or a request."""
    items = value if isinstance(value, list) else [value]
    return any(key in ("jsonrpc", "result") for item in items if isinstance(item, dict) for key in _fold(item))


def message_kind(value: Any) -> MessageKind:
    if type(value) is not dict:
        raise BadEnvelope("batches are not accepted" if type(value) is list else "a message must be a JSON object")
    if _ENVELOPE.misspelt_in(value):
        raise BadEnvelope(_OTHER_CASE)
    if value.get("jsonrpc") != "2.0":
        raise BadEnvelope('"jsonrpc" must be "2.0"')
    if ("method" in value) + ("result" in value) + ("error" in value) != 1:
        raise BadEnvelope('a message needs exactly one of "method", "result" and "error"')
    if "error" in value:
        if type(value["error"]) is not dict or not (value.get("id") is None or is_request_id(value["id"])):
            raise BadEnvelope('"error" must be an object, and "id" a string, an integer or null')
        return "error"
    if ("id" in value or "result" in value) and not is_request_id(value.get("id")):
        raise BadEnvelope('"id" must be a string or an integer')
    if "result" in value:
        _check_body(value["result"], "result")
        return "result"
    if type(value["method"]) is not str:
        raise BadEnvelope('"method" must be a string')
    if "params" in value:
        _check_body(value["params"], "params")
    return "request" if "id" in value else "notification"


def _check_body(body: Any, member: str) -> None:
    if type(body) is not dict:
        raise BadEnvelope(f'"{member}" must be an object')
    meta = body.get("_meta")
    if meta is not None and type(meta) is not dict:
        raise BadEnvelope('"_meta" must be an object')
    if _BODY.misspelt_in(body) or (meta and _META.misspelt_in(meta)):
        raise BadEnvelope(_OTHER_CASE)
    if meta and RELATED_TASK in meta and type(meta[RELATED_TASK]) is dict and _BODY.misspelt_in(meta[RELATED_TASK]):
        raise BadEnvelope(_OTHER_CASE)
    if (
        "notifications" in body
        and type(body["notifications"]) is dict
        and _SUBSCRIPTIONS.misspelt_in(body["notifications"])
    ):
        raise BadEnvelope(_OTHER_CASE)
    if type(body.get("result")) is dict:  # a finished task carries its call's result
        _check_body(body["result"], "result")
