"""The pages on which a person decides."""

from contextlib import suppress

import orjson
from aiohttp import web

from mcpfw.admin.approvals import MAX_REASON_LENGTH
from mcpfw.admin.approving import ApproverActions
from mcpfw.admin.console.pages import PageRequest, see_other
from mcpfw.admin.http import Rejected, json_response
from mcpfw.admin.remembering import Remember
from mcpfw.approvals.grants import CannotRemember
from mcpfw.approvals.holds import Holds
from mcpfw.approvals.queue import NotWaiting, Waiting
from mcpfw.state.store import Store
from mcpfw.util.errors import Unavailable

_OUTCOME_SECONDS = 600


class ApprovalPages:
    def __init__(self, actions: ApproverActions, store: Store) -> None:
        self._actions = actions
        self._store = store

    async def all(self, page_request: PageRequest) -> web.Response:
        held = await self._actions.with_holds(await self._actions.waiting())
        return await page_request.page("approvals", held=held, max_reason=MAX_REASON_LENGTH)

    async def waiting_ids(self, page_request: PageRequest) -> web.Response:
        return json_response([entry.id for entry in await self._actions.waiting()])

    async def one(self, page_request: PageRequest) -> web.Response:
        for entry, holds in await self._named(page_request):
            return await page_request.page("approval", entry=entry, holds=holds, max_reason=MAX_REASON_LENGTH)
        stored = await self._store.get(_outcome_key(page_request))
        return await page_request.page(
            "closed", 200 if stored else 404, outcome=stored and orjson.loads(stored), late=False
        )

    async def card(self, page_request: PageRequest) -> web.Response:
        for entry, holds in await self._named(page_request):
            return await page_request.page("card", entry=entry, holds=holds, max_reason=MAX_REASON_LENGTH)
        raise Rejected(404, "This call is no longer waiting.")

    async def decide(self, page_request: PageRequest) -> web.Response:
        assert page_request.session
        assert page_request.session.approver
        approver, approval_id = page_request.session.approver, page_request.request.match_info["id"]
        approves, reason = (
            page_request.request.match_info["verb"] == "approve",
            page_request.form.get("reason", "").strip(),
        )
        if len(reason) > MAX_REASON_LENGTH:
            raise Rejected(400, f"A reason may have {MAX_REASON_LENGTH} characters. Nothing was decided.")
        wants_json = page_request.request.headers.get("Accept") == "application/json"
        outcome: dict[str, object] = {"status": "approved" if approves else "denied", "approver": approver}
        try:
            if not approves:
                await self._actions.deny(approval_id, approver, reason)
            elif await self._actions.approve(approval_id, approver, _remember(page_request.form)):
                outcome["remembered"] = True
        except CannotRemember as error:
            problem = f"Nothing was approved: {error}."
            if wants_json:
                return json_response({"error": problem}, 400)
            raise Rejected(400, problem) from None
        except NotWaiting:
            return await page_request.page("closed", 409, outcome=None, late=True)
        with suppress(Unavailable):  # the decision stands, and must not be reported as failed
            await self._store.put(_outcome_key(page_request), orjson.dumps(outcome), _OUTCOME_SECONDS)
        if wants_json:
            return json_response(outcome)
        return see_other(f"/console/approvals/{approval_id}")

    async def _named(self, page_request: PageRequest) -> list[tuple[Waiting, Holds]]:
        """One call, or none."""
        wanted = page_request.request.match_info["id"]
        return await self._actions.with_holds([entry for entry in await self._actions.waiting() if entry.id == wanted])


def _remember(form: dict[str, str]) -> Remember | None:
    if not (scopes := form.get("remember", "").split()):
        return None
    try:
        return Remember(scopes, int(form.get("minutes", "")))
    except ValueError:
        raise CannotRemember("minutes must be a whole number") from None


def _outcome_key(page_request: PageRequest) -> str:
    return f"console-outcome:1:{page_request.request.match_info['id']}"
