"""The pages on which a person decides."""

from contextlib import suppress

import orjson
from aiohttp import web

from mcpfw.admin.approvals import MAX_REASON_LENGTH
from mcpfw.admin.console.pages import PageRequest, see_other
from mcpfw.admin.http import Rejected, json_response
from mcpfw.app.firewall import Firewall
from mcpfw.approvals.queue import NotWaiting, Waiting
from mcpfw.util.errors import Unavailable

_OUTCOME_SECONDS = 600


class ApprovalPages:
    def __init__(self, firewall: Firewall) -> None:
        self._queue = firewall.approvals.queue
        self._store = firewall.store

    async def all(self, visit: PageRequest) -> web.Response:
        return await visit.page("approvals", entries=await self._queue.waiting(), max_reason=MAX_REASON_LENGTH)

    async def waiting_ids(self, visit: PageRequest) -> web.Response:
        return json_response([entry.id for entry in await self._queue.waiting()])

    async def one(self, visit: PageRequest) -> web.Response:
        if entry := await self._named(visit):
            return await visit.page("approval", entry=entry, max_reason=MAX_REASON_LENGTH)
        stored = await self._store.get(_outcome_key(visit))
        return await visit.page("closed", 200 if stored else 404, outcome=stored and orjson.loads(stored), late=False)

    async def card(self, visit: PageRequest) -> web.Response:
        if entry := await self._named(visit):
            return await visit.page("card", entry=entry, max_reason=MAX_REASON_LENGTH)
        raise Rejected(404, "This call is no longer waiting.")

    async def decide(self, visit: PageRequest) -> web.Response:
        assert visit.session
        assert visit.session.approver
        approver, approval_id = visit.session.approver, visit.request.match_info["id"]
        approves, reason = visit.request.match_info["verb"] == "approve", visit.form.get("reason", "").strip()
        if len(reason) > MAX_REASON_LENGTH:
            raise Rejected(400, f"A reason may have {MAX_REASON_LENGTH} characters. Nothing was decided.")
        try:
            if approves:
                await self._queue.approve(approval_id, approver)
            else:
                await self._queue.deny(approval_id, approver, reason)
        except NotWaiting:
            return await visit.page("closed", 409, outcome=None, late=True)
        outcome = {"status": "approved" if approves else "denied", "approver": approver}
        with suppress(Unavailable):  # the decision stands, and must not be reported as failed
            await self._store.put(_outcome_key(visit), orjson.dumps(outcome), _OUTCOME_SECONDS)
        if visit.request.headers.get("Accept") == "application/json":
            return json_response(outcome)
        return see_other(f"/console/approvals/{approval_id}")

    async def _named(self, visit: PageRequest) -> Waiting | None:
        wanted = visit.request.match_info["id"]
        return next((entry for entry in await self._queue.waiting() if entry.id == wanted), None)


def _outcome_key(visit: PageRequest) -> str:
    return f"console-outcome:1:{visit.request.match_info['id']}"
