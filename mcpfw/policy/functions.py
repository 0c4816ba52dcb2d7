"""The functions that the firewall adds to CEL. An exception in one of them becomes a CEL error."""

import re
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from mcpfw.policy.autorun import is_autorun_path
from mcpfw.policy.folders import path_inside
from mcpfw.protocol.addresses import read_addresses
from mcpfw.protocol.hosts import is_public_host
from mcpfw.protocol.urls import MAX_URL_LENGTH, read_url

SIGNATURES = (
    "pathInside(path, folder), pathInside(path, folder, base), url(text), addresses(value), "
    "isPublicUrl(value) and isAutorunPath(value)"
)
URL_PARTS = ("scheme", "host", "port", "path", "query")
# A macro can call a function thousands of times, each time with the same long argument.
MAX_CHARACTERS = 100_000

# The path is left out: one that servers read in different ways, such as `/group%2Fproject`, still has a clear host.
_UP_TO_PATH = re.compile(r"https?://[^/?#]*+(?:/|.*)", re.IGNORECASE)

_characters_left: ContextVar[int] = ContextVar("characters_left", default=MAX_CHARACTERS)
# A macro goes on after an error. A result that is no CEL value ends the whole evaluation.
_STOP = object()


def reset_budget() -> None:
    """Call this before each evaluation."""
    _characters_left.set(MAX_CHARACTERS)


def declarations(cel: Any) -> list[Any]:
    """`cel` is the library's module, which only a policy with a condition loads."""

    def declare(name: str, function: Callable[..., object], result: Any, *signatures: list[Any]) -> Any:
        overloads = [
            cel.Overload(f"{name}_{index}", result, parameters, impl=_within_budget(function))
            for index, parameters in enumerate(signatures)
        ]
        return cel.FunctionDecl(name, overloads)

    types, text = cel.Type, cel.Type.STRING
    scalars = (text, types.NULL, types.BOOL, types.INT, types.DOUBLE)
    any_json = [[kind] for kind in (*scalars, types.List(types.DYN), types.Map(types.DYN, types.DYN))]
    return [
        # Not declared as BOOL, since the library would then turn `_STOP` into an ordinary error.
        declare("pathInside", path_inside, types.DYN, [text, text], [text, text, text]),
        declare("url", _url, types.Map(text, text), [text]),
        # A parameter of the type DYN matches nothing at run time, so each type is listed.
        declare("addresses", read_addresses, types.List(text), [text], [types.List(types.DYN)], [types.NULL]),
        declare("isPublicUrl", _is_public_url, types.DYN, *any_json),
        declare("isAutorunPath", _is_autorun_path, types.DYN, *any_json),
    ]


def _url(text: str) -> dict[str, str]:
    """The port is a string too, so that a comparison of a part with another type is an error at load."""
    url = read_url(text)
    return {part: str(getattr(url, part) or "") for part in URL_PARTS}


def _is_public_url(value: object) -> bool:
    if isinstance(value, list):
        return all(map(_is_public_url, value))
    if not isinstance(value, str) or len(value) > MAX_URL_LENGTH or not (start := _UP_TO_PATH.match(value)):
        return False
    try:
        return value.isprintable() and " " not in value and is_public_host(read_url(start[0]).host)
    except ValueError:
        return False


def _is_autorun_path(value: object) -> bool:
    """Some tools take a map from paths to contents, so a map's keys count."""
    paths = value if isinstance(value, list | dict) else [value]
    return any(is_autorun_path(path) for path in paths if isinstance(path, str))


def _within_budget(function: Callable[..., object]) -> Callable[..., object]:
    def call(*arguments: object) -> object:
        left = _characters_left.get() - sum(map(_cost, arguments))
        _characters_left.set(left)
        return function(*arguments) if left >= 0 else _STOP

    return call


def _cost(value: object) -> int:
    if isinstance(value, dict):  # its values are not read, but the library has copied them
        return _cost([*value, *value.values()])
    if not isinstance(value, list):
        return len(value) if isinstance(value, str) else 0
    if len(value) > MAX_CHARACTERS or any(isinstance(item, list | dict) for item in value):
        return MAX_CHARACTERS + 1
    return len(value) + sum(map(_cost, value))
