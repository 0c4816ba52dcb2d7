import asyncio

import pytest

from mcpfw.state import sqlite
from tests.support.waiting import eventually

VALUE = b"to be erased"


@pytest.mark.parametrize("way", ["delete", "move", "expire", "write over"])
async def test_a_removed_value_leaves_the_files(tmp_path, monkeypatch, way):
    def on_disk():
        return any(VALUE in path.read_bytes() for path in tmp_path.iterdir())

    swept = way in ("expire", "write over")
    monkeypatch.setattr(sqlite, "_SWEEP_SECONDS", 0.15 if swept else 600)
    store = sqlite.SqliteStore(tmp_path / "state.db")
    await store.add("k", VALUE * 1000, 0.01 if swept else 60, {})
    assert on_disk()
    if way == "delete":
        await store.delete("k")
    elif way == "move":
        await store.move("k", VALUE * 1000, "to", b"x", 60)
    elif way == "write over":
        await asyncio.sleep(0.02)
        await store.add("k", b"x", 60, {})
    await eventually(lambda: not on_disk())
    await store.close()
