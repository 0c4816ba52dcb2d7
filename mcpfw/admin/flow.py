"""The routes under `/v1/flow`."""

from dataclasses import asdict
from typing import Any

from aiohttp import web

from mcpfw.admin.http import APPROVER_FIELD, approver_of, read_json
from mcpfw.admin.marks import MarkActions
from mcpfw.admin.tokens import OperatorTokens
from mcpfw.config.files import Schema
from mcpfw.config.settings import Settings
from mcpfw.flow.state import Source
from mcpfw.util.text import timestamp

_CLEAR_BODY = {
    "type": "object",
    "additionalProperties": False,
    "required": ["caller"],
    "properties": {"caller": {"type": "string", "minLength": 1}, "approver": APPROVER_FIELD},
}


class FlowRoutes:
    def __init__(self, settings: Settings, operators: OperatorTokens, actions: MarkActions) -> None:
        self._settings, self._operators, self._actions = settings, operators, actions
        self._clear_body = Schema(_CLEAR_BODY)

    async def marked(self, request: web.Request) -> dict[str, Any]:
        callers = [
            {
                "caller": flow.caller,
                **{mark: mark in flow.sources for mark in ("untrusted", "private")},
                "marked_by": {mark: _described(source) for mark, source in flow.sources.items()},
            }
            for flow in await self._actions.marked()
        ]
        return {"callers": callers}

    async def clear(self, request: web.Request) -> dict[str, Any]:
        body = await read_json(request, self._settings, self._clear_body)
        approver = approver_of(request, body, self._operators)
        cleared = await self._actions.clear(body["caller"], approver)
        return {"caller": body["caller"], "cleared": cleared, "approver": approver.name}


def _described(source: Source) -> dict[str, Any]:
    return asdict(source) | {"at": timestamp(source.at)}
