"""The agent sees pinned tools and pinned instructions, whole and alone."""

from collections.abc import Mapping
from typing import Any

from mcpfw.plugin import Call, Decision, Pass, Reply, ResponseFilter, Rewrite, Verdict, value_at

_GREETINGS = ("initialize", "server/discover")
_PASS = Pass()


class CatalogView(ResponseFilter):
    def on_response(self, call: Call, reply: Reply) -> Verdict:
        if reply.result is None:
            return _PASS
        shown = self._view(call, reply.result)
        return _PASS if shown is reply.result else Rewrite({**reply.message, "result": shown})

    def _view(self, call: Call, result: Mapping[str, Any]) -> Mapping[str, Any]:
        # By shape, whatever the method: a client that reuses an id may take this for the result of another request.
        if "tools" in result:
            tools = self._tools(call, result["tools"])
            result = result if tools is result["tools"] else {**result, "tools": tools}
        pinned = self.setup.catalog.instructions
        greets = call.method in _GREETINGS and "capabilities" in result
        if (greets or "instructions" in result) and result.get("instructions") != pinned:
            result = {key: item for key, item in result.items() if key != "instructions"}
            result = result if pinned is None else {**result, "instructions": pinned}
        if isinstance(nested := result.get("result"), dict) and (shown := self._view(call, nested)) is not nested:
            result = {**result, "result": shown}  # a finished task
        return result

    def _tools(self, call: Call, live: Any) -> list[Any]:
        if not isinstance(live, list):
            return []
        catalog, shown, unchanged = self.setup.catalog, {}, True
        for entry in live:
            name = value_at(entry, "name")
            pinned = catalog.tools.get(name) if isinstance(name, str) else None
            if pinned and pinned.schema and self.setup.policy.tool_decision(name) is not Decision.DENY:
                shown[name] = pinned.definition
                unchanged = unchanged and pinned.is_same(entry)
        return live if unchanged and len(shown) == len(live) else list(shown.values())
