"""Reading the files that operators write, with errors that name the place and the fix."""

from collections.abc import Callable, Sequence
from importlib import resources
from pathlib import Path
from typing import Any

import fastjsonschema
import orjson
from ruamel.yaml import YAML, MappingNode, SequenceNode
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.reader import ReaderError

from mcpfw.util.errors import ConfigError, suggestion
from mcpfw.util.text import short_name, visible

MAX_FILE_BYTES = 16 * 1024 * 1024
_MAX_YAML_VALUES = 200_000
_TYPE_NAMES = {
    "array": "a list, such as [a, b]",
    "object": "a mapping of keys to values",
    "string": 'text; put it in "quotes"',
    "integer": "a whole number, with no quotes, units or separators",
    "number": "a number, with no quotes, units or separators",
}

Place = Sequence[str | int]


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ConfigError(f"{path}: the file is larger than {MAX_FILE_BYTES >> 20} MiB")
        text = path.read_text(encoding="utf-8").removeprefix("\ufeff")  # "utf-8-sig" takes half a BOM for no text
    except OSError as error:
        raise ConfigError(f"{path}: cannot be read: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise ConfigError(f"{path}: byte {error.start} is not UTF-8; save the file as UTF-8") from None
    if "\0" in text:
        raise ConfigError(f"{path}: holds NUL bytes, as UTF-16 does; save the file as UTF-8")
    return text


def packaged_schema(package: str, name: str = "schema.json") -> Any:
    return orjson.loads(resources.files(package).joinpath(name).read_bytes())


class Schema:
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
            if error.rule == "type":
                wanted = error.rule_definition
                first = wanted if isinstance(wanted, str) else wanted[0]
                return place, f"must be {_TYPE_NAMES.get(first, first)}"
            return place, error.message.removeprefix(error.name or "").strip()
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
            elif "\xa0" in text:
                line = text.count("\n", 0, text.index("\xa0")) + 1
                hint += f"; line {line} holds a no-break space, so retype it"
            raise ConfigError(f"{name}:{mark.line + 1}: not valid YAML: {problem}{hint}") from None
        except ReaderError as error:
            line = text.count("\n", 0, error.position) + 1
            raise ConfigError(f"{name}:{line}: holds the character U+{error.character:04X}; remove it") from None
        except (YAMLError, TypeError, ValueError, LookupError, AssertionError, RecursionError) as error:
            problem = visible(str(error).partition("\n")[0][:200])
            raise ConfigError(f'{name}: not valid YAML: {problem}; put the value in "quotes"') from None

    @classmethod
    def read(cls, path: Path) -> "YamlFile":
        return cls(str(path), read_text(path))

    def check(self, schema: Schema) -> None:
        if problem := schema.problem(self.value):
            raise self.error(*problem)

    def error(self, place: Place, problem: str) -> ConfigError:
        return ConfigError(f"{self.where(place)}: {problem}")

    def where(self, place: Place) -> str:
        return f"{self.name}:{self._find(place)[1] + 1}: {dotted(place) or 'the document'}"

    def is_quoted(self, place: Place) -> bool:
        return getattr(self._find(place)[0], "style", None) in ("'", '"')

    def _find(self, place: Place) -> tuple[Any, int]:
        node, line = self._root, 0
        for step in place:
            if isinstance(node, MappingNode):
                key, node = next((pair for pair in node.value if pair[0].value == str(step)), (None, None))
                line = key.start_mark.line if key else line
            elif isinstance(node, SequenceNode) and isinstance(step, int):
                node = node.value[step]
                line = node.start_mark.line
        return node, line

    def _refuse_alias_bomb(self) -> None:
        pending, seen = [self._root], 0
        while seen + len(pending) <= _MAX_YAML_VALUES:
            if not pending:
                return
            node, seen = pending.pop(), seen + 1
            if isinstance(node, SequenceNode):
                pending += node.value
            elif isinstance(node, MappingNode):
                pending += (part for pair in node.value for part in pair)
        raise ConfigError(f"{self.name}: holds more than {_MAX_YAML_VALUES} values once its aliases are expanded")
