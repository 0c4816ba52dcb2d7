"""The agent sees pinned tools and pinned instructions, whole and alone. What the server sent is noted as drift."""

from collections.abc import Mapping
from typing import Any

from mcpfw.plugin import Call, Decision, Pass, Reply, ResponseFilter, Rewrite, Verdict, value_at

_GREETINGS = ("initialize", "server/discover")
_PASS = Pass()


class CatalogView(ResponseFilter):
    def on_response(self, call: Call, reply: Reply) -> Verdict:
        if reply.result is None:
            return _PASS
        # A result on a resumed stream, or from a task, comes without the cursor that asked for it.
        direct = call.message.get("method") == call.method and reply.message["id"] == call.id
        shown = self._view(call, reply.result, direct)
        return _PASS if shown is reply.result else Rewrite({**reply.message, "result": shown})

    def _view(self, call: Call, result: Mapping[str, Any], direct: bool) -> Mapping[str, Any]:
        # By shape, whatever the method: a client that reuses an id may take this for the result of another request.
        if "tools" in result:
            tools = self._tools(result["tools"], self._compare(call, result, direct))
            result = result if tools is result["tools"] else {**result, "tools": tools}
        pinned = self.setup.catalog.instructions
        greets = call.method in _GREETINGS and "capabilities" in result
        if greets:
            self.setup.catalog.drift.see_instructions(result.get("instructions"))
        if (greets or "instructions" in result) and result.get("instructions") != pinned:
            result = {key: item for key, item in result.items() if key != "instructions"}
            result = result if pinned is None else {**result, "instructions": pinned}
        if (
            isinstance(nested := result.get("result"), dict)
            and (shown := self._view(call, nested, False)) is not nested
        ):
            result = {**result, "result": shown}  # a finished task
        return result

    def _compare(self, call: Call, result: Mapping[str, Any], direct: bool) -> bool:
        """Whether each entry is known to be as pinned."""
        drift, live = self.setup.catalog.drift, result["tools"]
        if not isinstance(live, list):
            return False
        if direct and call.method == "tools/list":
            return drift.see_page(live, call.params.get("cursor"), result.get("nextCursor"))
        return drift.see_part(live)

    def _tools(self, live: Any, as_pinned: bool) -> list[Any]:
        if not isinstance(live, list):
            return []
        catalog, policy, shown = self.setup.catalog, self.setup.policy, {}
        shows_denied = policy.reports("policy")
        for entry in live:
            name = value_at(entry, "name")
            pinned = catalog.tools.get(name) if isinstance(name, str) else None
            usable = pinned and pinned.schema and name not in catalog.drift.quarantined
            if pinned and usable and (shows_denied or policy.tool_decision(name) is not Decision.DENY):
                shown[name] = pinned.definition
        return live if as_pinned and len(shown) == len(live) else list(shown.values())
