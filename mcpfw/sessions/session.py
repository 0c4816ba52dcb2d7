"""A 2025 session: who owns it, its cookies, and which of its requests still wait for a result."""

import time
from collections.abc import Mapping

from mcpfw.protocol import headers, wirejson
from mcpfw.protocol.jsonrpc import RequestId
from mcpfw.protocol.messages import ANONYMOUS, Call, Caller
from mcpfw.protocol.refusals import Refusal, Refused
from mcpfw.sessions.cancellations import Cancellations
from mcpfw.sessions.cookies import recall_cookies, remember_cookies
from mcpfw.sessions.keys import hashed_key
from mcpfw.sessions.memory import SessionMemory
from mcpfw.sessions.originals import OriginalRequest, recall_call, remember_call

_IDLE_SECONDS = 7 * 86400
_RENEW_SECONDS = 3600
_PENDING_SECONDS = 3600


class Session:
    """All of its state is in the server's store, so any worker or replica can serve it.

    `id` is None for a caller's requests outside any session.
    """

    __slots__ = ("_memory", "_store", "cookies", "id", "owner")

    def __init__(self, memory: SessionMemory, owner: Caller, session_id: str | None, cookies: str = "") -> None:
        self._memory, self._store = memory, memory.store
        self.owner = owner
        self.id = session_id
        self.cookies = cookies  # the value of `Cookie`

    def successor(self, session_id: str) -> "Session":
        """The session that the server has opened in answer to a request of this one."""
        return Session(self._memory, self.owner, session_id, self.cookies)

    @property
    def cancellations(self) -> Cancellations:
        return Cancellations(self._memory, self.owner.name, self.id)

    async def claim(self) -> None:
        """Record the owner. The server cannot tell owners apart, since it sees every caller as the firewall."""
        if self.owner is not ANONYMOUS:
            await self._store.put(self._key("session"), b"%d" % time.time(), _IDLE_SECONDS)
            self._memory.owned.put(self._key("session"), True)

    async def check_owner(self, *, may_go_by_memory: bool = False) -> None:
        """Another caller's session is refused just like one that does not exist."""
        if self.id is None or self.owner is ANONYMOUS:
            return
        key = self._key("session")
        if may_go_by_memory and self._memory.owned.get(key):
            return
        claimed_at = await self._store.get(key) if headers.is_plain(self.id) else None
        if claimed_at is None:
            raise Refused(Refusal.UNKNOWN_SESSION, "this caller has no such session; initialize a new one")
        self._memory.owned.put(key, True)
        if time.time() - int(claimed_at) > _RENEW_SECONDS:
            await self.claim()

    async def load_cookies(self) -> None:
        self.cookies = await recall_cookies(self._memory, self._cookies_key())

    async def keep_cookies(self, response_headers: Mapping[str, str]) -> None:
        self.cookies = await remember_cookies(self._memory, self._cookies_key(), self.cookies, response_headers)

    async def note_shows_links(self) -> None:
        """Its client has declared URL elicitation."""
        await self._store.put(self._key("shows-links:1"), b"1", _IDLE_SECONDS)

    async def shows_links(self) -> bool:
        return self.id is not None and await self._store.get(self._key("shows-links:1")) is not None

    async def note_pending(self, request: OriginalRequest) -> None:
        await remember_call(self._store, self._key("request", request.id), request.call, _PENDING_SECONDS)

    async def note_event(self, request: OriginalRequest, event_id: bytes) -> None:
        await self._store.put(self._key("event", event_id.decode()), wirejson.encode(request.id), _PENDING_SECONDS)

    async def pending_request(self, listening: Call, request_id: RequestId) -> OriginalRequest | None:
        original = await recall_call(self._store, self._key("request", request_id), listening)
        return None if original is None else OriginalRequest(original, request_id)

    async def resumed_request(self, listening: Call, last_event_id: str) -> OriginalRequest | None:
        """The request on whose stream that event was sent."""
        stored = await self._store.get(self._key("event", last_event_id))
        if stored is None:
            return None
        return await self.pending_request(listening, wirejson.parse(stored, wirejson.TRUSTED).value)

    def _cookies_key(self) -> str:
        """If the server's name is given to another URL, the old one's cookies must not go there."""
        return self._key("cookies:1", self._memory.server_identity)

    def _key(self, kind: str, *ids: object) -> str:
        return hashed_key(kind, self.owner.name, self.id, *ids)
