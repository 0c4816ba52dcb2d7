"""The decision on a call: the local filters, then OPA, the sign-in to its server, and a person."""

import asyncio
from functools import partial
from typing import Any

from mcpfw.chain.requests import ApprovalRequest, Remembered
from mcpfw.chain.verdicts import Approved
from mcpfw.pipeline.exchange import Exchange, GrantedApproval, JudgeAgain
from mcpfw.pipeline.signing_in import require_sign_in
from mcpfw.protocol import headers
from mcpfw.protocol.revisions import OPEN_STREAM, TASK_METHODS
from mcpfw.sessions import tasks
from mcpfw.sessions.originals import OriginalRequest


async def judge(exchange: Exchange) -> None:
    """Raises `Refused` unless the call may be sent. A dry run stops before it asks a person."""
    chain, ruling, observer = exchange.ruleset.requests, exchange.ruling, exchange.observer
    exchange.was_quarantined = exchange.call.tool in exchange.server.drift.quarantined
    observer.judging()
    try:
        exchange.call = await chain.check(
            exchange.call, ruling, observer.filter_ran if observer.watches_filters else None
        )
        if chain.has_opa and not ruling.refused:
            await chain.ask_opa(exchange.call, ruling)
    finally:
        observer.judged(ruling)
    if exchange.transport.sign_ins and not (ruling.refused or exchange.call.is_dry_run):
        await require_sign_in(exchange, exchange.transport.sign_ins)
    if (ruling.approval_reasons or exchange.approval) and not ruling.refused:
        await _settle_approval(exchange)
    if ruling.refused:
        raise ruling.refused
    call = exchange.call
    exchange.body, exchange.original = call.document.raw, OriginalRequest(call, call.id)
    if call.method in TASK_METHODS or not tasks.NAMING_KEYS.isdisjoint(call.document.keys):
        exchange.original = await tasks.request_behind_task(exchange.server.store, call)
    elif call.method == OPEN_STREAM and (event_id := call.headers.get(headers.LAST_EVENT_KEY)) is not None:
        exchange.original = await exchange.session.resumed_request(call, event_id) or exchange.original


async def _settle_approval(exchange: Exchange) -> None:
    """Use the approval that the call already has, if it still fits. Otherwise ask for one, if one is needed."""
    call, ruling, granted = exchange.call, exchange.ruling, exchange.approval
    if not (granted and granted.covers(call, _target(exchange, granted.verdict), ruling.approval_reasons)):
        granted = await _ask_for_approval(exchange) if ruling.approval_reasons else None
    if granted:
        exchange.call = exchange.ruleset.requests.apply_approval(call, ruling, granted.verdict)


def _target(exchange: Exchange, verdict: Approved) -> Any:
    """What must stay the same, besides the call and its reasons, for an approval to count when it is judged again."""
    ruleset = exchange.ruleset
    if isinstance(verdict, Remembered):  # no person saw this call, so after any reload the grants are read again
        return ruleset.requests, exchange.ruling.holds
    return ruleset.scope.server_identity, ruleset.catalog.definitions.get(exchange.call.tool or "")


async def _ask_for_approval(exchange: Exchange) -> GrantedApproval | None:
    await asyncio.sleep(0)  # a cancellation that was put off must come before a receipt is spent
    call, ruling = exchange.call, exchange.ruling
    cancelled_since = partial(exchange.session.cancellations.came_since, call.id)
    note_entry = partial(setattr, exchange, "approval_id")
    request = ApprovalRequest(
        ruling.approval_reasons, ruling.holds, exchange.receipt, exchange.arrived_at, cancelled_since, note_entry
    )
    verdict = await exchange.ruleset.requests.seek_approval(call, ruling, request)
    if verdict is None:
        if ruling.refused and ruling.refused.data:  # it holds a link to the queue, which a reload makes useless
            exchange.check_rules_in_force()
        return None
    exchange.approval = GrantedApproval(verdict, call, _target(exchange, verdict), ruling.approval_reasons)
    if verdict.was_held:  # OPA's policy or a filter's state may have changed, and no reload tells of that
        raise JudgeAgain
    return exchange.approval
