import sqlite3

import pytest

from mcpfw.util import database
from mcpfw.util.errors import ConfigError


def test_a_connection_that_fails_its_check_is_closed(tmp_path):
    seen = []

    def refuse(connection):
        seen.append(connection)
        raise ConfigError("refused")

    with pytest.raises(ConfigError, match="refused"):
        database.connect(tmp_path / "some.db", [["CREATE TABLE notes (text)"]], refuse)
    with pytest.raises(sqlite3.ProgrammingError, match="closed"):
        seen[0].execute("SELECT 1")
