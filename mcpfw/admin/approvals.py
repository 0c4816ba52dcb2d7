"""The routes under `/v1/approvals`."""

from typing import Any

from aiohttp import web

from mcpfw.admin import tokens
from mcpfw.admin.approving import ApproverActions
from mcpfw.admin.described import ROUTING_FIELDS, Evaluator
from mcpfw.admin.http import APPROVER_FIELD, Rejected, approver_of, read_json
from mcpfw.approvals.queue import NotWaiting
from mcpfw.config.files import Schema
from mcpfw.config.settings import Settings
from mcpfw.util.text import timestamp

MAX_REASON_LENGTH = 1000

_ISSUE = {
    "request": {"type": "object", "required": ["body"], "properties": {"server": ROUTING_FIELDS["server"]}},
    "approver": APPROVER_FIELD,
    **ROUTING_FIELDS,
    "ttl_seconds": {"type": ["integer", "null"], "minimum": 1},
}
_DECISION = {"approver": APPROVER_FIELD, "reason": {"type": ["string", "null"], "maxLength": MAX_REASON_LENGTH}}


class ApprovalRoutes:
    def __init__(
        self, settings: Settings, operators: tokens.OperatorTokens, evaluator: Evaluator, actions: ApproverActions
    ) -> None:
        self._settings, self._operators, self._evaluator, self._actions = settings, operators, evaluator, actions
        closed = {"type": "object", "additionalProperties": False}
        self._issue_body = Schema({**closed, "required": ["request"], "properties": _ISSUE})
        self._decision_body = Schema({**closed, "properties": _DECISION})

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
        listed = [
            {name: value for name, value in vars(entry).items() if name != "binding"}
            | {"created_at": timestamp(entry.created_at), "expires_at": timestamp(entry.expires_at)}
            for entry in await self._actions.waiting()
        ]
        return {"approvals": listed}

    async def approve(self, request: web.Request) -> dict[str, Any]:
        return await self._decide(request, "approved")

    async def deny(self, request: web.Request) -> dict[str, Any]:
        return await self._decide(request, "denied")

    async def _decide(self, request: web.Request, status: str) -> dict[str, Any]:
        body = await read_json(request, self._settings, self._decision_body) if request.body_exists else {}
        approver, approval_id = approver_of(request, body, self._operators), request.match_info["id"]
        try:
            reason = body.get("reason") or ""
            await self._actions.decide(approval_id, approver, approves=status == "approved", reason=reason)
        except NotWaiting:
            raise Rejected(404, "no call waits under this id; it has been decided, or has expired") from None
        return {"id": approval_id, "status": status, "approver": approver}
