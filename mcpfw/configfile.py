"""Reading the files that operators write, with errors that name the place and the fix."""

from collections.abc import Callable, Sequence
from importlib import resources
from pathlib import Path
from typing import Any

import fastjsonschema
import orjson
from ruamel.yaml import YAML, MappingNode, SequenceNode
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from mcpfw.errors import ConfigError, suggestion
from mcpfw.text import short_name, visible

MAX_FILE_BYTES = 16 * 1024 * 1024
_MAX_YAML_VALUES = 200_000

Place = Sequence[str | int]


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ConfigError(f"{path}: the file is larger than {MAX_FILE_BYTES >> 20} MiB")
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise ConfigError(f"{path}: cannot be read: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise ConfigError(f"{path}: byte {error.start} is not UTF-8; save the file as UTF-8") from None
    if "\0" in text:
        raise ConfigError(f"{path}: holds NUL bytes, as UTF-16 does; save the file as UTF-8")
    return text


def packaged_schema(package: str, name: str = "schema.json") -> Any:
    return orjson.loads(resources.files(package).joinpath(name).read_bytes())


class Shape:
    """A JSON Schema for one of mcpfw's own documents."""

    def __init__(self, schema: dict[str, Any]) -> None:
        self._validate: Callable[[Any], Any] = fastjsonschema.compile(schema, use_default=False)

    def problem(self, value: Any) -> tuple[Place, str] | None:
        """The first place where `value` does not fit, and what to do about it."""
        try:
            self._validate(value)
        except fastjsonschema.JsonSchemaValueException as error:
            place: list[str | int] = [int(step) if step.isdecimal() else step for step in error.path[1:]]
            if error.rule == "additionalProperties":
                known = error.definition.get("properties", {})
                unknown = next(key for key in error.value if key not in known)
                return [*place, unknown], f"unknown key; {suggestion(unknown, known)}"
            return place, error.message.removeprefix(error.name).strip()
        return None


def dotted(place: Place) -> str:
    steps = (f"[{step}]" if isinstance(step, int) else f".{short_name(step)}" for step in place)
    return "".join(steps).removeprefix(".")


class YamlFile:
    """A YAML document as plain JSON values, which can say on which line each of them stands."""

    def __init__(self, name: str, text: str) -> None:
        self.name = name
        try:
            self._root = YAML(typ="safe", pure=True).compose(text)
            self._refuse_alias_bomb()
            loaded = YAML(typ="safe", pure=True).load(text)
            # A trip through JSON turns an unquoted date, such as a protocol revision, back into text.
            self.value: Any = orjson.loads(orjson.dumps(loaded, option=orjson.OPT_NON_STR_KEYS))
        except MarkedYAMLError as error:
            mark = error.problem_mark or error.context_mark
            problem = visible(str(error.problem or error.context).partition(" with value")[0])
            hint = '; put a pattern that starts with * in "quotes"' if "alias" in f"{problem}{error.context}" else ""
            if "'\\t'" in problem:
                hint = "; indent with spaces, not tabs"
            raise ConfigError(f"{name}:{mark.line + 1}: not valid YAML: {problem}{hint}") from None
        except (YAMLError, TypeError, ValueError, RecursionError) as error:
            raise ConfigError(f"{name}: not valid YAML: {visible(str(error).splitlines()[0])}") from None

    @classmethod
    def read(cls, path: Path) -> "YamlFile":
        return cls(str(path), read_text(path))

    def check(self, shape: Shape) -> None:
        if problem := shape.problem(self.value):
            raise self.error(*problem)

    def error(self, place: Place, problem: str) -> ConfigError:
        return ConfigError(f"{self.where(place)}: {problem}")

    def where(self, place: Place) -> str:
        node, line = self._root, 0
        for step in place:
            if isinstance(node, MappingNode):
                key, node = next((pair for pair in node.value if pair[0].value == str(step)), (None, None))
                line = key.start_mark.line if key else line
            elif isinstance(node, SequenceNode) and isinstance(step, int):
                node = node.value[step]
                line = node.start_mark.line
        return f"{self.name}:{line + 1}: {dotted(place) or 'the document'}"

    def _refuse_alias_bomb(self) -> None:
        pending = [self._root]
        for _ in range(_MAX_YAML_VALUES):
            if not pending:
                return
            node = pending.pop()
            if isinstance(node, SequenceNode):
                pending += node.value
            elif isinstance(node, MappingNode):
                pending += (value for _, value in node.value)
        raise ConfigError(f"{self.name}: holds more than {_MAX_YAML_VALUES} values once its aliases are expanded")
