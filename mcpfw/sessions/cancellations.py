"""A 2025 client cancels a request with a notification, and may leave that request's connection open."""

import time

from mcpfw.sessions.keys import hashed_key
from mcpfw.state.store import Store

_KEPT_SECONDS = 10  # long enough, since a waiting call checks several times a second


class Cancellations:
    """Those of one caller in one session."""

    def __init__(self, store: Store, caller: str, session_id: str | None) -> None:
        self._store, self._caller, self._session_id = store, caller, session_id

    async def note(self, request_id: object) -> None:
        await self._store.put(self._key(request_id), repr(time.time()).encode(), _KEPT_SECONDS)

    async def came_since(self, request_id: object, moment: float) -> bool:
        noted = await self._store.get(self._key(request_id))
        return noted is not None and float(noted) >= moment

    def _key(self, request_id: object) -> str:
        return hashed_key("cancelled", self._caller, self._session_id, request_id)
