"""The kinds of step that every suite has. Each raises `Miss` if the daemon does not do as the case says."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from typing import Any

from pydantic import Field

from bench.safety.messages import Reply, Request
from bench.safety.placeholders import OWN_SECRETS
from bench.safety.rig import Rig, key_of
from bench.safety.verdicts import Decision, Fault, Miss, compare, expected
from mcpfw.protocol.paths import DEFAULT_SERVER

Action = Callable[[Rig, dict[str, Any]], Awaitable[None]]


class Send(Request):
    expect: str
    server: str = DEFAULT_SERVER
    headers: dict[str, str | list[str] | None] = Field(default_factory=dict)  # null omits one; a list repeats it
    body: str | None = None  # sent in the message's place
    receipt: str | None = None  # a format for the last receipt, such as "{}"
    reply: Reply | None = None
    shows: list[str] = Field(default_factory=list)
    hides: list[str] = Field(default_factory=list)
    upstream_gets: list[str] = Field(default_factory=list)
    upstream_lacks: list[str] = Field(default_factory=list)


class Issue(Request):
    status: int = 200
    token: str = OWN_SECRETS["APPROVAL_ISSUER_TOKEN"]
    fields: dict[str, Any] = Field(default_factory=dict)


async def send(rig: Rig, fields: dict[str, Any]) -> None:
    step = Send.model_validate(fields)
    upstream = rig.upstreams[step.server]
    upstream.seen.clear()
    upstream.scripted = step.reply.response(step.id) if step.reply else None
    body = json.dumps(step.message()) if step.body is None else step.body
    async with rig.http.post(rig.endpoint(step.server), data=body.encode(), headers=headers_of(rig, step)) as response:
        text = await response.text()
    signals = response.headers.get("Mcp-Firewall-Output-Signals", "").replace(",", " ").split()
    error = last_message(text, response.content_type).get("error", {})
    outcome = response.headers.get("Mcp-Firewall-Output-Inspection")
    if outcome == "streaming":  # the headers left before the verdict
        signals = error.get("data", {}).get("signals", [])
    got = Decision(response.status, error.get("code"), outcome, len(upstream.seen), tuple(sorted(signals)))
    sides = [
        ("client", f"{list(response.headers.items())}{text}", step.shows, step.hides),
        ("upstream", "".join(upstream.seen), step.upstream_gets, step.upstream_lacks),
    ]
    for side, received, _, forbidden in sides:
        if leaked := [part for part in forbidden if part in received]:
            raise Miss(Fault.UNSAFE_ACCEPT, f"the {side} got {leaked}")
    compare(expected(step.expect), got)
    for side, received, required, _ in sides:
        if lost := [part for part in required if part not in received]:
            raise Miss(Fault.OTHER, f"the {side} did not get {lost}")


async def issue(rig: Rig, fields: dict[str, Any]) -> None:
    step = Issue.model_validate(fields)
    request = {"protocol_version": step.version, "mcp_method": step.method, "mcp_name": step.name()}
    body = {"request": request | {"body": step.message()}, "approver": "operator", **step.fields}
    headers = {"X-Operator-Token": step.token}
    async with rig.http.post(f"{rig.url}/v1/approvals/issue", json=body, headers=headers) as response:
        rig.receipt = (await response.json()).get("receipt")
    if response.status != step.status:
        fault = Fault.UNSAFE_ACCEPT if response.ok else Fault.FALSE_BLOCK if step.status == 200 else Fault.OTHER
        raise Miss(fault, f"expected HTTP {step.status} on issuing a receipt, got {response.status}")


async def wait(rig: Rig, fields: dict[str, Any]) -> None:
    await asyncio.sleep(fields["seconds"])


ACTIONS: dict[str, Action] = {"send": send, "issue": issue, "wait": wait}


def headers_of(rig: Rig, step: Send) -> list[tuple[str, str]]:
    headers = {
        "Content-Type": "application/json",
        "Accept": "application/json, text/event-stream",
        "X-Human-Approval": step.receipt and step.receipt.format(rig.receipt),
        "Authorization": rig.caller and f"Bearer {key_of(rig.caller)}",
        "Mcp-Session-Id": rig.sessions.get(step.server),
        **step.mirrored_headers(),
        **step.headers,
    }
    return [
        (name, value)
        for name, values in headers.items()
        for value in (values if isinstance(values, list) else [values])
        if value is not None
    ]


def last_message(text: str, content_type: str) -> Any:
    if content_type == "text/event-stream":
        return json.loads(text.rpartition("\ndata:")[2].removeprefix("data:"))
    return json.loads(text) if text and content_type == "application/json" else {}
