"""The hash chain. A link is `SCHEME-DIGEST`, where the scheme is `plain` or names the key."""

import hashlib
import re
import sqlite3
from typing import Any, NamedTuple

import orjson

from mcpfw.audit.records import FORMAT_1_FIELDS, Record
from mcpfw.util.errors import ConfigError

PLAIN = "plain"
Row = tuple[Any, ...]  # the id, a record's fields, the link

_NO_LATER_FIELDS = (None,) * (len(Record._fields) - FORMAT_1_FIELDS)
_LINK = re.compile(r"(plain|[0-9a-f]{8})-[0-9a-f]{64}")


class Head(NamedTuple):
    """A place in the chain. Its link vouches for every record up to it."""

    id: int
    link: str

    def __str__(self) -> str:
        return f"{self.id}:{self.link}"


START = Head(0, "")


def scheme_of(link: object) -> str | None:
    found = _LINK.fullmatch(link) if isinstance(link, str) else None
    return found[1] if found else None


def text_or_bytes(raw: bytes) -> str | bytes:
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return b"not UTF-8: " + raw  # an edit, to be named like any other


class Linker:
    def __init__(self, key: str | None) -> None:
        # BLAKE2 is a MAC in one pass, but takes no key above 64 bytes.
        secret = hashlib.sha256(key.encode()).digest() if key else b""
        self._hash = hashlib.blake2b(key=secret, digest_size=32)
        self.scheme = self._digest(("key",))[:8] if key else PLAIN

    def link(self, record_id: int, fields: tuple[object, ...], previous: str) -> str:
        if fields[FORMAT_1_FIELDS:] == _NO_LATER_FIELDS:  # its link was made before those fields existed
            fields = fields[:FORMAT_1_FIELDS]
        return f"{self.scheme}-{self._digest(('record', record_id, previous, *fields))}"

    def seal(self, anchor: Head) -> str:
        """Shows that retention, and nobody else, removed the records up to `anchor`."""
        return f"{self.scheme}-{self._digest(('anchor', *anchor))}"

    def mismatch(self, scheme: str) -> ConfigError:
        state = "is not set" if self.scheme == PLAIN else f"is another key (id {self.scheme})"
        return ConfigError(
            f"the audit is keyed (key id {scheme}), but AUDIT_CHAIN_KEY {state}; "
            "set the key that wrote it, or begin another audit with another AUDIT_DB_PATH"
        )

    def _digest(self, parts: tuple[object, ...]) -> str:
        state = self._hash.copy()
        state.update(orjson.dumps(parts, default=list))  # only an edit puts a BLOB in a row
        return state.hexdigest()


def read_head(connection: sqlite3.Connection) -> Head:
    """The last record, or the anchor once all records have expired."""
    row = connection.execute("SELECT id, link FROM records ORDER BY id DESC LIMIT 1").fetchone()
    row = row or connection.execute("SELECT id, link FROM anchor").fetchone()
    return Head(*row) if row else START
