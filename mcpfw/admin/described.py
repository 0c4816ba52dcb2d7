"""A dry run of a request that an operator describes."""

from collections.abc import Mapping
from typing import Any

from mcpfw.admin.http import named_server
from mcpfw.config.settings import LimitSettings
from mcpfw.front.sign_in import SignIn
from mcpfw.pipeline.agent import MakeRoom
from mcpfw.pipeline.exchange import Exchange
from mcpfw.pipeline.pipeline import Pipeline
from mcpfw.protocol import headers, wirejson
from mcpfw.protocol.messages import ANONYMOUS, Caller
from mcpfw.protocol.refusals import Refusal, Refused
from mcpfw.upstream.server import Server

_HEADER_FIELDS = {
    "protocol_version": headers.VERSION_KEY,
    "mcp_method": headers.METHOD_KEY,
    "mcp_name": headers.NAME_KEY,
}
ROUTING_FIELDS = {
    "server": {"type": ["string", "null"]},
    "caller": {"type": ["string", "null"], "minLength": 1, "maxLength": 259},  # jwt: and the longest subject
    "groups": {"type": ["array", "null"], "items": {"type": "string"}},
}


class Evaluator:
    def __init__(
        self, settings: LimitSettings, servers: Mapping[str, Server], pipeline: Pipeline, sign_in: SignIn
    ) -> None:
        self._settings, self._servers, self._pipeline, self._sign_in = settings, servers, pipeline, sign_in

    async def dry_run(self, request: dict[str, Any], routing: dict[str, Any]) -> Exchange:
        """`request` has the body and the header fields, and `routing` has the ROUTING_FIELDS."""
        server = await named_server(self._servers, routing.get("server") or request.get("server"))
        content = _DescribedRequest(request, self._settings.max_body_bytes)
        return await self._pipeline.dry_run(server, self._caller(routing), content)

    def _caller(self, sender: dict[str, Any]) -> Caller:
        """A key's groups are those in the callers file, whatever the operator says."""
        name, keys = sender.get("caller") or ANONYMOUS.name, self._sign_in.keys
        known = keys.by_name.get(name) if keys else None
        return known or Caller(name, tuple(sender.get("groups") or ()))


class _DescribedRequest:
    verb = "POST"

    def __init__(self, fields: dict[str, Any], max_body_bytes: int) -> None:
        self._fields = fields
        self._max_body_bytes = max_body_bytes

    def forwarded_headers(self) -> dict[str, str]:
        given = {
            name: value for field, name in _HEADER_FIELDS.items() if (value := self._fields.get(field)) is not None
        }
        if not all(isinstance(value, str) for value in given.values()):
            raise Refused(Refusal.HEADER_MISMATCH, f"{', '.join(_HEADER_FIELDS)} must be strings")
        # A name may be given as it is, though a header would need it in Base64.
        return {name: text if headers.is_plain(text) else headers.encode_value(text) for name, text in given.items()}

    async def read_body(self, make_room: MakeRoom) -> bytes:
        body = wirejson.encode(self._fields.get("body"))
        if len(body) > self._max_body_bytes:
            raise Refused(Refusal.BODY_TOO_LARGE, "the body is past MAX_BODY_BYTES")
        return body
