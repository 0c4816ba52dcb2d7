"""The page that lists remembered approvals."""

from aiohttp import web

from mcpfw.admin.console.pages import PageRequest, see_other
from mcpfw.admin.remembering import GrantActions


async def grants_page(actions: GrantActions, page_request: PageRequest) -> web.Response:
    return await page_request.page("grants", grants=await actions.live())


async def revoke_grant(actions: GrantActions, page_request: PageRequest) -> web.Response:
    """A grant that has already ended is no error: the list shows that it is gone."""
    assert page_request.session
    assert page_request.session.approver
    await actions.revoke(page_request.request.match_info["id"], page_request.session.approver)
    return see_other("/console/grants")
