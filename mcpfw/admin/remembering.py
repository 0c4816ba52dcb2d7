"""Remembered approvals, as approvers make, see and end them. Each change gets its audit record here."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from mcpfw.admin.authority import Authority
from mcpfw.admin.records import record_approver_action
from mcpfw.approvals.grants import CannotRemember, Grant
from mcpfw.approvals.history import Asked
from mcpfw.approvals.holds import Holds
from mcpfw.approvals.service import ApprovalService
from mcpfw.audit.actions import Action
from mcpfw.audit.writer import AuditWriter
from mcpfw.policy.approvers import Approver
from mcpfw.upstream.server import Server
from mcpfw.util import log
from mcpfw.util.errors import Unavailable
from mcpfw.util.text import timestamp


class Remember(NamedTuple):
    """What an approver asks to have remembered."""

    scopes: Sequence[str]
    minutes: float


class GrantActions:
    def __init__(
        self, approvals: ApprovalService, authority: Authority, audit: AuditWriter, servers: Mapping[str, Server]
    ) -> None:
        self._grants, self._queue = approvals.grants, approvals.queue
        self._authority, self._audit, self._servers = authority, audit, servers

    async def live(self, approver: Approver, caller: str | None = None) -> list[Grant]:
        """Those that this approver may see."""
        return [grant for grant in await self._grants.live(caller) if self._authority.may_see(approver, grant)]

    async def holds_of(self, asked: Asked, approver: Approver) -> Holds:
        """With what this approver may remember now."""
        holds = await self._queue.holds_of(asked.id)
        if holds.forbidden or self._grants.is_in_force(asked.server, holds.configuration):
            return replace(holds, destinations_forbidden=self._authority.why_not_remember_destinations(approver))
        return replace(holds, forbidden="the policy or the catalog has changed; have the agent make the call again")

    async def prepare(self, asked: Asked, approver: Approver, remember: Remember) -> list[Grant]:
        """It changes nothing. Raises `CannotRemember`."""
        return await self._grants.prepare(asked, await self.holds_of(asked, approver), *remember, approver.name)

    async def add(self, grants: Sequence[Grant]) -> None:
        """Their call has been approved. They are stored only now, so an approver who comes too late leaves none."""
        for grant in grants:
            try:
                await self._grants.add(grant)
            except (CannotRemember, Unavailable) as error:
                raise Unavailable(f"the call is approved, but its {grant.scope} is not remembered: {error}") from None
            self._record("grant", grant.approver, grant)
        with suppress(Unavailable):  # the grants stand, and those calls still wait for a person
            await self._release_covered(grants[0].caller)

    async def revoke(self, grant_id: str, approver: Approver) -> Grant | None:
        """None if no grant that this approver may see has this id."""
        grant = next((grant for grant in await self.live(approver) if grant.id == grant_id), None)
        if grant:  # shielded, so that it is recorded even if the approver disconnects
            await asyncio.shield(self._revoke(grant, approver.name))
        return grant

    async def _revoke(self, grant: Grant, approver: str) -> None:
        await self._grants.revoke(grant)
        self._record("revoke", approver, grant)

    async def _release_covered(self, caller: str) -> None:
        """An agent often sends several calls at once. Those that already wait need no decision of their own."""
        for asked in [each.asked for each in await self._queue.listed() if each.asked.caller == caller]:
            if grants := await self._grants.covering(caller, asked.server, await self._queue.holds_of(asked.id)):
                await self._queue.release(asked, grants[0].approver, [grant.id for grant in grants])

    def _record(self, action: Action, actor: str, grant: Grant) -> None:
        """Destinations are payload, so the record has none."""
        about = {"id": grant.id, "scope": grant.scope, "caller": grant.caller, "tool_name": grant.tool_name}
        log.info("grant_added" if action == "grant" else "grant_revoked", **about, server=grant.server, approver=actor)
        terms = [f"grant: {grant.id}", f"scope: {grant.scope}", f"until: {timestamp(grant.expires_at)}"]
        record_approver_action(self._audit, self._servers, action, actor, grant, [*terms, *grant.reasons])
