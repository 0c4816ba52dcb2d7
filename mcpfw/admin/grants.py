"""The routes under `/v1/grants`."""

from typing import Any

from aiohttp import web

from mcpfw.admin.http import APPROVER_FIELD, Rejected, approver_of, read_json, reader_of
from mcpfw.admin.remembering import GrantActions
from mcpfw.admin.tokens import OperatorTokens
from mcpfw.approvals.grants import Grant
from mcpfw.config.files import Schema
from mcpfw.config.settings import Settings
from mcpfw.protocol.tree import without
from mcpfw.util.text import timestamp

_REVOKE_BODY = {"type": "object", "additionalProperties": False, "properties": {"approver": APPROVER_FIELD}}


class GrantRoutes:
    def __init__(self, settings: Settings, operators: OperatorTokens, actions: GrantActions) -> None:
        self._settings, self._operators, self._actions = settings, operators, actions
        self._revoke_body = Schema(_REVOKE_BODY)

    async def live(self, request: web.Request) -> dict[str, Any]:
        grants = await self._actions.live(reader_of(request, self._operators))
        return {"grants": [described_grant(grant) for grant in grants]}

    async def revoke(self, request: web.Request) -> dict[str, Any]:
        body = await read_json(request, self._settings, self._revoke_body) if request.body_exists else {}
        # Many clients send no body with a DELETE. Revoking opens nothing, so it does not need a name.
        is_named, operators = body.get("approver"), self._operators
        approver = approver_of(request, body, operators) if is_named else reader_of(request, operators)
        grant = await self._actions.revoke(request.match_info["id"], approver)
        if grant is None:
            raise Rejected(404, "no grant has this id; it has been revoked, or has ended")
        return {"id": grant.id, "status": "revoked", "approver": approver.name}


def described_grant(grant: Grant) -> dict[str, Any]:
    times = {"created_at": timestamp(grant.created_at), "expires_at": timestamp(grant.expires_at)}
    return without(vars(grant), "tool", "exact_tool", "groups", "configuration") | times
