"""Following the chain, to find what was changed."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

from mcpfw.audit.chain import PLAIN, START, Head, Linker, Row, read_head, scheme_of, text_or_bytes
from mcpfw.audit.records import COLUMNS, SCHEMA
from mcpfw.util.database import reading

_PAGE = 5000


class Walk:
    """Checks rows in the order of their ids. Each check gives its fault, or None."""

    def __init__(self, linker: Linker) -> None:
        self._linker = linker
        self._plain = Linker(None)
        self._keyed = False
        self.at = START
        self.last_unkeyed: Head | None = None

    def skip_to_anchor(self, connection: sqlite3.Connection) -> str | None:
        row = connection.execute("SELECT id, link, seal FROM anchor").fetchone()
        if row is None or row[0] <= self.at.id:
            return None
        anchor = Head(row[0], row[1])
        sound = self._linker_for(anchor).seal(anchor) == row[2]
        self._reach(anchor)
        return None if sound else f"the anchor is forged: retention did not remove the records up to {anchor.id}"

    def step(self, row: Row) -> str | None:
        before, here = self.at, Head(row[0], row[-1])
        sound = self._linker_for(here).link(here.id, row[1:-1], before.link) == here.link
        self._reach(here)
        if here.id == before.id + 2:
            return f"record {before.id + 1} was removed"
        if here.id > before.id + 2:
            return f"records {before.id + 1} to {here.id - 1} were removed"
        return None if sound else f"record {here.id} was edited or moved"

    def _linker_for(self, head: Head) -> Linker:
        return self._plain if self._is_unkeyed(head) else self._linker

    def _is_unkeyed(self, head: Head) -> bool:
        # Plain links may lead up to keyed ones, and never follow them.
        return not self._keyed and scheme_of(head.link) == PLAIN

    def _reach(self, head: Head) -> None:
        self.at = head
        if self._is_unkeyed(head):
            self.last_unkeyed = head
        elif self._linker.scheme != PLAIN:
            self._keyed = True


class Verification:
    def __init__(self, path: Path, key: str | None, heads: Sequence[Head] = (), unkeyed_until: Head | None = None):
        self._path = path
        self._linker = Linker(key)
        self._walk = Walk(self._linker)
        self._unkeyed_until = unkeyed_until
        self._unmet = {head.id: head for head in heads}
        self.count = 0
        self.expired: list[Head] = []  # the given heads whose records retention has removed

    @property
    def head(self) -> Head:
        return self._walk.at

    def faults(self) -> Iterator[str]:
        """Raises `ConfigError` if the key is not the audit's."""
        with reading(self._path, SCHEMA) as connection:
            connection.text_factory = text_or_bytes
            self._check_key(connection)
            yield from filter(None, self._follow(connection))
        for head in self._unmet.values():
            if head.id > self.head.id:
                yield f"the tail was cut: the audit ends at record {self.head.id}, but once reached {head.id}"
            else:
                self.expired.append(head)
        unkeyed = self._walk.last_unkeyed
        # Anyone can write plain links, and the firewall then builds on them. So the file cannot vouch for them.
        if self._linker.scheme != PLAIN and unkeyed and unkeyed != self._unkeyed_until:
            yield (
                f"the records up to {unkeyed.id} are not keyed, so they may have been rewritten; if the key was added "
                "after them, give --unkeyed-until the head that was logged then as audit_key_added"
            )

    def _follow(self, connection: sqlite3.Connection) -> Iterator[str | None]:
        end, walk = read_head(connection).id, self._walk
        query = f"SELECT {COLUMNS} FROM records WHERE id > ? ORDER BY id LIMIT {_PAGE}"
        while True:
            # One short snapshot for each page: a long one would keep the write-ahead log from being reused.
            with connection, closing(connection.cursor()) as cursor:
                cursor.execute("BEGIN")
                faults = [walk.skip_to_anchor(connection), self._meet()]
                if (
                    not self.count
                    and (stray := cursor.execute("SELECT min(id) FROM records").fetchone()[0]) is not None
                ):
                    faults.append(f"record {stray} was added before the chain's start" if stray <= walk.at.id else None)
                rows = cursor.execute(query, [walk.at.id]).fetchall()
            yield from faults
            for row in rows:
                self.count += 1
                yield walk.step(row)
                yield self._meet()
            if not rows or walk.at.id >= end:
                return

    def _meet(self) -> str | None:
        given = self._unmet.pop(self.head.id, None)
        if given and given != self.head:
            return f"record {given.id} does not have the given link: the chain was rewritten at or before it"
        return None

    def _check_key(self, connection: sqlite3.Connection) -> None:
        scheme, ours = scheme_of(read_head(connection).link), self._linker.scheme
        if scheme is None or scheme in (PLAIN, ours):
            return
        # If any link names our key, the key is right and the last link was edited.
        query = "SELECT 1 FROM records WHERE link GLOB ? LIMIT 1"
        if ours == PLAIN or not connection.execute(query, [f"{ours}-*"]).fetchone():
            raise self._linker.mismatch(scheme)
