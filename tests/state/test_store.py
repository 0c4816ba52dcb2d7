"""The `Store` protocol, which each kind of store must keep."""

import asyncio
from contextlib import nullcontext

import pytest

from mcpfw.state.memory import MemoryStore
from mcpfw.state.redis import RedisStore
from mcpfw.state.scoped import ScopedStore
from mcpfw.state.sqlite import SqliteStore
from tests.support.redis import redis_server

LONG, BRIEF = 60, 0.02


@pytest.fixture(params=["sqlite", "redis", "memory", "scoped"])
async def store(request, tmp_path):
    async with redis_server() if request.param == "redis" else nullcontext() as server:
        opened = RedisStore(server.url, "upstream") if server else SqliteStore(tmp_path / "state.db")
        await opened.ping()
        yield {"memory": MemoryStore(), "scoped": ScopedStore(opened, "files")}.get(request.param, opened)
        await opened.close()


async def test_put_replaces_and_keeps_any_bytes(store):
    assert await store.get("k") is None
    for value in (bytes(range(256)), b""):
        await store.put("k", value, LONG)
        assert await store.get("k") == value


async def test_an_expired_key_is_gone_for_every_operation(store):
    await store.add("q:k", b"old", BRIEF, {"q:": 1})
    await asyncio.sleep(2 * BRIEF)
    assert (await store.get("q:k"), await store.added("q:")) == (None, {})
    assert not await store.swap("q:k", b"old", b"new")
    assert not await store.move("q:k", b"old", "to", b"new", LONG)
    assert await store.add("q:k", b"new", LONG, {"q:": 1}) == b"new"


async def test_swap_keeps_the_expiry(store):
    await store.put("k", b"a", 0.3)
    assert await store.swap("k", b"a", b"b")
    await asyncio.sleep(0.32)
    assert await store.get("k") is None


@pytest.mark.parametrize(("expected", "left"), [(None, None), (b"a", None), (b"b", b"a"), (b"", b"a")])
async def test_delete_heeds_the_expected_value(store, expected, left):
    await store.put("k", b"a", LONG)
    await store.delete("k", expected)
    assert await store.get("k") == left


async def test_add_heeds_each_cap_but_gives_a_present_value(store):
    async def add(key, value=b"v"):
        return await store.add(key, value, LONG, {"q:": 2, key[:4]: 1})

    assert [await add(key) for key in ("q:a:1", "q:a:2", "q:b:1", "q:c:1")] == [b"v", None, b"v", None]
    assert await add("q:a:1", b"other") == b"v"
    assert await store.added("q:") == {"q:a:1": b"v", "q:b:1": b"v"}
    await store.delete("q:a:1")
    assert await add("q:c:1", b"long") == b"long"
    assert await store.added("q:", 2) == {"q:b:1": b"v", "q:c:1": b"lo"}
    await store.move("q:b:1", b"v", "done", b"v", LONG)
    assert await add("q:a:2") == b"v"


@pytest.mark.parametrize("prefix", ["q%", "q_", "q*", "q?", "Q:"])
async def test_a_prefix_is_no_pattern(store, prefix):
    await store.add("q:1", b"v", LONG, {"q:": 1})
    assert await store.added(prefix) == {}


async def test_one_of_many_swaps_wins(store):
    await store.put("k", b"open", LONG)
    won = await asyncio.gather(*(store.swap("k", b"open", b"%d" % n) for n in range(10)))
    assert (sum(won), await store.get("k")) == (1, b"%d" % won.index(True))


async def test_one_of_many_moves_wins(store):
    await store.put("k", b"v", LONG)
    assert not await store.move("k", b"other", "to", b"x", LONG)
    won = await asyncio.gather(*(store.move("k", b"v", "to", b"%d" % n, LONG) for n in range(10)))
    assert (sum(won), await store.get("k"), await store.get("to")) == (1, None, b"%d" % won.index(True))


async def test_many_adds_agree_and_keep_to_the_cap(store):
    assert len(set(await asyncio.gather(*(store.add("k", b"%d" % n, LONG, {"k": 5}) for n in range(10))))) == 1
    added = await asyncio.gather(*(store.add(f"q:{n}", b"v", LONG, {"q:": 3}) for n in range(10)))
    assert added.count(b"v") == len(await store.added("q:")) == 3


async def test_compare_and_set_tells_missing_from_empty_and_sets_a_new_expiry(store):
    assert not await store.compare_and_set("k", b"", b"a", LONG)
    assert await store.compare_and_set("k", None, b"", LONG)
    assert not await store.compare_and_set("k", None, b"a", LONG)
    assert await store.compare_and_set("k", b"", b"a", BRIEF)
    await asyncio.sleep(2 * BRIEF)
    assert not await store.compare_and_set("k", b"a", b"b", LONG)
    won = await asyncio.gather(*(store.compare_and_set("k", None, b"%d" % n, LONG) for n in range(10)))
    assert (sum(won), await store.get("k")) == (1, b"%d" % won.index(True))


async def test_servers_do_not_see_each_others_keys_and_the_default_one_has_no_prefix(store):
    default, mail = ScopedStore(store, "default"), ScopedStore(store, "mail")
    assert [await part.add("q:1", name, LONG, {"q:": 1}) for part, name in [(default, b"d"), (mail, b"m")]] == [
        b"d",
        b"m",
    ]
    assert (await default.added("q:"), await mail.added("q:")) == ({"q:1": b"d"}, {"q:1": b"m"})
    assert (await store.get("q:1"), await store.get("server:mail:q:1")) == (b"d", b"m")


async def test_peek_gives_the_start_of_a_value(store):
    assert await store.peek("k", 3) == b""
    for value in (bytes(range(256)), b"\xff", b""):
        await store.put("k", value, LONG)
        assert await store.peek("k", 3) == value[:3]
