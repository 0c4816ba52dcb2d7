"""A 2025 client cancels a request with a notification, and may leave that request's connection open."""

import asyncio
import time
from contextlib import suppress

from mcpfw.sessions.keys import hashed_key
from mcpfw.sessions.memory import SessionMemory
from mcpfw.util.errors import Unavailable

_KEPT_SECONDS = 10  # long enough, since a waiting call checks several times a second
# The write to the store goes on for so long after its client has hung up. A slow store must not collect such writes.
_AFTER_HANG_UP_SECONDS = 1.0


class Cancellations:
    """Those of one caller in one session."""

    def __init__(self, memory: SessionMemory, caller: str, session_id: str | None) -> None:
        self._memory, self._caller, self._session_id = memory, caller, session_id

    async def note(self, request_id: object) -> None:
        key, now = self._key(request_id), time.time()
        self._memory.cancelled_at.put(key, now)
        telling = asyncio.create_task(self._tell_other_workers(key, now))
        try:
            await asyncio.shield(telling)
        except asyncio.CancelledError:
            asyncio.get_running_loop().call_later(_AFTER_HANG_UP_SECONDS, telling.cancel)
            raise

    async def _tell_other_workers(self, key: str, moment: float) -> None:
        with suppress(Unavailable):  # the server must still hear of it
            await self._memory.store.put(key, repr(moment).encode(), _KEPT_SECONDS)

    async def came_since(self, request_id: object, moment: float) -> bool:
        key = self._key(request_id)
        if (self._memory.cancelled_at.get(key) or 0) >= moment:
            return True
        noted = await self._memory.store.get(key)
        return noted is not None and float(noted) >= moment

    def _key(self, request_id: object) -> str:
        return hashed_key("cancelled", self._caller, self._session_id, request_id)
