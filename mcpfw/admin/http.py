"""JSON in and out, for the operator routes."""

from collections.abc import Mapping
from typing import Any

from aiohttp import web

from mcpfw.admin.tokens import HEADER, OperatorTokens
from mcpfw.config.files import Schema, dotted
from mcpfw.config.servers import chosen_server
from mcpfw.config.settings import Settings
from mcpfw.front import intake
from mcpfw.policy.approvers import Approver
from mcpfw.protocol import wirejson
from mcpfw.protocol.requests import parse_body
from mcpfw.upstream.server import Server
from mcpfw.util.errors import ConfigError

APPROVER_FIELD = {"type": ["string", "null"], "minLength": 1, "maxLength": 128}

_ENVELOPE_BYTES = 16384


class Rejected(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def json_response(value: Any, status: int = 200) -> web.Response:
    sent = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
    return web.Response(status=status, body=wirejson.encode(value), content_type="application/json", headers=sent)


async def read_json(request: web.Request, settings: Settings, schema: Schema) -> Any:
    """Raises `Refused` for what the MCP endpoint would refuse too, and `Rejected` if the body fails `schema`."""
    # Room for a described call of the largest size, however its sender spaces and escapes it.
    limit = 3 * settings.max_body_bytes + _ENVELOPE_BYTES
    body = await intake.read_body(request, limit, settings.read_timeout_seconds)
    value = parse_body(body, wirejson.JsonLimits(settings.max_json_depth + 2, settings.max_json_nodes + 16)).value
    if problem := schema.problem(value):
        raise Rejected(400, f"{dotted(problem[0]) or 'the body'}: {problem[1]}")
    return value


def approver_of(request: web.Request, body: Mapping[str, Any], operators: OperatorTokens) -> Approver:
    """With the name that goes on record."""
    try:
        return operators.approver(operators.identify(request.headers[HEADER]), body.get("approver"))
    except ValueError as error:
        raise Rejected(400, f"approver: {error}") from None


def reader_of(request: web.Request, operators: OperatorTokens) -> Approver:
    """For a request that decides nothing, so that the shared token needs no name."""
    name = operators.identify(request.headers[HEADER]).name
    return Approver(name or "(shared token)", bool(name))


async def named_server(servers: Mapping[str, Server], name: str | None) -> Server:
    """It waits, as a call does, for the first check of the server's tools."""
    try:
        server = servers[chosen_server(name, servers)]
    except ConfigError as error:
        raise Rejected(400, f"server: {error}") from None
    await server.watch.ready.wait()
    return server


def whole_number(request: web.Request, name: str, highest: int) -> int | None:
    text = request.query.get(name)
    if text is None:
        return None
    if not (text.isascii() and text.isdecimal() and len(text) < 20 and 1 <= int(text) <= highest):
        raise Rejected(400, f"{name} must be a whole number from 1 to {highest}")
    return int(text)
