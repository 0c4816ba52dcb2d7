"""What a tool's pinned input schema asks of a call."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

import jsonschema_rs

from mcpfw.config.files import dotted
from mcpfw.protocol import headers, tree
from mcpfw.protocol.jsonrpc import Members
from mcpfw.util.text import short_name, visible

_BACKTRACK_LIMIT = 100_000
_SURROGATE = re.compile("[\ud800-\udfff]")
# JavaScript reads the hyphen in [\w-.] as itself; the validator's engine takes it for a broken range.
_HYPHEN_BY_CLASS = re.compile(r"(\\[wdsWDS])-|(\\.)")
_IN_PLACE = ("allOf", "anyOf", "oneOf", "then", "else")


class UnusableSchema(ValueError):
    """The schema cannot be enforced, so its tool is off."""


class InputSchema:
    def __init__(self, schema: dict[str, Any]) -> None:
        self._schema = schema
        try:
            self._validator = jsonschema_rs.validator_for(
                _portable(schema),
                offline=True,
                mask="the value",
                pattern_options=jsonschema_rs.FancyRegexOptions(backtrack_limit=_BACKTRACK_LIMIT),
            )
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            raise UnusableSchema(visible(str(error).partition("\n")[0][:200])) from None
        self.mirrored = _mirrored(schema)
        declared = (node["properties"] for _, node in tree.walk(schema) if _has_properties(node))
        names = {name for properties in declared for name in properties}
        self._names = Members(names)
        self._has_twins = len({name.upper().casefold() for name in names}) < len(names)

    def violation(self, arguments: Any) -> str | None:
        """Where and how `arguments` fail the schema. The values are not quoted."""
        try:
            self._validator.validate(arguments)
        except jsonschema_rs.ValidationError as error:
            return f"{dotted(['arguments', *error.instance_path])}: {visible(error.message[:300])}"
        except UnicodeEncodeError:
            if any(_SURROGATE.search(str(path[-1])) for path, _ in tree.walk(arguments) if path):
                return "arguments: a key holds a lone surrogate"
            return self.violation(_without_surrogates(arguments))
        return None

    def has_key_in_other_case(self, arguments: Any, keys: set[str]) -> bool:
        """Whether a key differs only by case from an argument declared at its place. `keys` holds all keys in use."""
        return (self._has_twins or self._names.misspelt_in(keys)) and self._misspelt(arguments, [self._schema])

    def _misspelt(self, value: Any, schemas: list[Any]) -> bool:
        if not isinstance(value, dict | list):
            return False
        applying = list(self._applying(schemas))
        if isinstance(value, list):
            inner = [schema.get(key) for schema in applying for key in ("items", "prefixItems")]
            return bool(applying) and any(self._misspelt(item, inner) for item in value)
        declared = [schema["properties"] for schema in applying if _has_properties(schema)]
        others = [schema.get("additionalProperties") for schema in applying]
        others += (inner for schema in applying for inner in (schema.get("patternProperties") or {}).values())
        return Members(name for properties in declared for name in properties).misspelt_in(value) or any(
            self._misspelt(item, [properties[key] for properties in declared if key in properties] or others)
            for key, item in value.items()
        )

    def _applying(self, schemas: list[Any]) -> Iterator[dict[str, Any]]:
        pending, seen = list(schemas), set()
        while pending:
            schema = pending.pop()
            if isinstance(schema, list):
                pending += schema
            elif isinstance(schema, dict) and id(schema) not in seen:
                seen.add(id(schema))
                yield schema
                pending += [*map(schema.get, _IN_PLACE), self._referred(schema.get("$ref"))]

    def _referred(self, reference: Any) -> Any:
        if not isinstance(reference, str):
            return None
        if reference != "#" and not reference.startswith("#/"):  # by anchor or by id
            name = reference.removeprefix("#")
            nodes = (node for _, node in tree.walk(self._schema) if isinstance(node, dict))
            return [node for node in nodes if name == node.get("$anchor") or reference == node.get("$id")]
        target: Any = self._schema
        for step in unquote(reference).split("/")[1:]:
            members = {str(i): item for i, item in enumerate(target)} if isinstance(target, list) else target
            target = tree.value_at(members, step.replace("~1", "/").replace("~0", "~"))
        return target


def _has_properties(node: Any) -> bool:
    return isinstance(node, dict) and isinstance(node.get("properties"), dict)


def _portable(schema: dict[str, Any]) -> Any:
    for path, node in tree.walk(schema):
        if path[-1:] == ("pattern",) and isinstance(node, str):
            escaped = _HYPHEN_BY_CLASS.sub(lambda found: found[2] or found[1] + r"\-", node)
            schema = schema if escaped == node else tree.replaced(schema, path, escaped)
    return _without_surrogates(schema)


def _without_surrogates(value: Any) -> Any:
    """The validator takes valid Unicode only. One character stands in for another, so lengths hold."""
    return tree.map_strings(value, lambda text: _SURROGATE.sub("\ufffd", text))


def _mirrored(schema: dict[str, Any]) -> dict[str, tuple[str, ...]]:
    """Each `Mcp-Param-*` header that the schema declares, and the path of the argument that it mirrors."""
    mirrored: dict[str, tuple[str, ...]] = {}
    for path, node in tree.walk(schema):
        if path[-1:] != ("x-mcp-header",) or not isinstance(node, str):
            continue
        header = headers.PARAM_PREFIX + node
        if len(path) % 2 == 0 or set(path[:-1:2]) != {"properties"}:
            raise UnusableSchema("x-mcp-header stands where no chain of `properties` leads")
        if not headers.TOKEN.fullmatch(node) or header.lower() in map(str.lower, mirrored):
            raise UnusableSchema(f"x-mcp-header {short_name(node)} is not a header name, or is used twice")
        mirrored[header] = tuple(map(str, path[1:-1:2]))
    return mirrored
