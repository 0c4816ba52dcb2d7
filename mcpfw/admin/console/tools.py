"""Each tool, what happens to its calls, and how the server differs from the pin."""

import asyncio
from collections.abc import Mapping
from functools import partial

from aiohttp import web

from mcpfw.admin.console import threads
from mcpfw.admin.console.pages import PageRequest, Route
from mcpfw.admin.console.servers import check_asked_at, check_route, health_of
from mcpfw.admin.console.tool_changes import change_cards
from mcpfw.admin.console.tool_rulings import ruling_for
from mcpfw.admin.http import named_server
from mcpfw.admin.tokens import Right
from mcpfw.catalog.differences import MAX_DEFINITION_BYTES, MAX_NEW_TOOLS
from mcpfw.catalog.drift import MAX_KEPT_BYTES
from mcpfw.upstream.server import Server

_PATH = "/console/tools"


def tool_routes(servers: Mapping[str, Server]) -> list[Route]:
    return [Route("GET", _PATH, Right.AUDIT, partial(_tools_page, servers)), check_route(servers, _PATH, Right.AUDIT)]


async def _tools_page(servers: Mapping[str, Server], page_request: PageRequest) -> web.Response:
    server = await named_server(servers, page_request.request.query.get("server") or next(iter(servers), None))
    others = [each for each in servers.values() if each is not server]
    health, *other_healths = await asyncio.gather(*map(health_of, [server, *others]))
    catalog, found = server.ruleset.catalog, health.findings.found
    names = [*(name for name in found if name is not None), *(name for name in catalog.tools if name not in found)]
    rulings = {name: ruling_for(server, name) for name in names}
    wanted = page_request.request.query.get("change")
    return await page_request.page(
        "tools",
        health=health,
        healths=sorted([health, *other_healths], key=lambda each: each.server.name),
        rulings=rulings,
        cards=await threads.draw(partial(change_cards, health.findings, catalog, server.config.label, wanted)),
        pin=catalog.pin,
        asked_at=check_asked_at(page_request),
        limits={"definition": MAX_DEFINITION_BYTES >> 10, "server": MAX_KEPT_BYTES >> 20, "new_tools": MAX_NEW_TOOLS},
    )
