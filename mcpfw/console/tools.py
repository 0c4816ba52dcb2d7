"""Each tool, what the policy does with it, and how the server departs from the pin."""

from aiohttp import web

from mcpfw.catalog.compare import Status
from mcpfw.catalog.drift import MAX_CHANGES, MAX_EXCERPT
from mcpfw.console.pages import Visit
from mcpfw.firewall import Firewall
from mcpfw.policy.model import Decision, ToolRuling
from mcpfw.ruleset import Ruleset


async def tools_page(firewall: Firewall, visit: Visit) -> web.Response:
    await firewall.watch.ready.wait()
    ruleset = firewall.ruleset
    report, pinned = ruleset.catalog.drift.report(), list(ruleset.catalog.tools)
    # The report shortens names, and lists the pinned tools first.
    tools = [
        tool | {"ruling": _ruling(ruleset, pinned[at] if at < len(pinned) else None)}
        for at, tool in enumerate(report["tools"])
    ]
    drifted = [
        tool
        for tool in (*tools, {"name": "Server instructions", **report["instructions"]})
        if tool["status"] is not Status.OK
    ]
    return await visit.page(
        "tools",
        tools=tools,
        drifted=sorted(drifted, key=lambda tool: tool["status"] is not Status.QUARANTINED),
        compared_at=report["compared_at"],
        last_check=firewall.watch.last_check,
        pin=ruleset.catalog.pin,
        max_changes=MAX_CHANGES,
        max_excerpt=MAX_EXCERPT,
    )


def _ruling(ruleset: Ruleset, name: str | None) -> ToolRuling:
    if name is None:
        return ToolRuling(Decision.DENY, "not in the pinned catalog")
    if name in ruleset.catalog.drift.quarantined:
        return ToolRuling(Decision.DENY, "its schema differs from the pin")
    if problem := ruleset.catalog.tools[name].problem:
        return ToolRuling(Decision.DENY, problem)
    return ruleset.policy.tools.ruling(name)
