"""A 2025 client gives up by sending a notification, and may leave its connection open."""

import hashlib
import time

from mcpfw.protocol import headers, wirejson
from mcpfw.protocol.messages import Call
from mcpfw.state.store import Store

_SECONDS = 10  # a held call looks far more often


class Cancellations:
    def __init__(self, store: Store) -> None:
        self._store = store

    async def note(self, notification: Call) -> None:
        await self._store.put(
            _key(notification, notification.params.get("requestId")), repr(time.time()).encode(), _SECONDS
        )

    async def came_since(self, call: Call, moment: float) -> bool:
        noted = await self._store.get(_key(call, call.id))
        return noted is not None and float(noted) >= moment


def _key(call: Call, request_id: object) -> str:
    parts = [call.caller.name, call.headers.get(headers.SESSION_KEY), request_id]
    return f"cancelled:{hashlib.sha256(wirejson.encode(parts)).hexdigest()}"
