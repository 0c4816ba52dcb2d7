"""Opening the SQLite files, and bringing their schemas up to date."""

import os
import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from mcpfw.util.errors import ConfigError

Migrations = Sequence[Sequence[str]]  # the statements at index n lead from schema version n to n + 1


class DatabaseSchema(NamedTuple):
    """What a reader needs to know. It must not change the file, so it sees an older one through a temporary view."""

    migrations: Migrations
    views: Mapping[int, str]  # by schema version: the statement that makes such a file read like the latest


def connect(
    path: Path, migrations: Migrations, check: Callable[[sqlite3.Connection], None] | None = None
) -> sqlite3.Connection:
    """A connection in autocommit mode. The file is made if it is missing, readable by its owner only.

    If `check` raises, no migration is committed, so the release that wrote the file can still open it.
    """
    try:
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            os.close(os.open(path, os.O_CREAT | os.O_RDWR, 0o600))
        connection = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
        with ExitStack() as on_failure:
            on_failure.callback(connection.close)
            connection.execute("PRAGMA journal_mode = WAL")
            # In WAL mode this survives a killed process; a power cut can lose the last moments.
            connection.execute("PRAGMA synchronous = NORMAL")
            with connection:
                connection.execute("BEGIN IMMEDIATE")
                for statements in migrations[_version(connection, path, migrations) :]:
                    for statement in statements:
                        connection.execute(statement)
                connection.execute(f"PRAGMA user_version = {len(migrations)}")
                if check:
                    check(connection)
            on_failure.pop_all()
    except (OSError, sqlite3.Error) as error:
        raise ConfigError(f"{path}: cannot be opened ({error}); check AUDIT_DB_PATH and its folder's rights") from None
    return connection


def connect_to_read(path: Path, schema: DatabaseSchema) -> sqlite3.Connection:
    try:
        connection = sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True, isolation_level=None)
        version = _version(connection, path, schema.migrations)
        if version in schema.views:
            connection.execute("PRAGMA temp_store = MEMORY")
            connection.execute(schema.views[version])
        elif version < len(schema.migrations):
            raise ConfigError(f"{path}: is not a database of this release; `mcpfw serve` makes or upgrades it")
    except sqlite3.Error as error:
        advice = "run this in the firewall's folder, once `mcpfw serve` has run there, or check AUDIT_DB_PATH"
        raise ConfigError(f"{path}: cannot be read ({error}); {advice}") from None
    return connection


@contextmanager
def reading(path: Path, schema: DatabaseSchema) -> Iterator[sqlite3.Connection]:
    """A read-only connection, on which a damaged file is a `ConfigError`."""
    with closing(connect_to_read(path, schema)) as connection:
        try:
            yield connection
        except sqlite3.Error as error:
            raise ConfigError(f"{path}: is damaged or cannot be read ({error})") from None


def can_write(path: Path, seconds: float) -> bool:
    """Whether a commit succeeds within `seconds`. It rewrites one page as it was."""
    try:
        uri = f"{path.absolute().as_uri()}?mode=rw"
        with closing(sqlite3.connect(uri, seconds, uri=True, isolation_level=None)) as connection:
            connection.execute("PRAGMA synchronous = NORMAL")
            with connection:
                connection.execute("BEGIN IMMEDIATE")
                (version,) = connection.execute("PRAGMA user_version").fetchone()
                connection.execute(f"PRAGMA user_version = {version}")
    except sqlite3.Error:
        return False
    return True


class OpenFiles:
    """SQLite goes on writing to a file that has been deleted, where nobody can read it. This notices."""

    def __init__(self, path: Path) -> None:
        """Make it while a connection to `path` is open."""
        self._path, self._log_path = str(path), f"{path.resolve()}-wal"
        self._identity = self._read_identity()

    def are_in_place(self) -> bool:
        try:
            return self._read_identity() == self._identity
        except OSError:
            return False

    def _read_identity(self) -> tuple[int, int, bool]:
        main, write_ahead_log = os.stat(self._path), os.stat(self._log_path)  # noqa: PTH116
        return main.st_ino, write_ahead_log.st_ino, main.st_size > 0


def is_busy(error: sqlite3.Error) -> bool:
    return error.sqlite_errorcode & 0xFF == sqlite3.SQLITE_BUSY


def _version(connection: sqlite3.Connection, path: Path, migrations: Migrations) -> int:
    version: int = connection.execute("PRAGMA user_version").fetchone()[0]
    if version > len(migrations):
        raise ConfigError(f"{path}: was written by a later release (schema version {version}); upgrade mcpfw")
    return version
