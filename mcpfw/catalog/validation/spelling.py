"""Finds a key that differs only by case from an argument declared at its place."""

from collections import defaultdict
from typing import Any, NamedTuple
from urllib.parse import unquote

from mcpfw.catalog.validation.budget import Budget, TooCostly, ValueBudget
from mcpfw.catalog.validation.references import key_in
from mcpfw.protocol import tree
from mcpfw.protocol.jsonrpc import Members
from mcpfw.protocol.revisions import META_CAPABILITIES, META_VERSION

_IN_PLACE = ("allOf", "anyOf", "oneOf", "then", "else")
_KEYS_OF_A_CALL = (
    *("jsonrpc", "id", "method", "params", "name", "arguments", "_meta", "progressToken", "version"),
    *(META_VERSION, META_CAPABILITIES, "io.modelcontextprotocol/clientInfo"),
)
_SCHEMA_STEPS = 60
_NAME_STEPS = 8


class _Declared(NamedTuple):
    """What the schemas that apply at one place say of the members of the value there."""

    names: Members
    properties: dict[str, list[Any]]
    others: list[Any]
    items: list[Any]


class Spelling:
    """It reads the schema as written, since a server may heed properties that the dialect tells it to ignore."""

    def __init__(self, schema: dict[str, Any]) -> None:
        self._schema = schema
        self._named: dict[str, list[Any]] = defaultdict(list)
        names: set[str] = set()
        for _, node in tree.walk(schema):
            if isinstance(node, dict):
                names.update(_members(node, "properties"))
                for keyword, prefix in (("$anchor", "#"), ("$id", "")):
                    if isinstance(node.get(keyword), str):
                        self._named[prefix + node[keyword]].append(node)
        self._names = Members(names, _KEYS_OF_A_CALL)
        self._has_twins = len({name.upper().casefold() for name in names}) < len(names)

    def is_wrong_in(self, arguments: Any, keys: set[str]) -> bool:
        try:
            return (self._has_twins or self._names.misspelt_in(keys)) and self._search(arguments)
        except TooCostly:
            return True  # the doubt could not be cleared

    def _search(self, arguments: Any) -> bool:
        budget = ValueBudget(arguments)
        known: dict[frozenset[int], _Declared] = {}
        pending = [(arguments, [self._schema])]
        while pending:
            value, schemas = pending.pop()
            if not schemas or not isinstance(value, dict | list):
                continue
            budget.spend(len(schemas))
            if (key := frozenset(map(id, schemas))) not in known:
                known[key] = self._declared(schemas, budget)
            declared = known[key]
            if isinstance(value, list):
                pending += ((item, declared.items) for item in value)
            elif declared.names.misspelt_in(value):
                return True
            else:
                pending += ((item, declared.properties.get(name, declared.others)) for name, item in value.items())
        return False

    def _declared(self, schemas: list[Any], budget: Budget) -> _Declared:
        properties: dict[str, list[Any]] = {}
        others: list[Any] = []
        items: list[Any] = []
        pending, seen = list(schemas), set()
        while pending:
            budget.spend(_NAME_STEPS)
            schema = pending.pop()
            if not isinstance(schema, dict | list) or id(schema) in seen:
                continue
            seen.add(id(schema))
            if isinstance(schema, list):
                pending += schema
                continue
            named, patterned = _members(schema, "properties"), _members(schema, "patternProperties")
            budget.spend(_SCHEMA_STEPS + _NAME_STEPS * (len(named) + len(patterned)) + sum(map(len, named)) // 4)
            for name, inner in named.items():
                properties.setdefault(name, []).append(inner)
            others += filter(None, [schema.get("additionalProperties"), *patterned.values()])
            items += filter(None, [schema.get("items"), schema.get("prefixItems")])
            pending += filter(None, [*map(schema.get, _IN_PLACE), self._referred(schema.get("$ref"), budget)])
        return _Declared(Members(properties), properties, others, items)

    def _referred(self, reference: Any, budget: Budget) -> Any:
        if not isinstance(reference, str):
            return None
        budget.spend(4 * len(reference))
        if reference != "#" and not reference.startswith("#/"):  # by anchor or by id
            return self._named.get(reference)
        target: Any = self._schema
        for step in unquote(reference).split("/")[1:]:
            if (key := key_in(target, step)) is None:
                return None
            target = target[key]
        return target


def _members(schema: dict[str, Any], keyword: str) -> dict[str, Any]:
    members = schema.get(keyword)
    return members if isinstance(members, dict) else {}
