"""What the daemon asks of a state store."""

from typing import Protocol


class Store(Protocol):
    """Keys that expire. Each operation is atomic, and raises `Unavailable` if the store cannot be reached."""

    async def get(self, key: str) -> bytes | None: ...

    async def put(self, key: str, value: bytes, ttl: float) -> None: ...

    async def swap(self, key: str, expected: bytes, value: bytes) -> bool:
        """Replace the value if it is `expected`, and say whether it was. The key expires when it would have."""
        ...

    async def close(self) -> None: ...
