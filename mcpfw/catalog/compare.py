"""How a live definition differs from its pin."""

from collections.abc import Iterator
from enum import StrEnum
from typing import Any, NamedTuple

from mcpfw.protocol import wirejson
from mcpfw.protocol.tree import Path

ABSENT: Any = object()

_SCHEMAS = ("inputSchema", "outputSchema")
_TEXT = frozenset({"description", "title", "$comment", "examples"})
_UNORDERED = frozenset({"required", "enum", "type"})
_SCHEMAS_BY_NAME = frozenset(
    {"properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions"}
)
_SUBSCHEMAS = frozenset(
    {"allOf", "anyOf", "oneOf", "not", "if", "then", "else", "contentSchema"}
    | {"items", "prefixItems", "additionalItems", "unevaluatedItems", "contains"}
    | {"additionalProperties", "unevaluatedProperties", "propertyNames"}
)


class Status(StrEnum):
    OK = "ok"
    TEXT_CHANGED = "text_changed"
    QUARANTINED = "quarantined"
    NEW = "new"
    MISSING = "missing"


class Change(NamedTuple):
    path: Path
    pinned: Any  # either side may be ABSENT
    live: Any


def same_schemas(pinned: dict[str, Any], live: dict[str, Any]) -> bool:
    """Whether two definitions of a tool take and give the same values, whatever their text says."""
    return all(
        wirejson.canonical(_without_text(pinned.get(key))) == wirejson.canonical(_without_text(live.get(key)))
        for key in _SCHEMAS
    )


def _without_text(schema: Any) -> Any:
    """Only a keyword is text. A property's name, or a key inside `const` or `default`, may be spelt like one."""
    if isinstance(schema, list):
        return [_without_text(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    kept = {}
    for keyword, value in schema.items():
        if keyword in _SUBSCHEMAS:
            kept[keyword] = _without_text(value)
        elif keyword in _SCHEMAS_BY_NAME and isinstance(value, dict):
            kept[keyword] = {name: _without_text(inner) for name, inner in value.items()}
        elif keyword in _UNORDERED and isinstance(value, list):
            kept[keyword] = sorted(value, key=wirejson.canonical)  # some servers build these from a set
        elif keyword not in _TEXT:
            kept[keyword] = value
    return kept


def changes(pinned: Any, live: Any, path: Path = ()) -> Iterator[Change]:
    if isinstance(pinned, dict) and isinstance(live, dict):
        for key in pinned | live:
            yield from changes(pinned.get(key, ABSENT), live.get(key, ABSENT), (*path, key))
    elif isinstance(pinned, list) and isinstance(live, list) and len(pinned) == len(live):
        for index, (old, new) in enumerate(zip(pinned, live, strict=True)):
            yield from changes(old, new, (*path, index))
    elif type(pinned) is not type(live) or pinned != live:  # to Python, 1 and true are equal
        yield Change(path, pinned, live)
