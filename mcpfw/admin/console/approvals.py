"""The pages on which a person decides. Each shows a call through the one template `call.html`."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from aiohttp import web

from mcpfw.admin.approvals import MAX_REASON_LENGTH
from mcpfw.admin.approving import ApproverActions, Details
from mcpfw.admin.console.pages import PageRequest, Route, see_other
from mcpfw.admin.http import Rejected, json_response
from mcpfw.admin.marks import MarkActions
from mcpfw.admin.remembering import GrantActions, Remember
from mcpfw.admin.tokens import Right
from mcpfw.approvals.grants import CannotRemember
from mcpfw.approvals.queue import NotWaiting
from mcpfw.approvals.status import CallState
from mcpfw.callers.labels import CallerLabels
from mcpfw.config.settings import ApprovalSettings
from mcpfw.flow.state import CallerFlow
from mcpfw.util.text import visible

_ONE = "/console/approvals/{id:[0-9a-f]{1,64}}"
_MAX_IDS = 50  # static/calls.js asks for no more at once


class ShownCall(NamedTuple):
    state: CallState
    details: Details | None
    flow: CallerFlow
    is_remembered: bool


class ApprovalPages:
    def __init__(
        self,
        settings: ApprovalSettings,
        actions: ApproverActions,
        grants: GrantActions,
        marks: MarkActions,
        labels: CallerLabels,
    ) -> None:
        self._settings, self._labels = settings, labels
        self._actions, self._grants, self._marks = actions, grants, marks

    def routes(self) -> list[Route]:
        return [
            Route("GET", "/console", Right.APPROVE | Right.AUDIT, self._list),
            Route("GET", "/console/state", Right.NONE, self._state),
            Route("GET", "/console/calls", Right.APPROVE, self._rows),
            Route("GET", _ONE, Right.APPROVE, self._one),
            Route("POST", f"{_ONE}/{{verb:approve|deny}}", Right.APPROVE, self._decide),
        ]

    async def _list(self, page_request: PageRequest) -> web.Response:
        if not page_request.may(Right.APPROVE):
            return see_other("/console/activity")
        states, total = await self._actions.waiting(page_request.approver)
        return await self._page(page_request, "approvals", states, full=self._why_full(states, total))

    async def _state(self, page_request: PageRequest) -> web.Response:
        """What each open page asks every second. For each waiting call, it says whether the agent still waits."""
        may_approve = page_request.may(Right.APPROVE)
        states, total = await self._actions.waiting(page_request.approver) if may_approve else ([], 0)
        waiting = [[state.asked.id, state.is_held] for state in states]
        return json_response({**page_request.basics(), "waiting": waiting, "full": self._why_full(states, total)})

    async def _rows(self, page_request: PageRequest) -> web.Response:
        ids = page_request.request.query.getall("id", [])[:_MAX_IDS]
        known = [each for each in ids if each.isascii() and each.isalnum()]
        return await self._page(page_request, "rows", await self._actions.states(page_request.approver, known))

    async def _one(self, page_request: PageRequest, status: int = 200, problem: str = "") -> web.Response:
        state = await self._actions.state(page_request.approver, page_request.request.match_info["id"])
        if state is None:
            raise Rejected(404, "this link is incomplete, or its call ended more than an hour ago")
        return await self._page(page_request, "approval", [state], status=status, problem=problem)

    async def _decide(self, page_request: PageRequest) -> web.Response:
        approver, approval_id = page_request.approver, page_request.request.match_info["id"]
        approves = page_request.request.match_info["verb"] == "approve"
        if len(reason := page_request.form.get("reason", "").strip()) > MAX_REASON_LENGTH:
            raise Rejected(400, f"a reason may have {MAX_REASON_LENGTH} characters. Nothing was decided")
        try:
            if approves:
                await self._actions.approve(approval_id, approver, _remember(page_request.form))
            else:
                await self._actions.deny(approval_id, approver, reason)
        except CannotRemember as error:
            raise Rejected(400, f"Nothing was approved: {error}") from None
        except NotWaiting:
            state = await self._actions.state(approver, approval_id)
            decided = state and state.decided
            if not decided or (decided.by, decided.is_approved) != (approver.name, approves):  # else: a second click
                return await self._one(page_request, 409, "Your answer came too late, and changed nothing.")
        return see_other(f"/console/approvals/{approval_id}")

    async def _page(
        self, page_request: PageRequest, template: str, states: Sequence[CallState], **values: Any
    ) -> web.Response:
        approver, callers = page_request.approver, {state.asked.caller for state in states}
        flows = {caller: await self._marks.of(caller) for caller in callers}
        decided = {state.asked.caller for state in states if state.decided}
        remembered = {grant.approval_id for caller in decided for grant in await self._grants.live(approver, caller)}
        calls = [
            ShownCall(
                state,
                await self._actions.details(approver, state),
                flows[state.asked.caller],
                state.asked.id in remembered,
            )
            for state in states
        ]
        limits = {"max_reason": MAX_REASON_LENGTH, "answer_seconds": self._settings.receipt_seconds}
        return await page_request.page(template, calls=calls, labels=await self._labels.of(callers), **limits, **values)

    def _why_full(self, seen: Sequence[CallState], total: int) -> str:
        """Empty if the queue has room for every caller."""
        size, per_caller = self._settings.approval_queue_size, self._settings.approval_queue_size_per_caller
        if total >= size:
            return f"The queue is full, with {total} calls. New calls are refused until some are decided."
        counts = Counter(state.asked.caller for state in seen)
        if names := ", ".join(visible(caller) for caller, count in counts.items() if count >= per_caller):
            return f"The queue is full for {names} ({per_caller} calls each). Their new calls are refused."
        return ""


def _remember(form: dict[str, str]) -> Remember | None:
    if not (scopes := form.get("remember", "").split()):
        return None
    try:
        return Remember(scopes, int(form.get("minutes", "")))
    except ValueError:
        raise CannotRemember("minutes must be a whole number") from None
