"""Calls that wait for a person.

An entry moves through three store keys, each step in one atomic operation: `waiting:<caller>:<binding>` holds the call,
`decided:<binding>` holds the answer and no more of the call, and `closed:<id>` tells other holders how it ended.
Replicas of the first release read those, so what is newer stands beside them: `holds:1:<id>` says why the call is held,
and `released:1:<binding>` names the entry that a grant took out of the queue.
"""

import asyncio
import hashlib
import secrets
import time
from collections.abc import Awaitable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

from mcpfw.approvals.binding import subject
from mcpfw.approvals.history import ApprovalHistory, Asked, Decided
from mcpfw.approvals.holds import UNKNOWN_HOLDS, Holds
from mcpfw.approvals.receipts import Receipts
from mcpfw.config.settings import ApprovalSettings
from mcpfw.protocol import wirejson
from mcpfw.protocol.messages import WITHHELD, Call
from mcpfw.protocol.paths import DEFAULT_SERVER
from mcpfw.protocol.tree import without
from mcpfw.state.sealing import UNIQUE_START_BYTES, Sealer
from mcpfw.state.store import Store
from mcpfw.util import log
from mcpfw.util.errors import Unavailable
from mcpfw.util.offloading import offload

_WAITING = "waiting:"
_CLOSED_SECONDS = 30
_JOINING_SECONDS = 10


class QueueFull(Exception):
    pass


class NotWaiting(Exception):
    """No call waits under that id: it has been decided, or has expired."""


@dataclass(frozen=True)
class Waiting:
    """All of its text but `id` and `reasons` may be the agent's."""

    id: str
    binding: str
    caller: str
    method: str
    tool_name: str | None
    arguments: Any
    other_params: dict[str, Any]  # the rest of what would be approved, such as a resource's URI
    reasons: list[str]
    created_at: float
    expires_at: float
    server: str = DEFAULT_SERVER

    def as_stored(self) -> dict[str, Any]:
        """Version 1 has no `server`. A replica of that version may share the store during an upgrade."""
        return without(vars(self), "server") if self.server == DEFAULT_SERVER else vars(self)


@dataclass(frozen=True)
class Ticket:
    """What a held call keeps of its entry. With it, a poll neither fetches nor decrypts the arguments."""

    id: str
    binding: str
    key: str
    sealed_start: bytes


class Listed(NamedTuple):
    ticket: Ticket
    asked: Asked


@dataclass(frozen=True)
class ApprovalAnswer:
    id: str
    approver: str
    receipt: str | None  # None: denied
    reason: str = ""


