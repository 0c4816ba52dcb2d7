"""The page that lists the callers that flow control has marked."""

from aiohttp import web

from mcpfw.admin.console.pages import PageRequest, Route, see_other
from mcpfw.admin.marks import MarkActions
from mcpfw.admin.tokens import Right
from mcpfw.callers.labels import CallerLabels
from mcpfw.protocol import wirejson

_PATH = "/console/marks"


def mark_routes(actions: MarkActions, labels: CallerLabels) -> list[Route]:
    """A form names its caller by a digest, since a browser may change the characters of a name."""

    async def show(page_request: PageRequest) -> web.Response:
        flows, may_approve = await actions.marked(), page_request.may(Right.APPROVE)
        marked = [
            (
                flow,
                wirejson.digest(flow.caller),
                may_approve and actions.why_not_clear(page_request.approver, flow.caller),
            )
            for flow in flows
        ]
        return await page_request.page("marks", marked=marked, labels=await labels.of(flow.caller for flow in flows))

    async def clear(page_request: PageRequest) -> web.Response:
        for flow in await actions.marked():
            if wirejson.digest(flow.caller) == page_request.form.get("caller"):
                await actions.clear(flow.caller, page_request.approver)
        return see_other(_PATH)

    return [
        Route("GET", _PATH, Right.APPROVE | Right.AUDIT, show),
        Route("POST", f"{_PATH}/clear", Right.APPROVE, clear),
    ]
