"""The page that lists remembered approvals."""

from aiohttp import web

from mcpfw.admin.console.pages import PageRequest, Route, see_other
from mcpfw.admin.remembering import GrantActions
from mcpfw.admin.tokens import Right
from mcpfw.callers.labels import CallerLabels

_PATH = "/console/grants"


def grant_routes(actions: GrantActions, labels: CallerLabels) -> list[Route]:
    async def show(page_request: PageRequest) -> web.Response:
        grants = await actions.live(page_request.approver)
        return await page_request.page("grants", grants=grants, labels=await labels.of(each.caller for each in grants))

    async def revoke(page_request: PageRequest) -> web.Response:
        """A grant that has already ended is no error: the list shows that it is gone."""
        await actions.revoke(page_request.request.match_info["id"], page_request.approver)
        return see_other(_PATH)

    return [
        Route("GET", _PATH, Right.APPROVE, show),
        Route("POST", _PATH + "/{id:[0-9a-f]+}/revoke", Right.APPROVE, revoke),
    ]
