"""What flow control keeps for each caller, in three store keys of bounded size.

The marks hold only what the audit has too, and are not encrypted, so that they outlast a change of the signing key.
Destinations and links are kept as keyed hashes. If those are lost, the firewall asks more often.
"""

import hashlib
import os
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

from mcpfw.config.keyring import Keyring
from mcpfw.policy.decisions import Marks
from mcpfw.protocol import wirejson
from mcpfw.protocol.paths import qualified
from mcpfw.state.store import Store
from mcpfw.util.recent import Recent
from mcpfw.util.turns import Turns

_PREFIX = "flow:1:"
_HASH_BYTES = 12
_MAX_RENEWAL_SECONDS = 60
_RECENT_CALLERS = 4096
_MAX_LATER = 4


class HashList(NamedTuple):
    name: str
    size: int  # when it is full, the oldest go
    salt: str = ""  # what was added under one salt is not found under another


VOUCHED, LINKS = HashList("vouched", 2048), HashList("links", 4096)


@dataclass(frozen=True)
class Source:
    """The message that first earned a mark."""

    server: str
    method: str
    tool_name: str | None
    at: float
    flagged: bool = False  # it was marked for injection, and not for its tool
    later: Sequence[str] = ()  # the last few other tools that have earned the mark since

    @cached_property
    def subject(self) -> str:
        """Its tool or method, for people to read."""
        return qualified(self.server, self.tool_name if self.method == "tools/call" and self.tool_name else self.method)

    def followed_by(self, other: "Source") -> "Source":
        return self if self.names(other.subject) else replace(self, later=(*self.later, other.subject)[-_MAX_LATER:])

    def names(self, subject: str) -> bool:
        return subject == self.subject or subject in self.later


@dataclass(frozen=True)
class CallerFlow:
    caller: str
    untrusted: Source | None = None
    private: Source | None = None
    followed_links: int = 0
    written_to: Sequence[str] = ()  # the servers on which it may have stored something since it has been untrusted

    def has_marks_from(self, subject: str, marks: Marks) -> bool:
        untrusted, private = self.untrusted, self.private
        return (not marks.untrusted or (untrusted is not None and untrusted.names(subject))) and (
            not marks.private or (private is not None and private.names(subject))
        )

    @property
    def sources(self) -> dict[str, Source]:
        """By the name of each mark that it has."""
        return {mark: source for mark, source in (("untrusted", self.untrusted), ("private", self.private)) if source}


class FlowState:
    def __init__(self, store: Store, keyring: Keyring) -> None:
        self._store = store
        self._key = keyring.current.for_flow if keyring else os.urandom(32)
        self._turns = Turns()
        self._renewed_at: Recent[float] = Recent(_RECENT_CALLERS)

    async def get(self, caller: str) -> CallerFlow:
        stored = await self._store.get(_key("marks", caller))
        return _parsed(stored) if stored else CallerFlow(caller)

    async def update(self, caller: str, change: Callable[[CallerFlow], CallerFlow], seconds: float) -> CallerFlow:
        """Store `change(old)` atomically, and give `old`. The entry lasts at least `seconds` from now."""
        key, lifetime = _key("marks", caller), seconds + _renewal_interval(seconds)
        async with self._turns.at(key):
            while True:
                stored = await self._store.get(key)
                old = _parsed(stored) if stored else CallerFlow(caller)
                new = change(old)
                if new == old and (stored is None or not self.needs_renewal(caller, seconds)):
                    return old
                value = wirejson.encode(asdict(new))
                if stored is None:  # `add` also lists the key
                    is_stored = await self._store.add(key, value, lifetime, {}) == value
                else:
                    is_stored = await self._store.compare_and_set(key, stored, value, lifetime)
                if is_stored:
                    self._renewed_at.put(caller, time.time())
                    return old

    async def mark(self, caller: str, sources: Mapping[str, Source], seconds: float) -> CallerFlow:
        """Give the caller each mark in `sources`. Returns its state as it was before."""

        def marked(old: CallerFlow) -> CallerFlow:
            new = old.sources
            for mark, source in sources.items():
                new[mark] = new[mark].followed_by(source) if mark in new else source
            return replace(old, untrusted=new.get("untrusted"), private=new.get("private"))

        return await self.update(caller, marked, seconds)

    def needs_renewal(self, caller: str, seconds: float) -> bool:
        """An entry is given a little longer than it needs, so that most calls need not write to the store."""
        return time.time() - (self._renewed_at.get(caller) or 0) >= _renewal_interval(seconds)

    async def renew(self, caller: str, seconds: float) -> None:
        """The caller is not silent, so its marks last `seconds` longer."""
        await self.update(caller, lambda old: old, seconds)
        self._renewed_at.put(caller, time.time())

    async def reset_followed_links(self, caller: str) -> None:
        key = _key("marks", caller)
        while (stored := await self._store.get(key)) and (old := _parsed(stored)).followed_links:
            await self._store.swap(key, stored, wirejson.encode(asdict(replace(old, followed_links=0))))

    async def marked(self) -> list[CallerFlow]:
        entries = map(_parsed, (await self._store.added(f"{_PREFIX}marks:")).values())
        return sorted((entry for entry in entries if entry.sources), key=lambda entry: entry.caller)

    async def clear(self, caller: str) -> None:
        for name in (VOUCHED.name, LINKS.name, "marks"):
            await self._store.delete(_key(name, caller))

    async def add(self, kept: HashList, caller: str, texts: Iterable[str], seconds: float) -> None:
        key, new = _key(kept.name, caller), dict.fromkeys(map(self._hasher(kept, caller), texts))
        async with self._turns.at(key):
            while new:
                stored = await self._store.get(key)
                hashes = [*(each for each in _split(stored) if each not in new), *new]
                if await self._store.compare_and_set(key, stored, b"".join(hashes[-kept.size :]), seconds):
                    return

    async def among(self, kept: HashList, caller: str, texts: Iterable[str]) -> set[str]:
        """Those of `texts` that were added."""
        hashes, hash_of = set(_split(await self._store.get(_key(kept.name, caller)))), self._hasher(kept, caller)
        return {text for text in texts if hash_of(text) in hashes}

    def _hasher(self, kept: HashList, caller: str) -> Callable[[str], bytes]:
        key = hashlib.blake2b(wirejson.canonical([kept.name, caller, kept.salt]), key=self._key).digest()
        return lambda text: hashlib.blake2b(wirejson.utf8(text), key=key, digest_size=_HASH_BYTES).digest()


@lru_cache(maxsize=3 * _RECENT_CALLERS)
def _key(name: str, caller: str) -> str:
    return f"{_PREFIX}{name}:{wirejson.digest(caller)}"


def _renewal_interval(seconds: float) -> float:
    return min(_MAX_RENEWAL_SECONDS, seconds / 10)


@lru_cache(maxsize=_RECENT_CALLERS)
def _parsed(stored: bytes) -> CallerFlow:
    fields = wirejson.parse(stored, wirejson.TRUSTED).value
    return CallerFlow(**fields | {mark: Source(**fields[mark]) for mark in ("untrusted", "private") if fields[mark]})


def _split(stored: bytes | None) -> list[bytes]:
    return [stored[at : at + _HASH_BYTES] for at in range(0, len(stored), _HASH_BYTES)] if stored else []
