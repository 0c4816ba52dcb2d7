"""A state store that lasts as long as the process: for commands that run no daemon, and for plugins' tests."""

import time
from collections.abc import Mapping


class MemoryStore:
    def __init__(self) -> None:
        self._entries: dict[str, tuple[bytes, float]] = {}  # the value, and when it expires

    async def get(self, key: str) -> bytes | None:
        value, expires = self._entries.get(key, (None, 0.0))
        return value if expires > time.time() else None

    async def peek(self, key: str, length: int) -> bytes:
        return (await self.get(key) or b"")[:length]

    async def put(self, key: str, value: bytes, ttl: float) -> None:
        self._entries[key] = value, time.time() + ttl

    async def swap(self, key: str, expected: bytes, value: bytes) -> bool:
        if matches := await self.get(key) == expected:
            self._entries[key] = value, self._entries[key][1]
        return matches

    async def compare_and_set(self, key: str, expected: bytes | None, value: bytes, ttl: float) -> bool:
        if matches := await self.get(key) == expected:
            await self.put(key, value, ttl)
        return matches

    async def delete(self, key: str, expected: bytes | None = None) -> None:
        if expected is None or await self.get(key) == expected:
            self._entries.pop(key, None)

    async def add(self, key: str, value: bytes, ttl: float, caps: Mapping[str, int]) -> bytes | None:
        if (present := await self.get(key)) is not None:
            return present
        for prefix, cap in caps.items():
            if len(await self.added(prefix)) >= cap:
                return None
        await self.put(key, value, ttl)
        return value

    async def added(self, prefix: str, length: int | None = None) -> dict[str, bytes]:
        now, entries = time.time(), self._entries.items()
        return {key: value[:length] for key, (value, ends) in entries if key.startswith(prefix) and ends > now}

    async def move(self, key: str, expected: bytes, new_key: str, value: bytes, ttl: float) -> bool:
        if matches := await self.get(key) == expected:
            del self._entries[key]
            await self.put(new_key, value, ttl)
        return matches

    async def ping(self) -> None:
        """It is always there."""

    async def close(self) -> None:
        self._entries.clear()
