"""The catalog, with its schemas and their patterns. A file loads or gets a `ConfigError`, and then judges any value."""

import json
from typing import Any

from bench import workload
from bench.fuzz.inputs import as_file
from mcpfw.catalog.model import Catalog, read_catalog
from mcpfw.util.errors import ConfigError

_VALUES: list[Any] = [None, 0, -1.5, 2**70, "", "ab 12", "é\ud800", [], [1, 1], {"a": {"a": [True]}}]

WORDS = rb"""{ } [ ] , {} [] true null -1 0 1e308 "$ref":"#" "#/$defs/a" "$id":"a" "$anchor":"a" "$dynamicRef": "type":
"not": "if": "then": "allOf": "oneOf": "items": "prefixItems": "contains": "enum": "const": "multipleOf": "pattern":
"patternProperties": "propertyNames": "dependentSchemas": "unevaluatedProperties": "unevaluatedItems": "uniqueItems":
"required": "x-mcp-header": "format": (?= (?<! (?<a> (?i) \\1 \\k<a> \\p{L} \\b [^a-z] {2,} +? *+ | ^ $
\ud800""".split()

_SCHEMAS = [
    workload.TOOL["inputSchema"],
    {"$defs": {"a": {"properties": {"a": {"$ref": "#/$defs/a"}}}}, "$ref": "#/$defs/a", "unevaluatedProperties": False},
    {"properties": {"a": {"pattern": r"^(?=\p{L})(a|b+)\1[\d\:]{1,3}$", "x-mcp-header": "A"}}},
    {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "properties": {"a": {"anyOf": [{"items": [{"enum": [1]}]}]}},
    },
]


def seeds() -> list[bytes]:
    tools = ({"name": "a", "inputSchema": {"type": "object", **schema}} for schema in _SCHEMAS)
    return [json.dumps(workload.catalog() | {"tools": [tool]}).encode() for tool in tools]


def check(data: bytes) -> None:
    try:
        catalog = Catalog(read_catalog(as_file("catalog.json", data)))
    except ConfigError:
        return
    for name, tool in catalog.tools.items():
        assert (tool.schema is None) == bool(tool.problem)
        assert tool.is_same(json.loads(json.dumps(tool.definition)))
        for value in _VALUES if tool.schema else ():
            if tool.schema and tool.schema.violation({"a": value}) is None:
                catalog.mirrored_headers(name, {"a": value})
