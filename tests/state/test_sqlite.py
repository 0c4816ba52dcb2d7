"""What only the SQLite store has to do."""

import pytest

from mcpfw.state.sqlite import SqliteStore
from mcpfw.util.errors import Unavailable


async def test_damage_that_has_no_sqlite_code_is_unavailable_and_is_not_quoted(tmp_path, capsys):
    store = SqliteStore(tmp_path / "state.db")
    await store.put("k", b"sentinel\xff", 60)
    await store._run(lambda db: db.execute("UPDATE entries SET value = CAST(value AS TEXT)"))
    with pytest.raises(Unavailable) as raised:
        await store.get("k")
    assert "sentinel" not in str(raised.value) + capsys.readouterr().err
    await store.close()
