"""Remembered approvals. Each is one encrypted store key, `grant:1:<caller>:<id>`."""

import secrets
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from mcpfw.approvals.binding import Scope
from mcpfw.approvals.history import Asked
from mcpfw.approvals.holds import DESTINATION, SCOPES, TOOL, Holds
from mcpfw.protocol import wirejson
from mcpfw.state.sealing import Sealer
from mcpfw.state.store import Store
from mcpfw.util.errors import Unavailable

MAX_GRANTS = 1000
MAX_GRANTS_PER_CALLER = 100

_PREFIX = "grant:1:"
_FULL = "too many approvals are remembered; revoke one first"


class CannotRemember(Exception):
    """The text says why."""


@dataclass(frozen=True, kw_only=True)
class Grant:
    """`server`, `method` and `tool_name` are those of the approved call. They limit only a grant for a tool."""

    id: str
    scope: str
    caller: str
    server: str
    method: str
    tool_name: str | None
    reasons: Sequence[str]
    destinations: Sequence[str]
    approver: str
    approval_id: str
    created_at: float
    expires_at: float
    tool: str  # as in `Holds`
    exact_tool: str | None = None  # this and the groups, as in `Asked`, say which approvers may see the grant
    groups: Sequence[str] = ()
    configuration: str  # a digest of the policy and of every server with its catalog


class Grants:
    def __init__(self, store: Store, sealer: Sealer) -> None:
        self._store, self._sealer = store, sealer
        self._servers: dict[str, str] = {}  # the digest of each server's scope
        self._configuration = ""
        self._changed_at = 0.0

    async def follow(self, scopes: Mapping[str, Scope]) -> None:
        """Take note of the configuration in force, before the first `await`. Then delete the grants that have ended."""
        self._servers = {name: scope.digest for name, scope in scopes.items()}
        before, self._configuration = self._configuration, wirejson.digest(self._servers)
        if before and before != self._configuration:
            self._changed_at = time.time()  # so a change back revives nothing here, even if the store is down now
        with suppress(Unavailable):
            for key, stored in (await self._store.added(_PREFIX)).items():
                if not self._open(key, stored):
                    await self._store.delete(key, stored)

    def is_in_force(self, server: str, configuration: str) -> bool:
        """Whether the server still has the scope with this digest."""
        return self._servers.get(server) == configuration

    async def prepare(
        self, entry: Asked, holds: Holds, scopes: Sequence[str], minutes: float, approver: str
    ) -> list[Grant]:
        """One grant for each scope, not yet stored. Raises `CannotRemember`."""
        if not scopes or any(scope not in SCOPES for scope in scopes):
            raise CannotRemember("scope must be tool or destination, or a list of both")
        if not minutes > 0:
            raise CannotRemember("minutes must be more than 0")
        for scope in scopes:
            if problem := holds.why_not(scope):
                raise CannotRemember(problem)
        if minutes > holds.max_minutes:
            raise CannotRemember(f"minutes is past the policy's remember.max_minutes ({holds.max_minutes})")
        now = time.time()
        grants = [
            Grant(
                id=secrets.token_hex(12),
                scope=scope,
                caller=entry.caller,
                server=entry.server,
                method=entry.method,
                tool_name=entry.tool_name,
                reasons=holds.tool_reasons if scope == TOOL else (),
                destinations=holds.needed_destinations if scope == DESTINATION else (),
                approver=approver,
                approval_id=entry.id,
                created_at=now,
                expires_at=now + 60 * minutes,
                tool=holds.tool,
                exact_tool=entry.exact_tool,
                groups=entry.groups,
                configuration=self._configuration,
            )
            for scope in dict.fromkeys(scopes)
        ]
        keys = await self._store.added(_PREFIX)
        for prefix, cap in _caps(entry.caller).items():
            if sum(key.startswith(prefix) for key in keys) + len(grants) > cap:
                raise CannotRemember(_FULL)
        return grants

    async def add(self, grant: Grant) -> None:
        """Raises `CannotRemember`."""
        key, seconds = _key(grant.caller, grant.id), grant.expires_at - time.time()
        if await self._store.add(key, self._sealer.seal(key, vars(grant)), seconds, _caps(grant.caller)) is None:
            raise CannotRemember(_FULL)

    async def live(self, caller: str | None = None) -> list[Grant]:
        """Oldest first."""
        found = await self._store.added(_PREFIX if caller is None else _key(caller, ""))
        grants = (self._open(key, stored) for key, stored in found.items())
        return sorted(filter(None, grants), key=lambda grant: (grant.created_at, grant.scope))

    async def revoke(self, grant: Grant) -> None:
        await self._store.delete(_key(grant.caller, grant.id))

    async def covering(self, caller: str, server: str, holds: Holds) -> list[Grant]:
        """The grants that together answer every hold of a call, or none."""
        if not holds.may_be_covered:
            return []
        used, left = _apply(await self.live(caller), server, holds)
        return used if self.is_in_force(server, holds.configuration) and not left.scopes else []

    async def unanswered(self, caller: str, server: str, holds: Holds) -> Holds:
        """What an approver is shown and may remember: the holds that no grant answers yet."""
        return _apply(await self.live(caller), server, holds)[1] if holds.scopes else holds

    def _open(self, key: str, stored: bytes) -> Grant | None:
        """None if it has ended."""
        fields = self._sealer.open(key, stored)
        if not fields or fields["configuration"] != self._configuration:
            return None
        grant = Grant(**fields)
        return grant if grant.created_at >= self._changed_at and time.time() < grant.expires_at else None


def _apply(grants: Sequence[Grant], server: str, holds: Holds) -> tuple[list[Grant], Holds]:
    """The grants that answer some of the holds, and the holds that are left."""
    # One grant must answer all the reasons, since no approver has seen the reasons of two grants together.
    for_tool = (grant for grant in grants if (grant.scope, grant.server, grant.tool) == (TOOL, server, holds.tool))
    used = [grant for grant in for_tool if holds.tool_reasons and set(holds.tool_reasons) <= set(grant.reasons)][:1]
    reasons, unknown = () if used else holds.tool_reasons, set(holds.needed_destinations)
    for grant in grants:
        if not unknown.isdisjoint(grant.destinations):
            unknown.difference_update(grant.destinations)
            used.append(grant)
    remembered = set(holds.needed_destinations) - unknown
    return used, replace(
        holds,
        tool_reasons=reasons,
        needed_destinations=[each for each in holds.needed_destinations if each not in remembered],
        destinations=[each for each in holds.destinations if each not in remembered],
    )


def _key(caller: str, grant_id: str) -> str:
    return f"{_PREFIX}{wirejson.digest(caller)}:{grant_id}"


def _caps(caller: str) -> dict[str, int]:
    return {_PREFIX: MAX_GRANTS, _key(caller, ""): MAX_GRANTS_PER_CALLER}
