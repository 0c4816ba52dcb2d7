"""The routes under `/v1/approvals`."""

import re
from typing import Any

from aiohttp import web

from mcpfw.admin import tokens
from mcpfw.admin.approving import ApproverActions
from mcpfw.admin.described import ROUTING_FIELDS, Evaluator
from mcpfw.admin.grants import described_grant
from mcpfw.admin.http import APPROVER_FIELD, Rejected, approver_of, read_json, reader_of
from mcpfw.admin.remembering import Remember
from mcpfw.approvals.grants import CannotRemember
from mcpfw.approvals.holds import TOOL, Holds
from mcpfw.approvals.queue import NotWaiting, Waiting
from mcpfw.config.files import Schema
from mcpfw.config.settings import Settings
from mcpfw.protocol.tree import without
from mcpfw.util.text import timestamp

MAX_REASON_LENGTH = 1000

_ISSUE = {
    "request": {"type": "object", "required": ["body"], "properties": {"server": ROUTING_FIELDS["server"]}},
    "approver": APPROVER_FIELD,
    **ROUTING_FIELDS,
    "ttl_seconds": {"type": ["integer", "null"], "minimum": 1},
}
_DECISION = {"approver": APPROVER_FIELD, "reason": {"type": ["string", "null"], "maxLength": MAX_REASON_LENGTH}}
_REMEMBER = {
    "type": ["object", "null"],
    "additionalProperties": False,
    "required": ["scope", "minutes"],
    "properties": {"scope": {"type": ["string", "array"]}, "minutes": {"type": "number"}},
}
_ID = re.compile("[0-9a-f]{1,64}")
_NOT_WAITING = "no call waits under this id; it has been decided, has expired, or is void"


class ApprovalRoutes:
    def __init__(
        self, settings: Settings, operators: tokens.OperatorTokens, evaluator: Evaluator, actions: ApproverActions
    ) -> None:
        self._settings, self._operators, self._evaluator, self._actions = settings, operators, evaluator, actions
        closed = {"type": "object", "additionalProperties": False}
        self._issue_body = Schema({**closed, "required": ["request"], "properties": _ISSUE})
        self._approval_body = Schema({**closed, "properties": {**_DECISION, "remember": _REMEMBER}})
        self._denial_body = Schema({**closed, "properties": _DECISION})

    async def issue(self, request: web.Request) -> dict[str, Any]:
        body = await read_json(request, self._settings, self._issue_body)
        approver = approver_of(request, body, self._operators)
        ttl = int(body.get("ttl_seconds") or self._settings.receipt_seconds)
        if ttl > (longest := self._settings.approval_max_ttl_seconds):
            raise Rejected(400, f"ttl_seconds is past APPROVAL_MAX_TTL_SECONDS ({longest})")
        exchange = await self._evaluator.dry_run(body["request"], routing=body)
        if exchange.ruling.refused:
            raise Rejected(409, f"no receipt can open this call. {exchange.ruling.refused.message}")
        issued = await self._actions.issue_receipt(exchange, approver, ttl)
        return {"receipt": issued.receipt, "expires_at": timestamp(issued.expires_at)}

    async def waiting(self, request: web.Request) -> dict[str, Any]:
        approver = reader_of(request, self._operators)
        states, _ = await self._actions.waiting(approver)
        found = [await self._actions.details(approver, state) for state in states]
        return {"approvals": [_described(details.entry, details.holds) for details in found if details]}

    async def status(self, request: web.Request) -> dict[str, Any]:
        approver, approval_id = reader_of(request, self._operators), request.match_info["id"]
        state = await self._actions.state(approver, approval_id) if _ID.fullmatch(approval_id) else None
        if state is None:
            raise Rejected(404, "no call is known under this id; it may have ended too long ago")
        by, at = (state.decided.by, state.decided.at) if state.decided else (None, None)
        return {"status": state.status, "decided_by": by, "decided_at": at and timestamp(at)}

    async def approve(self, request: web.Request) -> dict[str, Any]:
        body = await read_json(request, self._settings, self._approval_body) if request.body_exists else {}
        approver, approval_id = approver_of(request, body, self._operators), request.match_info["id"]
        try:
            grants = await self._actions.approve(approval_id, approver, _remember(body.get("remember")))
        except NotWaiting:
            raise Rejected(404, _NOT_WAITING) from None
        except CannotRemember as error:
            raise Rejected(400, f"remember: {error}. Nothing was approved") from None
        remembered = {"grants": [described_grant(grant) for grant in grants]} if grants else {}
        return {"id": approval_id, "status": "approved", "approver": approver.name, **remembered}

    async def deny(self, request: web.Request) -> dict[str, Any]:
        body = await read_json(request, self._settings, self._denial_body) if request.body_exists else {}
        approver, approval_id = approver_of(request, body, self._operators), request.match_info["id"]
        try:
            await self._actions.deny(approval_id, approver, body.get("reason") or "")
        except NotWaiting:
            raise Rejected(404, _NOT_WAITING) from None
        return {"id": approval_id, "status": "denied", "approver": approver.name}


def _remember(asked: dict[str, Any] | None) -> Remember | None:
    if asked is None:
        return None
    return Remember(asked["scope"] if isinstance(asked["scope"], list) else [asked["scope"]], asked["minutes"])


def _described(entry: Waiting, holds: Holds) -> dict[str, Any]:
    return without(vars(entry), "binding") | {
        "created_at": timestamp(entry.created_at),
        "expires_at": timestamp(entry.expires_at),
        "explanation": holds.explanation,
        "destinations": holds.destinations,
        "remember": {
            "scopes": holds.scopes,
            "max_minutes": holds.max_minutes if holds.scopes else 0,
            "reasons": holds.tool_reasons if TOOL in holds.scopes else [],
            "note": holds.note,
        },
    }