class ApprovalQueue:
    def __init__(
        self, settings: ApprovalSettings, store: Store, sealer: Sealer, receipts: Receipts, history: ApprovalHistory
    ) -> None:
        self._settings = settings
        self._store = store
        self._sealer = sealer
        self._receipts = receipts
        self._history = history
        self._listed: dict[bytes, Listed] = {}  # by the start of the sealed entry
        self._being_listed: dict[bytes, asyncio.Task[Listed | None]] = {}  # likewise

    async def join(
        self, call: Call, binding: str, name: str | None, reasons: Sequence[str], holds: Holds
    ) -> tuple[Ticket, bool]:
        """A ticket for the entry that identical calls share, and whether this call made it. `name` is fit for a log."""
        key, now, lifetime = _waiting_key(call.caller.name, binding), time.time(), self._settings.approval_queue_seconds
        if ticket := await self._ticket(key, await self._store.get(key)):
            return ticket, False
        params = subject(call)
        # A name that a log may not show is still the approver's to read.
        shown_apart = ("arguments", "name") if call.tool and name != WITHHELD else ("arguments",)
        entry = Waiting(
            id=secrets.token_hex(12),
            binding=binding,
            caller=call.caller.name,
            method=call.method,
            tool_name=name,
            arguments=params.get("arguments", {}),
            other_params=without(params, *shown_apart),
            reasons=list(reasons),
            created_at=now,
            expires_at=now + lifetime,
            server=call.server,
        )
        # Stored first, so that no approver sees the entry without it. If the entry is not added, it soon expires.
        holds_key = _holds_key(entry.id)
        sealed_holds = self._sealer.seal(holds_key, vars(holds))
        await self._store.put(holds_key, sealed_holds, min(lifetime, _JOINING_SECONDS))
        ticket = await self._add(key, entry, lifetime, len(call.document.raw))
        if ticket.id == entry.id:
            with suppress(Unavailable):  # the entry is there, and must be announced
                await self._store.compare_and_set(holds_key, sealed_holds, sealed_holds, lifetime)
            await self._history.note_asked(_asked(entry, holds))
        return ticket, ticket.id == entry.id

    async def _add(self, key: str, entry: Waiting, lifetime: float, size: int) -> Ticket:
        caps = {
            _WAITING: self._settings.approval_queue_size,
            _waiting_key(entry.caller, ""): self._settings.approval_queue_size_per_caller,
        }
        sealed = await offload(size, self._sealer.seal, key, entry.as_stored())
        for _ in range(2):
            stored = await self._store.add(key, sealed, lifetime, caps)
            if stored is None:
                break
            if ticket := await self._ticket(key, stored):
                return ticket
            await self._store.delete(key, stored)  # its key has been retired, so nobody can approve it
        raise QueueFull

    def _opened(self, key: str, stored: bytes | None) -> Awaitable[Any]:
        return offload(len(stored or b""), self._sealer.open, key, stored)

    async def _ticket(self, key: str, stored: bytes | None) -> Ticket | None:
        shared = await self._opened(key, stored)
        return Ticket(shared["id"], shared["binding"], key, stored[:UNIQUE_START_BYTES]) if shared and stored else None

    async def listed(self) -> list[Listed]:
        """Oldest first. A process decrypts each entry only once for this, so that pages can ask every second."""
        found = []
        for key, start in (await self._store.added(_WAITING, UNIQUE_START_BYTES)).items():
            if self._sealer.has_key_for(start) and (each := await self._list_once(key, start)):
                found.append(each)
        self._listed = {each.ticket.sealed_start: each for each in found}
        return sorted(found, key=lambda each: each.asked.created_at)

    async def _list_once(self, key: str, start: bytes) -> Listed | None:
        """Each call that finds the queue full lists it, so listings that run together share their work."""
        if known := self._listed.get(start):
            return known
        if start not in self._being_listed:
            task = self._being_listed[start] = asyncio.create_task(self._list(key))
            task.add_done_callback(lambda _: self._being_listed.pop(start))
        return await asyncio.shield(self._being_listed[start])

    async def _list(self, key: str) -> Listed | None:
        with suppress(NotWaiting):
            entry, stored = await self._read(key)
            ticket = Ticket(entry.id, entry.binding, key, stored[:UNIQUE_START_BYTES])
            listed = self._listed[ticket.sealed_start] = Listed(ticket, _asked(entry, await self.holds_of(entry.id)))
            return listed
        return None

    async def entry(self, asked: Asked) -> Waiting | None:
        """The call with its payload, if it is still in the queue."""
        with suppress(NotWaiting):
            return (await self._read(_waiting_key(asked.caller, asked.binding), asked.id))[0]
        return None

    async def holds_of(self, approval_id: str) -> Holds:
        key = _holds_key(approval_id)
        fields = self._sealer.open(key, await self._store.get(key))
        return Holds(**fields) if fields else UNKNOWN_HOLDS

    async def approve(self, approval_id: str, approver: str) -> Waiting:
        entry, stored = await self._find(approval_id)
        issued = await self._receipts.issue(entry.binding, approver, self._settings.receipt_seconds)
        await self._decide(entry, stored, ApprovalAnswer(entry.id, approver, issued.receipt))
        return entry

    async def deny(self, approval_id: str, approver: str, reason: str = "") -> Waiting:
        entry, stored = await self._find(approval_id)
        await self._decide(entry, stored, ApprovalAnswer(entry.id, approver, None, reason))
        return entry

    async def release(self, entry: Asked, approver: str, grant_ids: Sequence[str]) -> None:
        """Remove an entry that grants now cover. It gets no receipt: its call must still find those grants in force."""
        key, released = _waiting_key(entry.caller, entry.binding), f"released:1:{entry.binding}"
        now, seconds, stored = time.time(), self._settings.receipt_seconds, await self._store.get(key)
        if not (stored and (ticket := await self._ticket(key, stored)) and ticket.id == entry.id):
            return
        await self._store.put(released, self._sealer.seal(released, entry.id), seconds)
        decided = Decided(True, approver, now, now + seconds, grant_ids)
        if await self._history.replace_with_decision(key, stored, entry.id, decided):
            await self._finish(entry, "remembered", approver)

    async def released_id(self, binding: str) -> str | None:
        """The id of the entry for this call that `release` has lately removed."""
        key = f"released:1:{binding}"
        approval_id: str | None = self._sealer.open(key, await self._store.get(key))
        return approval_id

    async def is_waiting(self, ticket: Ticket) -> bool:
        return await self._store.peek(ticket.key, UNIQUE_START_BYTES) == ticket.sealed_start

    async def withdraw(self, ticket: Ticket) -> None:
        if (stored := await self._store.get(ticket.key)) and stored.startswith(ticket.sealed_start):
            await self._store.delete(ticket.key, stored)
            await self._store.delete(_holds_key(ticket.id))

    async def answer_for(self, binding: str) -> ApprovalAnswer | None:
        return await self._answer_at(f"decided:{binding}")

    async def answer_to(self, ticket: Ticket) -> ApprovalAnswer | None:
        """Its own answer comes first, so that a denied call never takes the approval of a later, identical one."""
        latest = await self.answer_for(ticket.binding)  # read in the order in which an answer moves, to miss none
        return await self._answer_at(f"closed:{ticket.id}") or latest

    async def own_answer(self, approval_id: str, binding: str) -> ApprovalAnswer | None:
        latest = await self.answer_for(binding)
        return latest if latest and latest.id == approval_id else await self._answer_at(f"closed:{approval_id}")

    async def close(self, binding: str, answer: ApprovalAnswer) -> None:
        """An agent has had this answer, so the next identical call waits afresh."""
        key, closed = f"decided:{binding}", f"closed:{answer.id}"
        stored = await self._store.get(key)
        if stored and self._sealer.open(key, stored) == asdict(answer):
            await self._store.move(key, stored, closed, self._sealer.seal(closed, asdict(answer)), _CLOSED_SECONDS)

    async def _answer_at(self, key: str) -> ApprovalAnswer | None:
        answer = self._sealer.open(key, await self._store.get(key))
        return ApprovalAnswer(**answer) if answer else None

    async def _read(self, key: str, approval_id: str | None = None) -> tuple[Waiting, bytes]:
        """A later, identical call has the same key and another id."""
        stored = await self._store.get(key)
        fields = await self._opened(key, stored)
        if not (fields and stored and approval_id in (None, fields["id"])):
            raise NotWaiting
        return Waiting(**fields), stored

    async def _find(self, approval_id: str) -> tuple[Waiting, bytes]:
        for ticket, asked in await self.listed():
            if ticket.id == approval_id:
                await self._history.note_asked(asked)  # an earlier release notes nothing of the entries that it makes
                return await self._read(ticket.key, approval_id)
        raise NotWaiting

    async def _decide(self, entry: Waiting, stored: bytes, answer: ApprovalAnswer) -> None:
        key, decided = _waiting_key(entry.caller, entry.binding), f"decided:{entry.binding}"
        sealed = self._sealer.seal(decided, asdict(answer))
        # Of two people who decide at once, and the clock, one wins here. A loser's receipt is never shown to anyone.
        if not await self._store.move(key, stored, decided, sealed, self._settings.receipt_seconds):
            raise NotWaiting
        now, is_approved = time.time(), answer.receipt is not None
        decision = Decided(is_approved, answer.approver, now, now + self._settings.receipt_seconds)
        await self._history.note_decided(entry.id, decision)
        await self._finish(entry, "approved" if is_approved else "denied", answer.approver)

    async def _finish(self, entry: Waiting | Asked, outcome: str, approver: str) -> None:
        about = {"id": entry.id, "server": entry.server, "caller": entry.caller, "tool_name": entry.tool_name}
        log.info("approval_decided", **about, outcome=outcome, approver=approver)
        with suppress(Unavailable):  # the decision stands, and the key expires by itself
            await self._store.delete(_holds_key(entry.id))


def _asked(entry: Waiting, holds: Holds) -> Asked:
    is_exact = entry.method == "tools/call" and wirejson.digest(entry.tool_name) == holds.tool
    return Asked(
        **{name: value for name, value in vars(entry).items() if name in Asked._fields},
        groups=holds.groups,
        exact_tool=entry.tool_name if is_exact else None,
        configuration=holds.configuration,
    )


def _holds_key(approval_id: str) -> str:
    return f"holds:1:{approval_id}"


def _waiting_key(caller: str, binding: str) -> str:
    return f"{_WAITING}{hashlib.sha256(caller.encode('utf-8', 'surrogatepass')).hexdigest()[:32]}:{binding}"
