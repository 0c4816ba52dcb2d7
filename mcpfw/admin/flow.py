"""The routes under `/v1/flow`."""

import asyncio
from dataclasses import asdict
from typing import Any

from aiohttp import web

from mcpfw.admin.http import APPROVER_FIELD, approver_of, read_json
from mcpfw.admin.tokens import OperatorTokens
from mcpfw.audit.actions import record_action
from mcpfw.audit.writer import AuditWriter
from mcpfw.config.files import Schema
from mcpfw.config.settings import Settings
from mcpfw.flow.state import FlowState, Source
from mcpfw.util import log
from mcpfw.util.text import short_name, timestamp

_CLEAR_BODY = {
    "type": "object",
    "additionalProperties": False,
    "required": ["caller"],
    "properties": {"caller": {"type": "string", "minLength": 1}, "approver": APPROVER_FIELD},
}


class FlowRoutes:
    def __init__(self, settings: Settings, operators: OperatorTokens, state: FlowState, audit: AuditWriter) -> None:
        self._settings, self._operators, self._state, self._audit = settings, operators, state, audit
        self._clear_body = Schema(_CLEAR_BODY)

    async def marked(self, request: web.Request) -> dict[str, Any]:
        callers = [
            {
                "caller": flow.caller,
                **{mark: mark in flow.sources for mark in ("untrusted", "private")},
                "marked_by": {mark: _described(source) for mark, source in flow.sources.items()},
            }
            for flow in await self._state.marked()
        ]
        return {"callers": callers}

    async def clear(self, request: web.Request) -> dict[str, Any]:
        body = await read_json(request, self._settings, self._clear_body)
        approver = approver_of(request, body, self._operators)
        # Shielded, so that it is recorded even if the approver disconnects.
        cleared = await asyncio.shield(self._clear(body["caller"], approver))
        return {"caller": body["caller"], "cleared": cleared, "approver": approver}

    async def _clear(self, caller: str, approver: str) -> list[str]:
        cleared = list((await self._state.get(caller)).sources)
        await self._state.clear(caller)
        log.info("flow_cleared", caller=short_name(caller), approver=approver)
        reasons = [f"flow: {mark}" for mark in cleared]
        record_action(self._audit, "clear", approver, caller=short_name(caller), reasons=reasons)
        return cleared


def _described(source: Source) -> dict[str, Any]:
    return asdict(source) | {"at": timestamp(source.at)}
