"""A lock for each key."""

import asyncio
from weakref import WeakValueDictionary


class Turns:
    """With it, the tasks that update one store key take turns. Otherwise n of them would need about n * n attempts."""

    def __init__(self) -> None:
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def at(self, key: str) -> asyncio.Lock:
        return self._locks.setdefault(key, asyncio.Lock())
