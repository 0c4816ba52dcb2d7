"""The operator API, under `/v1`."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Any

from aiohttp import web

from mcpfw.admin import tokens
from mcpfw.admin.approvals import ApprovalRoutes
from mcpfw.admin.described import ROUTING_FIELDS, Evaluator
from mcpfw.admin.flow import FlowRoutes
from mcpfw.admin.grants import GrantRoutes
from mcpfw.admin.http import Rejected, json_response, named_server, read_json, whole_number
from mcpfw.admin.tokens import OperatorTokens, Right
from mcpfw.audit.reader import AuditReader
from mcpfw.audit.records import OPERATOR, OUTPUT, REQUEST
from mcpfw.audit.selection import Selection
from mcpfw.audit.writer import AuditWriter
from mcpfw.chain.ruling import Ruling
from mcpfw.config.files import Schema
from mcpfw.config.settings import Settings
from mcpfw.front.hosts import HostCheck
from mcpfw.protocol.refusals import Refusal, Refused
from mcpfw.upstream.server import Server
from mcpfw.util import log
from mcpfw.util.errors import ConfigError, Unavailable

_MAX_PAGE = 1000

Route = Callable[[web.Request], Awaitable[Any]]


class OperatorApi:
    def __init__(
        self,
        settings: Settings,
        operators: OperatorTokens,
        servers: Mapping[str, Server],
        audit: AuditWriter,
        evaluator: Evaluator,
        approvals: ApprovalRoutes,
        grants: GrantRoutes,
        flow: FlowRoutes,
    ) -> None:
        self._settings, self._operators, self._servers = settings, operators, servers
        self._evaluator, self._approvals, self._grants, self._flow = evaluator, approvals, grants, flow
        self._hosts = HostCheck(settings)
        self._audit_writer, self._audit = audit, AuditReader(settings.audit_db_path)
        self._described = Schema({"type": "object", "properties": ROUTING_FIELDS})

    def routes(self) -> list[web.RouteDef]:
        approvals = self._approvals
        table: list[tuple[str, str, Right, Route]] = [
            ("POST", "/v1/evaluate", Right.APPROVE | Right.AUDIT, self._evaluate),
            ("POST", "/v1/approvals/issue", Right.APPROVE, approvals.issue),
            ("GET", "/v1/approvals", Right.APPROVE, approvals.waiting),
            ("GET", "/v1/approvals/{id}", Right.APPROVE, approvals.status),
            ("POST", "/v1/approvals/{id}/approve", Right.APPROVE, approvals.approve),
            ("POST", "/v1/approvals/{id}/deny", Right.APPROVE, approvals.deny),
            ("GET", "/v1/grants", Right.APPROVE, self._grants.live),
            ("DELETE", "/v1/grants/{id}", Right.APPROVE, self._grants.revoke),
            ("GET", "/v1/flow", Right.APPROVE | Right.AUDIT, self._flow.marked),
            ("POST", "/v1/flow/clear", Right.APPROVE, self._flow.clear),
            ("GET", "/v1/audit", Right.AUDIT, partial(self._events, REQUEST)),
            ("GET", "/v1/audit/output", Right.AUDIT, partial(self._events, OUTPUT)),
            ("GET", "/v1/audit/operator", Right.AUDIT, partial(self._events, OPERATOR)),
            ("GET", "/v1/catalog/drift", Right.AUDIT, self._drift),
            ("GET", "/v1/servers", Right.APPROVE | Right.AUDIT, self._list_servers),
        ]
        return [web.route(verb, path, partial(self._guarded, right, route)) for verb, path, right, route in table]

    async def _guarded(self, any_of: Right, route: Route, request: web.Request) -> web.Response:
        try:
            self._hosts.check(request)
            if not self._operators.identify(request.headers.get(tokens.HEADER, "")).rights & any_of:
                raise Rejected(403, f"{tokens.HEADER} is missing, or is not a token for this route")
            return json_response(await route(request))
        except Rejected as rejected:
            return json_response({"error": str(rejected)}, rejected.status)
        except Refused as refused:
            return json_response({"error": refused.message}, refused.refusal.status)
        except (Unavailable, ConfigError) as error:
            return json_response({"error": str(error)}, 503)
        except Exception as error:
            log.degraded("internal_error", error=log.fault(error))
            return json_response({"error": "a fault in the firewall; its log says where"}, 503)

    async def _evaluate(self, request: web.Request) -> dict[str, Any]:
        try:
            described = await read_json(request, self._settings, self._described)
        except Refused as refused:
            if refused.refusal not in (Refusal.BAD_ENVELOPE, Refusal.BODY_TOO_LARGE):
                raise
            ruling = Ruling()
            ruling.refuse(refused)
        else:
            ruling = (await self._evaluator.dry_run(described, routing=described)).ruling
        verdict = {
            "decision": ruling.decision,
            "risk": ruling.risk,
            "reasons": ruling.reasons,
            "signals": ruling.signals,
        }
        return verdict | ({"message": ruling.refused.message} if ruling.refused else {})

    async def _drift(self, request: web.Request) -> dict[str, Any]:
        server = await named_server(self._servers, request.query.get("server"))
        return {"server": server.name, "last_check": server.watch.last_check, **server.drift.report()}

    async def _list_servers(self, request: web.Request) -> dict[str, Any]:
        return {"servers": [server.summary() for server in self._servers.values()]}

    async def _events(self, kind: str, request: web.Request) -> dict[str, Any]:
        limit, before = whole_number(request, "limit", _MAX_PAGE) or 100, whole_number(request, "before", 2**63 - 1)
        self._audit_writer.flush()
        read = partial(
            self._audit.events, Selection(kind=kind, server=request.query.get("server")), limit=limit, before=before
        )
        return {"events": await asyncio.to_thread(read)}
