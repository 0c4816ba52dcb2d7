"""Remembers which request a later result belongs to: on a resumed 2025 stream, or through a task."""

import hashlib
from typing import Any, NamedTuple

from mcpfw.protocol import headers, wirejson
from mcpfw.protocol.jsonrpc import RequestId
from mcpfw.protocol.messages import Call, on_behalf_of
from mcpfw.protocol.refusals import Refusal, Refused
from mcpfw.protocol.revisions import OPEN_STREAM, TASK_METHODS
from mcpfw.protocol.tree import value_at
from mcpfw.state.store import Store

_STREAM_SECONDS = 3600
_TASK_SECONDS = 7 * 86400
_AMBIGUOUS = wirejson.encode(["(ambiguous)", None])


class Asker(NamedTuple):
    """The request that a reply answers."""

    call: Call
    id: RequestId | None


class Origins:
    """Keys are hashes, since ids are chosen by the agent or the upstream. Each is scoped to its caller."""

    def __init__(self, store: Store) -> None:
        self._store = store

    async def asker_of(self, call: Call) -> Asker:
        """Raises `Refused` for a task that this caller did not start through the firewall."""
        if call.method in TASK_METHODS:
            known = await self._store.get(_key("task", call.caller.name, call.target))
            if known is None:
                raise Refused(Refusal.INVALID_ARGUMENTS, "no such task was started through this firewall")
            return Asker(on_behalf_of(call, *_decode(known)), call.id)
        if call.method == OPEN_STREAM and headers.LAST_EVENT_KEY in call.headers:
            known = await self._store.get(_session_key("event", call, call.headers[headers.LAST_EVENT_KEY]))
            if known is not None:
                return await self.asker_by_id(call, _decode(known)) or Asker(call, None)
        return Asker(call, call.id)

    async def asker_by_id(self, call: Call, request_id: RequestId) -> Asker | None:
        known = await self._store.get(_session_key("request", call, request_id))
        return None if known is None else Asker(on_behalf_of(call, *_decode(known)), request_id)

    async def note_unanswered(self, asker: Asker) -> None:
        await self._note(_session_key("request", asker.call, asker.id), asker.call, _STREAM_SECONDS)

    async def note_event(self, asker: Asker, event_id: bytes) -> None:
        key = _session_key("event", asker.call, event_id.decode())
        await self._store.put(key, wirejson.encode(asker.id), _STREAM_SECONDS)

    async def note_task(self, call: Call, task_id: str) -> None:
        await self._note(_key("task", call.caller.name, task_id), call, _TASK_SECONDS)

    async def _note(self, key: str, call: Call, seconds: float) -> None:
        origin = wirejson.encode([call.method, call.tool])
        # An id that is used twice must not lend one tool's limits and exemptions to another's result.
        await self._store.put(key, origin if await self._store.get(key) in (None, origin) else _AMBIGUOUS, seconds)


def started_task(call: Call, result: Any) -> str | None:
    """The id of the task that `result` announces."""
    if call.is_modern:
        task_id = result.get("taskId") if result.get("resultType") == "task" else None
    else:
        task_id = value_at(result, "task", "taskId")
    return task_id if isinstance(task_id, str) else None


def _session_key(kind: str, call: Call, identifier: object) -> str:
    return _key(kind, call.caller.name, call.headers.get(headers.SESSION_KEY), identifier)


def _key(kind: str, *parts: object) -> str:
    return f"{kind}:{hashlib.sha256(wirejson.encode(parts)).hexdigest()}"


def _decode(stored: bytes) -> Any:
    return wirejson.parse(stored, wirejson.TRUSTED).value
