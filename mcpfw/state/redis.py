"""The state store of several hosts: Redis or Valkey."""

import asyncio
import hashlib
import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from redis.asyncio import BlockingConnectionPool, Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import ReadOnlyError, RedisError, ResponseError

from mcpfw.state import scripts
from mcpfw.util import log
from mcpfw.util.errors import ConfigError, Unavailable

_FORMAT = "mcpfw:1"
_TIMEOUT_SECONDS = 1.0
_PROBE_SECONDS = 0.25
_CONNECTIONS = 16
_FAULTS = (RedisError, OSError)  # TimeoutError is an OSError


class RedisStore:
    def __init__(self, url: str, namespace: str) -> None:
        self._prefix = f"{_FORMAT}:{hashlib.sha256(namespace.encode()).hexdigest()[:16]}:"
        self._index = f"{self._prefix}added"
        self._entries = f"{self._prefix}entry:"
        try:
            self._pool = BlockingConnectionPool.from_url(url, max_connections=_CONNECTIONS, protocol=2, timeout=None)
            # Set afterwards, since the URL's options would win over arguments.
            self._pool.connection_kwargs.update(
                decode_responses=False,
                encoding="utf-8",
                retry=Retry(NoBackoff(), 0),  # a command whose answer was lost may have been applied
                socket_timeout=None,  # this one uses `wait_for`, which on Python 3.11 can swallow a cancellation
            )
            # This connects to nothing, but checks the URL's options.
            self._pool.make_connection()  # type: ignore[no-untyped-call]
        except (TypeError, ValueError, RedisError):
            raise ConfigError("STATE_URL has an option that the Redis client does not accept") from None
        self._redis = Redis(connection_pool=self._pool)
        self._outage: asyncio.Task[None] | None = None
        self._last_error = ""

    async def get(self, key: str) -> bytes | None:
        value: bytes | None = await self._send("GET", self._entries + key)
        return value

    async def peek(self, key: str, length: int) -> bytes:
        return bytes(await self._send("GETRANGE", self._entries + key, 0, length - 1))

    async def put(self, key: str, value: bytes, ttl: float) -> None:
        await self._send("SET", self._entries + key, value, "PX", _milliseconds(ttl))

    async def swap(self, key: str, expected: bytes, value: bytes) -> bool:
        return bool(await self._run(scripts.SWAP, [key], expected, value))

    async def compare_and_set(self, key: str, expected: bytes | None, value: bytes, ttl: float) -> bool:
        compared = [] if expected is None else [expected]
        return bool(await self._run(scripts.COMPARE_AND_SET, [key], value, _milliseconds(ttl), *compared))

    async def delete(self, key: str, expected: bytes | None = None) -> None:
        await self._run(scripts.DELETE, [key], *([] if expected is None else [expected]))

    async def add(self, key: str, value: bytes, ttl: float, caps: Mapping[str, int]) -> bytes | None:
        pairs = [part for prefix, cap in caps.items() for part in (self._entries + prefix, cap)]
        stored: bytes | None = await self._run(scripts.ADD, [key], value, _milliseconds(ttl), *pairs)
        return stored

    async def added(self, prefix: str, length: int | None = None) -> dict[str, bytes]:
        found = await self._run(scripts.ADDED, [], self._entries + prefix, length - 1 if length else -1)
        return {key.decode().removeprefix(self._entries): value for key, value in found}

    async def move(self, key: str, expected: bytes, new_key: str, value: bytes, ttl: float) -> bool:
        return bool(await self._run(scripts.MOVE, [key, new_key], expected, value, _milliseconds(ttl)))

    async def take_token(self, bucket: str, per_minute: int) -> float:
        key = f"bucket:{hashlib.sha256(bucket.encode('utf-8', 'surrogatepass')).hexdigest()[:32]}"
        return int(await self._run(scripts.TAKE_TOKEN, [key], per_minute)) / 1e6

    async def ping(self) -> None:
        await self._send("PING")

    async def close(self) -> None:
        if self._outage:
            self._outage.cancel()
            await asyncio.wait([self._outage])
        with suppress(*_FAULTS):
            async with asyncio.timeout(_TIMEOUT_SECONDS):
                await self._pool.disconnect()

    async def _run(self, script: str, keys: list[str], *arguments: object) -> Any:
        """The script goes whole each time. It is short, and a restarted server needs no second attempt."""
        names = [self._index, *(self._entries + key for key in keys)]
        return await self._send("EVAL", script, len(names), *names, *arguments)

    async def _send(self, *command: object) -> Any:
        if self._outage is None:
            try:
                return await self._ask(*command)
            except _FAULTS as error:
                self._last_error = type(error).__name__
                # A server that refuses one command is still there. One that is read-only is the wrong server.
                answers = isinstance(error, ResponseError) and not isinstance(error, ReadOnlyError)
                if not answers and self._outage is None:
                    self._outage = asyncio.create_task(self._wait_for_return())
        log.degraded("state_unavailable", error=self._last_error)
        raise Unavailable("the state store cannot be reached")

    async def _ask(self, *command: object) -> Any:
        async with asyncio.timeout(_TIMEOUT_SECONDS):
            return await self._redis.execute_command(*command)  # type: ignore[no-untyped-call]

    async def _wait_for_return(self) -> None:
        """While this runs, operations fail at once, so that no call waits to find out."""
        while self._outage:
            await asyncio.sleep(_PROBE_SECONDS)
            with suppress(*_FAULTS):
                async with asyncio.timeout(_TIMEOUT_SECONDS):
                    await self._pool.disconnect(inuse_connections=False)  # the name may lead elsewhere by now
                await self._ask("DEL", f"{self._prefix}probe")  # a server that holds writes back still answers PING
                self._outage = None
        log.info("state_recovered")


def _milliseconds(seconds: float) -> int:
    return max(1, math.ceil(seconds * 1000))
