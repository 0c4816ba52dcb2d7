"""Each tool, what the policy does with it, and how the server differs from the pin."""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

from aiohttp import web

from mcpfw.admin.console.pages import PageRequest, Route
from mcpfw.admin.http import named_server
from mcpfw.admin.tokens import Right
from mcpfw.catalog.compare import Status
from mcpfw.catalog.drift import MAX_CHANGES, MAX_EXCERPT
from mcpfw.policy.decisions import STRICTNESS, Decision
from mcpfw.policy.model import Policy
from mcpfw.upstream.server import Server


class _Shown(NamedTuple):
    decision: str  # a `Decision`, or `conditional` if it depends on the call
    reason: str


def tool_routes(servers: Mapping[str, Server]) -> list[Route]:
    return [Route("GET", "/console/tools", Right.AUDIT, partial(tools_page, servers))]


async def tools_page(servers: Mapping[str, Server], page_request: PageRequest) -> web.Response:
    server = await named_server(servers, page_request.request.query.get("server") or next(iter(servers), None))
    ruleset = server.ruleset
    report, pinned = server.drift.report(), list(ruleset.catalog.tools)
    # The report shortens names, and lists the pinned tools first.
    tools = [
        tool | {"ruling": _ruling(server, pinned[at] if at < len(pinned) else None)}
        for at, tool in enumerate(report["tools"])
    ]
    drifted = [
        tool
        for tool in (*tools, {"name": "Server instructions", **report["instructions"]})
        if tool["status"] is not Status.OK
    ]
    return await page_request.page(
        "tools",
        server=server.config.label,
        servers=[each.summary() for each in servers.values()],
        tools=tools,
        drifted=sorted(drifted, key=lambda tool: tool["status"] is not Status.QUARANTINED),
        compared_at=report["compared_at"],
        last_check=server.watch.last_check,
        pin=ruleset.catalog.pin,
        max_changes=MAX_CHANGES,
        max_excerpt=MAX_EXCERPT,
    )


def _ruling(server: Server, name: str | None) -> _Shown:
    if name is None:
        return _Shown(Decision.DENY, "not in the pinned catalog")
    if name in server.drift.quarantined:
        return _Shown(Decision.DENY, "its schema differs from the pin")
    if problem := server.ruleset.catalog.tools[name].problem:
        return _Shown(Decision.DENY, problem)
    return _by_policy(server.ruleset.policy, name)


def _by_policy(policy: Policy, name: str) -> _Shown:
    """The rules that could overrule the lists, strictest first, and then what holds if none of them matches."""
    listed = policy.tools.ruling(name)
    otherwise, conditional = _Shown(listed.decision, listed.reason), []
    for rule in policy.rules.selecting("tools/call", name):
        if listed is not policy.tools.unlisted and STRICTNESS[rule.decision] <= STRICTNESS[listed.decision]:
            break
        if rule.condition is None:
            otherwise = _Shown(rule.decision, f"rules: {rule.id}")
            break
        conditional.append(rule)
    if all(rule.decision == otherwise.decision for rule in conditional):
        return otherwise
    rules = ", ".join(f"{rule.id} ({rule.decision})" for rule in conditional)
    return _Shown("conditional", f"rules: {rules}; otherwise {otherwise.reason}")
