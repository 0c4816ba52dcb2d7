"""A server that is to be added, and its text in the servers file."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from mcpfw.config import proxies
from mcpfw.config.credentials import FILE_SUFFIX, is_secret
from mcpfw.config.settings import Settings
from mcpfw.config.settings.loading import is_for_one_server
from mcpfw.config.variables import escaped
from mcpfw.util.text import quoted

HEAD = """\
# The servers behind the firewall. Agents reach each one at /mcp/NAME.
# ${NAME} is a value from .env or the environment. Keep secrets there, and not in this file.
# `mcpfw catalog pin --server NAME` updates a catalog and its catalog_sha256.
# After an edit, reload the firewall (SIGHUP).
version: 1

servers:
"""

_PLAIN = re.compile(r"(?!(?:true|false|null|yes|no|on|off|y|n)\Z)[a-z/][\w./:@=+-]*(?<!:)", re.ASCII | re.IGNORECASE)
_RESERVED_PREFIXES = ("UPSTREAM_", "MCPFW_", "OTEL_", "POLICY")


@dataclass(frozen=True)
class NewServer:
    name: str
    entry: dict[str, Any] = field(repr=False)  # as in the servers file, but with no catalog keys
    variables: dict[str, str] = field(default_factory=dict, repr=False)  # for `.env`


def entry_lines(name: str, entry: Mapping[str, Any]) -> list[str]:
    """The entry as YAML, with its name at the margin."""
    lines = [f"{scalar(name)}:"]
    for key, value in entry.items():
        if isinstance(value, dict) and value:
            lines += [f"  {key}:", *(f"    {scalar(inner)}: {scalar(item)}" for inner, item in value.items())]
        elif isinstance(value, list | tuple):
            items = (quoted(item) if isinstance(item, str) else scalar(item) for item in value)
            lines.append(f"  {key}: [{', '.join(items)}]")
        elif value is not None and value != {}:
            lines.append(f"  {key}: {quoted(value) if key == 'catalog_sha256' else scalar(value)}")
    return lines


def servers_text(entries: Mapping[str, Mapping[str, Any]]) -> str:
    blocks = ("".join(f"  {line}\n" for line in entry_lines(name, entry)) for name, entry in entries.items())
    return HEAD + "\n".join(blocks)


def scalar(value: object) -> str:
    if isinstance(value, bool | int | float):
        return str(value).lower()
    return str(value) if _PLAIN.fullmatch(str(value)) else quoted(str(value))


def fits_in_env_file(value: str) -> bool:
    """Whether `.env` gives the value back unchanged. It strips spaces, and an empty value there is the same as none."""
    return bool(value) and value == value.strip() and "\r" not in value and "\0" not in value


def is_reserved(variable: str) -> bool:
    """Whether the firewall would take a variable of this name in `.env` for one of its own."""
    name = variable.upper()
    is_setting = name.removesuffix(FILE_SUFFIX).lower() in Settings.model_fields
    return is_setting or name in proxies.VARIABLES or name.startswith(_RESERVED_PREFIXES)


def is_one_server_setting(variable: str) -> bool:
    """Whether the daemon refuses it beside SERVERS_PATH."""
    setting = variable.removesuffix(FILE_SUFFIX).lower()
    return variable.isupper() and setting in Settings.model_fields and is_for_one_server(setting)


def variable_name(server: str, key: str, value: str, taken: Mapping[str, str]) -> str:
    """A name in `.env` for the server's `key`. `taken` has the variables of the environment and of `.env`."""
    prefix, base = (re.sub(r"[^A-Z0-9]+", "_", text.upper()).strip("_") for text in (server, key))
    if not f"{base}_".startswith(f"{prefix}_"):
        base = f"{prefix}_{base}".strip("_")
    if not base[:1].isalpha() or is_reserved(base):
        base = f"SERVER_{base}"
    name, number = base, 1
    while taken.get(name, value) != value or name + FILE_SUFFIX in taken:
        number += 1
        name = f"{base}_{number}"
    return name


def with_keys(server: NewServer, keys: Mapping[str, str], taken: Mapping[str, str]) -> NewServer:
    """With these values in its entry. A secret goes to `.env`."""
    entry, variables = dict(server.entry), dict(server.variables)
    for key, value in keys.items():
        if is_secret(key):
            variables[name := variable_name(server.name, key, value, {**taken, **variables})] = value
            entry[key] = f"${{{name}}}"
        else:
            entry[key] = escaped(value)
    return NewServer(server.name, entry, variables)
