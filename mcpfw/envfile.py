"""The `.env` file."""

import io
from dataclasses import dataclass
from pathlib import Path

from dotenv.parser import Binding, parse_stream

from mcpfw.configfile import read_text
from mcpfw.errors import ConfigError

ENV_FILE_NAME = ".env"


@dataclass(frozen=True)
class EnvEntry:
    value: str
    line: int


def read_env(path: Path) -> dict[str, EnvEntry]:
    """The file's settings; none if there is no file. `$` is not expanded, since secrets may hold one."""
    if not path.exists() or path.is_dir():  # a virtual environment often has this name
        return {}
    entries = {}
    for binding in parse_stream(io.StringIO(read_text(path))):
        if binding.error or (binding.key and binding.value is None):
            raise ConfigError(f"{path}:{_line(binding)}: cannot be read; write NAME=value, and close each quote")
        if binding.key and binding.value is not None:
            entries[binding.key] = EnvEntry(binding.value, _line(binding))
    return entries


def _line(binding: Binding) -> int:
    # The parser counts the blank lines before a setting as part of it.
    text = binding.original.string
    return binding.original.line + text[: len(text) - len(text.lstrip())].count("\n")
