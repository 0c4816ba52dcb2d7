"""What became of each entry of the queue. It holds no payload, and it opens no call.

Each step has a key of its own, `approval:1:<step>:<id>`, so processes that write at the same time lose nothing.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from mcpfw.config.settings import ApprovalSettings
from mcpfw.state.sealing import Sealer
from mcpfw.state.store import Store
from mcpfw.util.errors import Unavailable

_KEPT_SECONDS = 3600  # after the last moment at which the entry could be used


class Asked(NamedTuple):
    """An entry without its payload."""

    id: str
    binding: str
    server: str
    caller: str
    groups: Sequence[str]
    method: str
    tool_name: str | None  # as a log may show it
    exact_tool: str | None  # None: it is no tool call, or its name is cut or withheld
    configuration: str  # empty if an earlier release made the entry
    created_at: float
    expires_at: float


class Decided(NamedTuple):
    is_approved: bool
    by: str
    at: float | None  # None: the answer was found, and the record of it was not
    expires_at: float
    grants: Sequence[str] = ()  # the ids of those that answered it in a person's place


class ApprovalHistory:
    """A failed note is ignored, since the step that it describes has already happened."""

    def __init__(self, settings: ApprovalSettings, store: Store, sealer: Sealer) -> None:
        self._store, self._sealer = store, sealer
        self._seconds = settings.approval_queue_seconds + settings.receipt_seconds + _KEPT_SECONDS

    async def note_asked(self, asked: Asked) -> None:
        await self._note(_key("asked", asked.id), asked._asdict())

    async def note_held(self, approval_id: str, seconds: float) -> None:
        """An agent waits for this entry. The note lapses by itself, so a process that dies leaves no false one."""
        await self._note(_key("held", approval_id), True, seconds)

    async def note_decided(self, approval_id: str, decided: Decided) -> None:
        await self._note(_key("decided", approval_id), decided._asdict())

    async def note_used(self, approval_id: str) -> None:
        await self._note(_key("used", approval_id), True)

    async def replace_with_decision(self, key: str, stored: bytes, approval_id: str, decided: Decided) -> bool:
        """Remove a waiting entry and note its decision, in one step. False if it no longer waits."""
        new_key = _key("decided", approval_id)
        sealed = self._sealer.seal(new_key, decided._asdict())
        return await self._store.move(key, stored, new_key, sealed, self._seconds)

    async def asked(self, approval_id: str) -> Asked | None:
        fields = await self._read(_key("asked", approval_id))
        return Asked(**fields) if fields else None

    async def decided(self, approval_id: str) -> Decided | None:
        fields = await self._read(_key("decided", approval_id))
        return Decided(**fields) if fields else None

    async def is_used(self, approval_id: str) -> bool:
        return bool(await self._read(_key("used", approval_id)))

    async def is_held(self, approval_id: str) -> bool:
        return bool(await self._read(_key("held", approval_id)))

    async def _note(self, key: str, value: Any, seconds: float | None = None) -> None:
        with suppress(Unavailable):
            await self._store.put(key, self._sealer.seal(key, value), seconds or self._seconds)

    async def _read(self, key: str) -> Any:
        return self._sealer.open(key, await self._store.get(key))


def _key(step: str, approval_id: str) -> str:
    return f"approval:1:{step}:{approval_id}"
