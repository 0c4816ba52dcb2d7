"""Each server's health, and checking one on request."""

import asyncio
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import PurePath
from typing import Any
from urllib.parse import urlencode

from aiohttp import web
from yarl import URL

from mcpfw.admin.console.pages import PageRequest, Route, see_other
from mcpfw.admin.http import named_server, whole_number
from mcpfw.admin.tokens import Right
from mcpfw.catalog.compare import Status
from mcpfw.catalog.findings import Check, Findings
from mcpfw.config.servers import Command
from mcpfw.upstream.server import Server
from mcpfw.upstream.transport import SignInState, SignInStatus

_PATH = "/console/servers"
_PATIENCE_SECONDS = 10.0
_CALLERS_SHOWN = 100
_FATE_OF_THE_CALL = re.compile(r"(?:;|, so) the call (?:was not sent|may have run)")


@dataclass(frozen=True)
class ServerHealth:
    server: Server
    findings: Findings
    processes: dict[str, Any]  # empty for HTTP
    sign_ins: list[SignInState]  # the operator's first; empty unless people sign in to it

    @property
    def status(self) -> str:
        check = self.findings.last_check
        if self.sign_ins and self.sign_ins[0].status not in (SignInStatus.SIGNED_IN, SignInStatus.NEEDS_SCOPE):
            return "signed_out"
        if self.processes.get("problem") or (check and check.problem):
            return "down"
        return "unchecked" if check is None else "up"

    @property
    def address(self) -> str:
        """A URL's path and query, and a command's arguments, may hold a credential."""
        connection = self.server.config.connection
        if isinstance(connection, Command):
            return PurePath(connection.program).name
        return str(URL(connection.upstream_mcp_url).origin())

    @property
    def changes(self) -> dict[Status, int]:
        found = [drift.status for drift in self.findings.found.values()]
        return {status: found.count(status) for status in Status if status in found}

    @property
    def callers(self) -> list[SignInState]:
        """Those who must sign in again come first."""
        ranked = sorted(self.sign_ins[1:], key=lambda state: (state.status is SignInStatus.SIGNED_IN, state.caller))
        return ranked[:_CALLERS_SHOWN]

    def problem_of(self, check: Check) -> str:
        """The transport's words are meant for a call, and a check is none."""
        return _FATE_OF_THE_CALL.sub("", check.problem or "")


def server_routes(servers: Mapping[str, Server]) -> list[Route]:
    either = Right.APPROVE | Right.AUDIT
    return [Route("GET", _PATH, either, partial(_servers_page, servers)), check_route(servers, _PATH, either)]


def check_route(servers: Mapping[str, Server], page_path: str, any_of: Right) -> Route:
    """Where the "Check now" forms of a page post to."""
    return Route("POST", f"{page_path}/check", any_of, partial(_check_now, servers, page_path))


async def health_of(server: Server) -> ServerHealth:
    await server.watch.ready.wait()
    sign_ins = await server.transport.sign_ins.states() if server.transport.sign_ins else []
    return ServerHealth(server, await server.drift_store.findings(), server.transport.health(), sign_ins)


def check_asked_at(page_request: PageRequest) -> float | None:
    """Set on the page that follows "Check now". A check that has ended since then is the answer."""
    milliseconds = whole_number(page_request.request, "checked", 2**53)
    return milliseconds and milliseconds / 1000


async def _servers_page(servers: Mapping[str, Server], page_request: PageRequest) -> web.Response:
    healths = await asyncio.gather(*map(health_of, servers.values()))
    return await page_request.page(
        "servers",
        healths=sorted(
            healths, key=lambda health: (health.status not in ("down", "signed_out"), not health.findings.found)
        ),
        asked_at=check_asked_at(page_request),
        asked_about=page_request.request.query.get("server"),
    )


async def _check_now(servers: Mapping[str, Server], page_path: str, page_request: PageRequest) -> web.Response:
    server = await named_server(servers, page_request.form.get("server"))
    query = urlencode({"server": server.name, "checked": int(time.time() * 1000)})
    await asyncio.wait([server.watch.request_check(server.store)], timeout=_PATIENCE_SECONDS)
    await server.drift_store.findings()  # stores the result, since another worker may draw the page
    return see_other(f"{page_path}?{query}")
