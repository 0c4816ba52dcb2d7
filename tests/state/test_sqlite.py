"""What only the SQLite store has to do."""

import asyncio
import threading

import pytest

from mcpfw.state.sqlite import _PUT, SqliteStore
from mcpfw.util.errors import Unavailable
from tests.support.waiting import eventually


async def test_damage_that_has_no_sqlite_code_is_unavailable_and_is_not_quoted(tmp_path, capsys):
    store = SqliteStore(tmp_path / "state.db")
    await store.put("k", b"sentinel\xff", 60)
    await store._run(lambda db: db.execute("UPDATE entries SET value = CAST(value AS TEXT)"))
    with pytest.raises(Unavailable) as raised:
        await store.get("k")
    assert "sentinel" not in str(raised.value) + capsys.readouterr().err
    await store.close()


async def test_a_read_sees_a_write_whose_task_was_cancelled(tmp_path):
    store, started, gate = SqliteStore(tmp_path / "state.db"), threading.Event(), threading.Event()
    writing = asyncio.create_task(
        store._run(lambda db: (started.set(), gate.wait(), db.execute(_PUT, ("k", b"v", 1e18))))
    )
    await eventually(started.is_set)
    writing.cancel()
    reading = asyncio.create_task(store.get("k"))
    await asyncio.sleep(0)
    gate.set()
    assert await reading == b"v"
    await store.close()


@pytest.mark.parametrize("size", [0, 65536, 65537])
async def test_a_value_of_any_size_is_read_until_it_expires(tmp_path, size):
    store, other = SqliteStore(tmp_path / "state.db"), SqliteStore(tmp_path / "state.db")
    assert await store.get("k") is None
    await other.put("k", b"x" * size, 60)
    assert await store.get("k") == b"x" * size
    await other.put("k", b"x" * size, -1)
    assert await store.get("k") is None
    await store.close()
    await other.close()
