"""API keys, which the daemon knows only by their hashes, and the file that holds them."""

import fcntl
import hashlib
import io
import os
import re
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from mcpfw.callers.expiry import parse_moment
from mcpfw.config.files import Schema, YamlFile
from mcpfw.protocol.messages import ANONYMOUS, Caller
from mcpfw.util.atomic import staged
from mcpfw.util.errors import ConfigError
from mcpfw.util.text import HOLDER_NAME, HOLDER_NAME_RULE

PREFIX = "mcpfw_key_"

_ENTRY = {
    "type": "object",
    "additionalProperties": False,
    "required": ["sha256"],
    "properties": {
        "sha256": {"type": "string", "pattern": "^[0-9a-f]{64}$"},
        "groups": {"type": "array", "items": {"type": "string", "minLength": 1}},
        "expires": {},  # `parse_moment` checks it, and has the better message
    },
}
_FILE = {
    "type": "object",
    "additionalProperties": False,
    "required": ["version"],
    "properties": {"version": {"enum": [1]}, "callers": {"type": ["object", "null"], "additionalProperties": _ENTRY}},
}

Entries = dict[str, dict[str, Any]]


def new_key() -> str:
    return PREFIX + secrets.token_hex(32)


def key_hash(key: str) -> str:
    return hashlib.sha256(key.encode("utf-8", "surrogatepass")).hexdigest()


def name_problem(name: str) -> str | None:
    if not re.fullmatch(HOLDER_NAME, name):
        return HOLDER_NAME_RULE
    return "is the name of callers who have not signed in" if name.casefold() == ANONYMOUS.name else None


class ApiKeys:
    def __init__(self, path: Path) -> None:
        entries = read_entries(path)
        self.by_name = {name: Caller(name, tuple(entry.get("groups", ()))) for name, entry in entries.items()}
        self.expiry_by_name = {
            name: parse_moment(entry["expires"]).timestamp() for name, entry in entries.items() if "expires" in entry
        }
        self.hash_by_name: dict[str, str] = {name: entry["sha256"] for name, entry in entries.items()}
        self._by_hash = {entry["sha256"]: self.by_name[name] for name, entry in entries.items()}

    def holder_of(self, key: str) -> Caller | None:
        """The key may have expired."""
        return self._by_hash.get(key_hash(key))  # the look-up's timing can tell of a hash only


def read_entries(path: Path) -> Entries:
    file = YamlFile.read(path)
    if file.value is None:
        return {}
    file.check(Schema(_FILE))
    entries: Entries = file.value.get("callers") or {}
    holders: dict[str, str] = {}
    for name, entry in entries.items():
        if problem := name_problem(name):
            raise file.error(["callers", name], problem)
        if (first := holders.setdefault(entry["sha256"], name)) != name:
            raise file.error(["callers", name], f"has the same key as {first}; give each caller its own")
        if "expires" in entry:
            try:
                parse_moment(entry["expires"])
            except ValueError as error:
                raise file.error(["callers", name, "expires"], str(error)) from None
    return entries


@contextmanager
def editing(path: Path) -> Iterator[Entries]:
    """Save the entries if the block ends well. Editors take turns, or one could bring back a key just revoked."""
    try:
        with ExitStack() as stack:
            folder = os.open(path.resolve().parent, os.O_RDONLY)
            stack.callback(os.close, folder)
            fcntl.flock(folder, fcntl.LOCK_EX)
            entries = read_entries(path) if path.exists() else {}
            yield entries
            content, yaml = io.BytesIO(), YAML()
            yaml.width = 120
            yaml.dump({"version": 1, "callers": entries}, content)
            stack.enter_context(staged(path, content.getvalue()))
    except OSError as error:
        raise ConfigError(f"{path}: cannot be written: {error.strerror}") from None
