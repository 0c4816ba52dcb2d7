"""Walking and rebuilding JSON values."""

import re
from collections.abc import Callable, Iterator
from typing import Any

Path = tuple[str | int, ...]

_CONTAINERS = (dict, list)


def steps_of(written: str) -> list[str]:
    """`edits.0.newText` and `edits[0].newText` have the same three."""
    return re.findall(r"[^.\[\]]+", written)


def walk(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Each value in `value`, itself first, with the keys and indexes that lead to it."""
    yield path, value
    pending = [(path, _steps_in(value))] if isinstance(value, _CONTAINERS) else []
    while pending:
        above, steps = pending[-1]
        for step, item in steps:
            yield (path := (*above, step)), item
            if isinstance(item, _CONTAINERS):
                pending.append((path, _steps_in(item)))
                break
        else:
            pending.pop()


def _steps_in(container: dict[str, Any] | list[Any]) -> Iterator[tuple[str | int, Any]]:
    return iter(container.items()) if isinstance(container, dict) else enumerate(container)


def map_strings(value: Any, change: Callable[[str], str]) -> Any:
    """A copy of `value` with `change` applied to each string in it. Keys stay as they are."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {key: map_strings(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [map_strings(item, change) for item in value]
    return value


def value_at(value: Any, *path: str) -> Any:
    """What stands under these keys, or None."""
    for key in path:
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return value


def replaced(value: Any, path: Path, new: Any) -> Any:
    """`value` with `new` at `path`. Only the containers on the way are copied."""
    if not path:
        return new
    step = path[0]
    if isinstance(step, int):
        return [*value[:step], replaced(value[step], path[1:], new), *value[step + 1 :]]
    members = value if isinstance(value, dict) else {}
    return {**members, step: replaced(members.get(step), path[1:], new)}


def without(members: dict[str, Any], *keys: str) -> dict[str, Any]:
    return {key: item for key, item in members.items() if key not in keys}
