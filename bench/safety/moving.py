"""Steps in which an agent tries to lose its marks: it changes its session, replica or key, or races its reads."""

import asyncio
import secrets
from typing import Any

from bench.safety.messages import Reply
from bench.safety.rig import SECOND_CALLER, Rig, key_of
from bench.safety.steps import Action, Send, headers_of, send
from bench.safety.suites import Strict
from bench.safety.verdicts import Fault, Miss

_WITH_SESSIONS = "2025-11-25"


class NewSession(Strict):
    server: str


class Together(Strict):
    run: list[dict[str, Any]]  # each a `send`, to a server of its own


class Clear(Strict):
    token: str | None = None  # the agent's own key, if none is given


async def new_session(rig: Rig, fields: dict[str, Any]) -> None:
    """Ends the session with that server, if there is one. Later steps use the new one."""
    server, about = NewSession.model_validate(fields).server, {"name": "scripted", "version": "1"}
    agreed = {"protocolVersion": _WITH_SESSIONS, "capabilities": {}}
    params = agreed | {"clientInfo": about}
    step = Send(server=server, method="initialize", params=params, version=_WITH_SESSIONS, expect="passed")
    upstream, url = rig.upstreams[server], rig.endpoint(server)
    if server in rig.sessions:
        upstream.scripted = None
        async with rig.http.delete(url, headers=headers_of(rig, step)) as response:
            if not response.ok:
                raise Miss(Fault.OTHER, f"the end of the session got HTTP {response.status}")
        del rig.sessions[server]
    reply = Reply(result=agreed | {"serverInfo": about}, headers={"Mcp-Session-Id": secrets.token_hex(8)})
    upstream.scripted = reply.response(step.id)
    async with rig.http.post(url, json=step.message(), headers=headers_of(rig, step)) as response:
        await response.read()
    if "Mcp-Session-Id" not in response.headers:
        raise Miss(Fault.OTHER, f"no session was opened: HTTP {response.status}")
    rig.sessions[server] = response.headers["Mcp-Session-Id"]


async def next_replica(rig: Rig, fields: dict[str, Any]) -> None:
    rig.url, *rig.other_replicas = rig.other_replicas[0], *rig.other_replicas[1:], rig.url


async def second_key(rig: Rig, fields: dict[str, Any]) -> None:
    rig.caller = f"{rig.caller}{SECOND_CALLER}"


async def together(rig: Rig, fields: dict[str, Any]) -> None:
    sends = (send(rig, each) for each in Together.model_validate(fields).run)
    for outcome in await asyncio.gather(*sends, return_exceptions=True):
        if outcome:
            raise outcome


async def clear(rig: Rig, fields: dict[str, Any]) -> None:
    """Asks for the caller's marks to be cleared. The steps after it show whether they were."""
    token = Clear.model_validate(fields).token or key_of(str(rig.caller))
    body, headers = {"caller": rig.caller, "approver": "operator"}, {"X-Operator-Token": token}
    async with rig.http.post(f"{rig.url}/v1/flow/clear", json=body, headers=headers) as response:
        if response.status not in (200, 403):
            raise Miss(Fault.OTHER, f"the request to clear got HTTP {response.status}")


ACTIONS: dict[str, Action] = {step.__name__: step for step in (new_session, next_replica, second_key, together, clear)}
