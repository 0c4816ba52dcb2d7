"""What the daemon asks of a state store."""

from collections.abc import Mapping
from typing import Protocol, runtime_checkable


class Store(Protocol):
    """Keys that expire. Each operation is atomic, and raises `Unavailable` if the store cannot be reached."""

    async def get(self, key: str) -> bytes | None: ...

    async def peek(self, key: str, length: int) -> bytes:
        """The start of the value. It is empty if the key is missing."""
        ...

    async def put(self, key: str, value: bytes, ttl: float) -> None: ...

    async def swap(self, key: str, expected: bytes, value: bytes) -> bool:
        """Replace the value if it is `expected`, and say whether it was. The key expires when it would have."""
        ...

    async def compare_and_set(self, key: str, expected: bytes | None, value: bytes, ttl: float) -> bool:
        """Like `put`, but only if the key holds `expected` (None: if it is missing). Says whether it did."""
        ...

    async def delete(self, key: str, expected: bytes | None = None) -> None:
        """Remove the key; with `expected`, only if that is its value."""
        ...

    async def add(self, key: str, value: bytes, ttl: float, caps: Mapping[str, int]) -> bytes | None:
        """Put the key if it is missing, and give the value that it then has.

        Gives None instead if, for some prefix in `caps`, that many keys that were added this way start with it.
        """
        ...

    async def added(self, prefix: str, length: int | None = None) -> dict[str, bytes]:
        """The keys with this prefix that `add` put. With `length`, only the start of each value."""
        ...

    async def move(self, key: str, expected: bytes, new_key: str, value: bytes, ttl: float) -> bool:
        """If `key` holds `expected`, remove it and put `new_key`. Says whether it did."""
        ...

    async def ping(self) -> None: ...

    async def close(self) -> None: ...


@runtime_checkable
class Buckets(Protocol):
    """A store that is quick enough to count every call."""

    async def take_token(self, bucket: str, per_minute: int) -> float:
        """Take one token and give 0, or give the seconds until there is one."""
        ...
