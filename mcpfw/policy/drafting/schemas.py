"""The places that a tool's input schema describes. The schema is untrusted, so the work done on it is bounded."""

import re
from collections import deque
from typing import Any, NamedTuple
from urllib.parse import unquote

from mcpfw.policy.drafting.words import MAX_TEXT_LENGTH

ANY_INDEX = None
Place = tuple[str | None, ...]  # property names, and ANY_INDEX for the items of an array

_JSON_TYPES = 7
MAX_DEPTH = 8
MAX_STEPS = 5000

# Such a key means the same in a dotted place, in YAML and in CEL.
is_plain_key = re.compile(r"[A-Za-z0-9_-]{1,64}").fullmatch


class Arguments(NamedTuple):
    schemas: dict[Place, list[dict[str, Any]]]  # every schema that may apply at a place; shallow places come first
    unclear: set[Place]  # a part of the schema for this place could not be read
    cut_short: bool = False  # even the top-level arguments were not read in full


def arguments_of(tool: dict[str, Any]) -> Arguments:
    """Follows local references, alternatives, properties and array items, to a depth of `MAX_DEPTH`."""
    root = tool.get("inputSchema")
    found = Arguments({}, set())
    seen: set[tuple[Place, int]] = set()
    pending: deque[tuple[Place, Any]] = deque([((), root)])
    steps = 0
    while pending:
        place, schema = pending.popleft()
        if not isinstance(schema, dict) or (place, id(schema)) in seen:
            continue
        seen.add((place, id(schema)))
        found.schemas.setdefault(place, []).append(schema)
        alternatives = _alternatives(schema)
        if "$ref" in schema or "$dynamicRef" in schema:
            if (target := _resolve(root, schema.get("$ref"))) is None:
                found.unclear.add(place)
            alternatives.append(target)
        children = _children(schema) if len(place) < MAX_DEPTH else []
        steps += len(alternatives) + len(children)
        if steps > MAX_STEPS:
            # Places are read level by level, so those above this level are complete.
            found.unclear.update(other for other in found.schemas if len(other) >= len(place))
            return found._replace(cut_short=len(place) <= 1)
        pending.extendleft((place, alternative) for alternative in alternatives)
        pending.extend(((*place, step), child) for step, child in children)
    return found


def text_of(schema: dict[str, Any], key: str) -> str:
    text = schema.get(key)
    return text[:MAX_TEXT_LENGTH] if isinstance(text, str) else ""


def list_of(schema: dict[str, Any], key: str) -> list[Any]:
    items = schema.get(key)
    return items if isinstance(items, list) else []


def has_type(schemas: list[dict[str, Any]], name: str) -> bool:
    """One of them names this type, alone or in a list."""
    return any(schema.get("type") == name or name in list_of(schema, "type")[:_JSON_TYPES] for schema in schemas)


def _alternatives(schema: dict[str, Any]) -> list[Any]:
    listed = [item for key in ("anyOf", "oneOf", "allOf") for item in list_of(schema, key)]
    return listed + [schema[key] for key in ("then", "else") if key in schema]


def _children(schema: dict[str, Any]) -> list[tuple[str | None, Any]]:
    properties = schema.get("properties")
    items = [*list_of(schema, "prefixItems"), *list_of(schema, "items")]
    if isinstance(schema.get("items"), dict):
        items.append(schema["items"])
    return [*(properties.items() if isinstance(properties, dict) else ()), *((ANY_INDEX, item) for item in items)]


def _resolve(root: Any, reference: Any) -> dict[str, Any] | None:
    if not isinstance(reference, str) or len(reference) > MAX_TEXT_LENGTH:
        return None
    start, *keys = unquote(reference).split("/")
    target = root if start == "#" else None
    for key in keys:
        if isinstance(target, dict):
            target = target.get(key.replace("~1", "/").replace("~0", "~"))
        elif isinstance(target, list) and key.isdecimal() and int(key) < len(target):
            target = target[int(key)]
        else:
            return None
    return target if isinstance(target, dict) else None
