"""`/health` says that the process answers. `/ready` says whether to send it calls."""

import asyncio
import time
from collections.abc import Awaitable

from aiohttp import web

from mcpfw.admin.http import json_response
from mcpfw.app.firewall import Firewall
from mcpfw.util import database
from mcpfw.util.errors import Unavailable

_PATIENCE_SECONDS = 0.7  # an orchestrator's probe gives up after a second
_FRESH_SECONDS = 0.25  # anyone may probe, so a flood shares one look


class Probes:
    def __init__(self, firewall: Firewall) -> None:
        self._firewall = firewall
        self._look: asyncio.Future[tuple[bool, bool, bool]] | None = None
        self._looked_at = 0.0

    def routes(self) -> list[web.RouteDef]:
        return [web.get("/health", self._health), web.get("/ready", self._ready)]

    async def _health(self, request: web.Request) -> web.Response:
        return json_response({"status": "ok"})

    async def _ready(self, request: web.Request) -> web.Response:
        firewall = self._firewall
        if self._look is None or (self._look.done() and time.monotonic() - self._looked_at > _FRESH_SECONDS):
            self._looked_at = time.monotonic()
            self._look = asyncio.gather(
                _succeeds(firewall.watch.ready.wait()),
                # A trial write, since a replica that gets no calls would never learn that its disk is back.
                asyncio.to_thread(database.can_write, firewall.settings.audit_db_path, _PATIENCE_SECONDS),
                _succeeds(firewall.store.ping()),
            )
        started, audit, state = await asyncio.shield(self._look)
        # The store is only reported: every replica shares it, and ordinary calls pass without it.
        faults = {"draining": firewall.load.draining, "starting": not started, "audit_unavailable": not audit}
        status = next((name for name, found in faults.items() if found), "ok")
        response = json_response({"status": status, "state": "ok" if state else "unavailable"})
        response.set_status(200 if status == "ok" else 503)
        return response


async def _succeeds(work: Awaitable[object]) -> bool:
    try:
        await asyncio.wait_for(work, _PATIENCE_SECONDS)
    except (TimeoutError, Unavailable):
        return False
    return True
