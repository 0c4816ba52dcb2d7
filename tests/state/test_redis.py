"""What only the Redis store has to do."""

import asyncio

import pytest

from mcpfw.state import redis
from mcpfw.util.errors import ConfigError, Unavailable
from tests.support.redis import redis_server
from tests.support.waiting import eventually


@pytest.fixture
async def server():
    async with redis_server() as running:
        yield running


@pytest.fixture
async def store(server, monkeypatch):
    monkeypatch.setattr(redis, "_PROBE_SECONDS", 0.01)
    opened = redis.RedisStore(server.url, "upstream")
    yield opened
    await opened.close()


async def test_keys_are_versioned_expire_and_belong_to_one_upstream(server, store):
    await store.add("q:k", b"v", 60, {"q:": 1})
    await store.take_token("caller", 1)
    keys = await server.command("KEYS", "*")
    assert [(key[:8], await server.command("TTL", key) > 0) for key in keys] == [(b"mcpfw:1:", True)] * 3
    other = redis.RedisStore(server.url, "another upstream")
    assert (await other.get("q:k"), await other.added("q:"), await other.take_token("caller", 1)) == (None, {}, 0)
    await other.close()


async def test_a_bucket_gives_its_allowance_and_no_more(store):
    waits = await asyncio.gather(*(store.take_token("caller", 7) for _ in range(50)))
    assert waits.count(0) == 7
    assert max(waits) <= 60 / 7


async def test_a_hanging_server_is_waited_for_once_and_nothing_is_sent_twice(server, store, monkeypatch):
    await store.put("k", b"open", 60)
    server.freeze()
    with monkeypatch.context() as patch, pytest.raises(Unavailable):
        patch.setattr(redis, "_TIMEOUT_SECONDS", 0.05)
        await store.swap("k", b"open", b"used")
    with pytest.raises(Unavailable):
        store.get("k").send(None)  # it fails before its first wait
    server.thaw()
    await eventually(lambda: store._outage is None)
    assert await store.get("k") == b"used"
    assert (await server.command("INFO", "commandstats"))["cmdstat_eval"]["calls"] == 1


async def test_a_cancellation_is_never_swallowed(store):
    for turns in range(1, 12):
        await store.ping()
        task = asyncio.create_task(store.get("k"))
        for _ in range(turns):
            await asyncio.sleep(0)
        asked = task.cancel()
        await asyncio.wait([task])
        assert task.cancelled() == asked


async def test_a_full_server_refuses_writes_whole_and_still_reads(server, store):
    await store.put("k", b"v", 60)
    await server.command("CONFIG", "SET", "maxmemory", 1)
    with pytest.raises(Unavailable):
        await store.move("k", b"v", "to", b"x", 60)
    assert (await store.get("k"), await store.get("to")) == (b"v", None)


@pytest.mark.parametrize("option", ["colour=red", "socket_timeout=soon"])
def test_a_bad_option_is_a_fault_in_the_settings(option):
    with pytest.raises(ConfigError, match="STATE_URL"):
        redis.RedisStore(f"redis://127.0.0.1:1?{option}", "upstream")


@pytest.mark.parametrize("option", ["decode_responses=true", "encoding=utf-16", "socket_timeout=0.000001"])
async def test_an_option_in_the_url_does_not_change_how_the_store_speaks(server, store, option):
    other = redis.RedisStore(f"{server.url}?{option}", "upstream")
    await store.add("q:k", b"\xff", 60, {})
    assert (await other.get("q:k"), await other.added("q:")) == (b"\xff", {"q:k": b"\xff"})
    assert other._pool.make_connection().socket_timeout is None
    await other.close()
