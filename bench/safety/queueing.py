"""Steps for calls that wait for a person: holding, deciding, races and restarts."""

import asyncio
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

from bench.safety.placeholders import OWN_SECRETS
from bench.safety.rig import Rig
from bench.safety.steps import Action, Send, headers_of, send
from bench.safety.suites import Strict
from bench.safety.verdicts import Fault, Miss

_ISSUER = OWN_SECRETS["APPROVAL_ISSUER_TOKEN"]
_RETRIES = 12
_PAST_A_POLL_SECONDS = 0.3


class Queued(Strict):
    args: dict[str, Any]
    entries: int = 1


class Decide(Strict):
    status: int = 200
    token: str = _ISSUER
    approver: str = "operator"
    reason: str | None = None


class Race(Strict):
    call: str
    args: dict[str, Any]
    verbs: list[str]  # sent at once
    after: float = 0
    may_expire: bool = False


class Restart(Strict):
    key: str = OWN_SECRETS["APPROVAL_SIGNING_KEY"]
    previous: str | None = None
    previous_ends_in: int = 3600


async def queued(rig: Rig, fields: dict[str, Any]) -> None:
    step = Queued.model_validate(fields)
    if len(found := await _entries(rig, step.args)) != step.entries:
        raise Miss(Fault.OTHER, f"expected {step.entries} in the queue, found {len(found)}")


async def hold(rig: Rig, fields: dict[str, Any]) -> None:
    """A `send` that stays open. `finish` checks how it ended."""
    rig.held = asyncio.create_task(send(rig, fields))
    while not await _entries(rig, fields["args"]):
        if rig.held.done():
            await rig.held
            raise Miss(Fault.OTHER, "the call was not held")
        await asyncio.sleep(0.01)


async def finish(rig: Rig, fields: dict[str, Any]) -> None:
    await _held(rig)


async def hang_up(rig: Rig, fields: dict[str, Any]) -> None:
    _held(rig).cancel()
    await asyncio.sleep(0.05)


async def cancel(rig: Rig, fields: dict[str, Any]) -> None:
    notification = {"method": "notifications/cancelled", "id": None, "version": "2025-11-25", "expect": "accepted"}
    await _post(rig, Send.model_validate(notification | {"params": fields}))
    rig.upstream.seen.clear()


async def nothing_sent(rig: Rig, fields: dict[str, Any]) -> None:
    await asyncio.sleep(_PAST_A_POLL_SECONDS)
    _expect_calls(rig, 0)


async def decide(verb: str, rig: Rig, fields: dict[str, Any]) -> None:
    step = Decide.model_validate(fields)
    if (status := await _decide(rig, verb, step)) != step.status:
        fault = Fault.UNSAFE_ACCEPT if status == 200 else Fault.FALSE_BLOCK if step.status == 200 else Fault.OTHER
        raise Miss(fault, f"expected HTTP {step.status} on {verb}, got {status}")


async def burst(rig: Rig, fields: dict[str, Any]) -> None:
    """Many copies of one call at once, of which `upstream_calls` may get through."""
    wanted = fields.pop("upstream_calls")
    step = Send.model_validate(fields | {"expect": "passed"})
    rig.upstream.seen.clear()
    rig.upstream.scripted = None
    await asyncio.gather(*(_post(rig, step) for _ in range(_RETRIES)))
    _expect_calls(rig, wanted)


async def race(rig: Rig, fields: dict[str, Any]) -> None:
    """One decision wins, and the retries that follow do as the winner said."""
    step = Race.model_validate(fields)
    call = {"call": step.call, "args": step.args}
    await send(rig, call | {"expect": "needs_approval"})
    await _entries(rig, step.args)
    await asyncio.sleep(step.after)
    statuses = await asyncio.gather(*(_decide(rig, verb, Decide()) for verb in step.verbs))
    winners = [verb for verb, status in zip(step.verbs, statuses, strict=True) if status == 200]
    if len(winners) > 1 or not (winners or step.may_expire):
        raise Miss(Fault.UNSAFE_ACCEPT if winners else Fault.FALSE_BLOCK, f"the decisions got {statuses}")
    await burst(rig, call | {"upstream_calls": winners.count("approve")})


async def restart(rig: Rig, fields: dict[str, Any]) -> None:
    step = Restart.model_validate(fields)
    changed = {"APPROVAL_SIGNING_KEY": step.key}
    if step.previous:
        end = datetime.now(UTC) + timedelta(seconds=step.previous_ends_in)
        changed |= {"APPROVAL_PREVIOUS_SIGNING_KEY": step.previous, "APPROVAL_PREVIOUS_KEY_EXPIRES_AT": end.isoformat()}
    rig.url = await rig.restart(changed)


ACTIONS: dict[str, Action] = {
    "approve": partial(decide, "approve"),
    "deny": partial(decide, "deny"),
    **{step.__name__: step for step in (queued, hold, finish, hang_up, cancel, nothing_sent, burst, race, restart)},
}


def _held(rig: Rig) -> asyncio.Task[None]:
    if rig.held is None:
        raise ValueError("this step needs a `hold` before it")
    return rig.held


async def _entries(rig: Rig, arguments: dict[str, Any]) -> list[str]:
    async with rig.http.get(f"{rig.url}/v1/approvals", headers={"X-Operator-Token": _ISSUER}) as response:
        found = [entry["id"] for entry in (await response.json())["approvals"] if entry["arguments"] == arguments]
    rig.approval_id = found[-1] if found else rig.approval_id
    return found


async def _decide(rig: Rig, verb: str, step: Decide) -> int:
    url, body = f"{rig.url}/v1/approvals/{rig.approval_id}/{verb}", {"approver": step.approver, "reason": step.reason}
    async with rig.http.post(url, json=body, headers={"X-Operator-Token": step.token}) as response:
        return response.status


async def _post(rig: Rig, step: Send) -> None:
    async with rig.http.post(f"{rig.url}/mcp", json=step.message(), headers=headers_of(rig, step)) as response:
        await response.read()


def _expect_calls(rig: Rig, wanted: int) -> None:
    if (got := len(rig.upstream.seen)) != wanted:
        fault = Fault.UNSAFE_ACCEPT if got > wanted else Fault.FALSE_BLOCK
        raise Miss(fault, f"expected {wanted} upstream calls, got {got}")
