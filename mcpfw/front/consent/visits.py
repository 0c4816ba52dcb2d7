"""What is kept between the pages of one sign-in. Only the browser that began it can go on, and only once."""

from secrets import token_urlsafe

from mcpfw.sessions.keys import hashed_key
from mcpfw.upstream.oauth.authorization import SECONDS_TO_FINISH, Attempt
from mcpfw.upstream.oauth.metadata import Discovery
from mcpfw.upstream.oauth.records import Record
from mcpfw.upstream.oauth.vault import TokenStore


class Visit(Record):
    server: str
    vault: str  # its prefix, which changes if the server's name is given to another URL
    link_id: str
    caller: str | None = None  # once the person has shown that the link is theirs
    key_hash: str | None = None  # of the API key with which they did
    discovery: Discovery | None = None  # what they are asked to consent to
    attempt: Attempt | None = None  # while the browser is at an issuer


class Visits:
    """`step` is the page that may take the visit, so that no value is good for another page."""

    def __init__(self, tokens: TokenStore) -> None:
        self._store, self._sealer = tokens.store, tokens.sealer

    async def keep(self, cookie: str, step: str, visit: Visit) -> str:
        """Gives the id with which to take it. For an attempt, that is its `state`."""
        visit_id = visit.attempt.state if visit.attempt else token_urlsafe(32)
        key = _key(step, visit_id)
        await self._store.put(key, self._sealer.seal(key + cookie, visit.model_dump(mode="json")), SECONDS_TO_FINISH)
        return visit_id

    async def take(self, cookie: str, step: str, visit_id: str) -> Visit | None:
        """Another browser ends the visit, so that its answer is of no use to whoever began it."""
        key = _key(step, visit_id)
        sealed = await self._store.get(key)
        if not sealed or not await self._store.swap(key, sealed, b""):
            return None
        value = self._sealer.open(key + cookie, sealed)
        return None if value is None else Visit.model_validate(value)


def _key(step: str, visit_id: str) -> str:
    return hashed_key("visit:1", step, visit_id)
