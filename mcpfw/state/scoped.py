"""One server's part of the state store."""

from collections.abc import Mapping

from mcpfw.protocol.paths import DEFAULT_SERVER
from mcpfw.state.store import Store


def key_prefix(server: str) -> str:
    """The default server's keys have no prefix, as version 1 of the state format requires."""
    return "" if server == DEFAULT_SERVER else f"server:{server}:"


class ScopedStore:
    """Puts the server's prefix before every key."""

    def __init__(self, store: Store, server: str) -> None:
        self._store = store
        self._prefix = key_prefix(server)

    async def get(self, key: str) -> bytes | None:
        return await self._store.get(self._prefix + key)

    async def peek(self, key: str, length: int) -> bytes:
        return await self._store.peek(self._prefix + key, length)

    async def put(self, key: str, value: bytes, ttl: float) -> None:
        await self._store.put(self._prefix + key, value, ttl)

    async def swap(self, key: str, expected: bytes, value: bytes) -> bool:
        return await self._store.swap(self._prefix + key, expected, value)

    async def compare_and_set(self, key: str, expected: bytes | None, value: bytes, ttl: float) -> bool:
        return await self._store.compare_and_set(self._prefix + key, expected, value, ttl)

    async def delete(self, key: str, expected: bytes | None = None) -> None:
        await self._store.delete(self._prefix + key, expected)

    async def add(self, key: str, value: bytes, ttl: float, caps: Mapping[str, int]) -> bytes | None:
        own_caps = {self._prefix + prefix: cap for prefix, cap in caps.items()}
        return await self._store.add(self._prefix + key, value, ttl, own_caps)

    async def added(self, prefix: str, length: int | None = None) -> dict[str, bytes]:
        found = await self._store.added(self._prefix + prefix, length)
        return {key.removeprefix(self._prefix): value for key, value in found.items()}

    async def move(self, key: str, expected: bytes, new_key: str, value: bytes, ttl: float) -> bool:
        return await self._store.move(self._prefix + key, expected, self._prefix + new_key, value, ttl)

    async def ping(self) -> None:
        await self._store.ping()

    async def close(self) -> None:
        """Other servers share the store, so whoever opened it closes it."""
