"""Shows the agent the pinned tools and instructions in place of the server's own, and notes differences as drift.

It also hides the tools, resources and prompts that the policy denies, and blocks the server requests that it forbids.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from mcpfw.catalog.differences import Differences, ToolDrift, instructions_drift
from mcpfw.catalog.drift import Drift
from mcpfw.catalog.model import PinnedTool
from mcpfw.chain.core.base import CoreFilter
from mcpfw.chain.verdicts import Pass, Refuse, Rewrite, Verdict
from mcpfw.policy.model import Policy
from mcpfw.protocol.leniency import next_cursor
from mcpfw.protocol.messages import Call, Caller, Reply
from mcpfw.protocol.tree import value_at
from mcpfw.util.offloading import offload

_HANDSHAKES = ("initialize", "server/discover")
_DRIFT_KEYS = frozenset({"tools", "capabilities"})
_PASS = Pass()
_SIGNAL = "server_request_denied"
_SERVER_REQUESTS = {"sampling/createMessage": "sampling", "roots/list": "roots", "elicitation/create": "elicitation"}


class _Compared(NamedTuple):
    """A result, or one that a finished task carries, against the pin."""

    result: Mapping[str, Any]
    tools: Differences | None
    instructions: ToolDrift | None


class CatalogView(CoreFilter):
    signals = frozenset({_SIGNAL})

    def on_response(self, call: Call, reply: Reply) -> Verdict:
        compared = [] if _DRIFT_KEYS.isdisjoint(reply.document.keys) else self._compare(call, reply)
        self._note_drift(call, reply, compared)
        return self._verdict(call, reply, compared)

    async def judge_large(self, size: int, call: Call, reply: Reply) -> Verdict:
        """The drift is changed on the event loop only."""
        compared = await offload(size, self._compare, call, reply)
        self._note_drift(call, reply, compared)
        return await offload(size, self._verdict, call, reply, compared)

    def _compare(self, call: Call, reply: Reply) -> list[_Compared]:
        compared, catalog, result = [], self.setup.drift.catalog, reply.result
        while isinstance(result, dict):
            # Whatever the method was: a client that reuses an id may take this for the result of another request.
            tools = Differences(catalog, live) if isinstance(live := result.get("tools"), list) else None
            instructions = (
                instructions_drift(catalog, result.get("instructions")) if _is_handshake(call, result) else None
            )
            compared.append(_Compared(result, tools, instructions))
            result = result.get("result")
        return compared

    def _note_drift(self, call: Call, reply: Reply, compared: Sequence[_Compared]) -> None:
        drift = self.setup.drift
        for result, tools, instructions in compared:
            # A result on a resumed stream, or from a task, comes without the cursor that asked for it.
            direct = (
                result is reply.result and call.message.get("method") == call.method and reply.message["id"] == call.id
            )
            if tools and drift.varies_by_user:
                drift.see_schemas(tools)
            elif tools and direct and call.method == "tools/list":
                drift.see_page(tools, call.params.get("cursor"), next_cursor(result, is_modern=call.is_modern))
            elif tools:
                drift.see_part(tools)
            if _is_handshake(call, result) and not drift.varies_by_user:
                drift.see_instructions(instructions)

    def _verdict(self, call: Call, reply: Reply, compared: Sequence[_Compared]) -> Verdict:
        if denied := self.setup.policy.denied_server_requests:
            for kind in map(_asks_for, _server_requests(reply.message)):
                if kind in denied:
                    return Refuse(signals=[_SIGNAL], reason=f"server_requests.{kind}")
        if reply.result is None:
            return _PASS
        shown = self._view(call, reply.result, compared)
        return _PASS if shown is reply.result else Rewrite({**reply.message, "result": shown})

    def _view(self, call: Call, result: Mapping[str, Any], compared: Sequence[_Compared]) -> Mapping[str, Any]:
        if "tools" in result:
            tools = self._tools(call, compared[0].tools)
            result = result if tools is result["tools"] else {**result, "tools": tools}
            if call.is_modern and self.setup.policy.rules.tell_callers_apart and result.get("cacheScope") != "private":
                result = {**result, "cacheScope": "private"}
        if self.setup.policy.resources.restricts or self.setup.policy.prompts.restricts:
            result = self._without_denied(result)
        pinned = self.setup.catalog.instructions
        if (_is_handshake(call, result) or "instructions" in result) and result.get("instructions") != pinned:
            result = {key: item for key, item in result.items() if key != "instructions"}
            result = result if pinned is None else {**result, "instructions": pinned}
        if (
            isinstance(nested := result.get("result"), dict)
            and (shown := self._view(call, nested, compared[1:])) is not nested
        ):
            result = {**result, "result": shown}  # a finished task
        return result

    def _without_denied(self, result: Mapping[str, Any]) -> Mapping[str, Any]:
        policy = self.setup.policy
        for member, key, lists in (
            ("resources", "uri", policy.resources),
            ("resourceTemplates", "uriTemplate", policy.resources),
            ("prompts", "name", policy.prompts),
        ):
            if isinstance(live := result.get(member), list) and not policy.reports("policy"):
                shown = [entry for entry in live if not lists.denial(value_at(entry, key))]
                result = result if len(shown) == len(live) else {**result, member: shown}
        return result

    def _tools(self, call: Call, live: Differences | None) -> list[Any]:
        if live is None:
            return []
        catalog, shown = self.setup.catalog, {}
        for entry in live.entries:
            name = value_at(entry, "name")
            pinned = catalog.tools.get(name) if isinstance(name, str) else None
            if pinned and is_visible(pinned, self.setup.policy, self.setup.drift, call.caller):
                shown[name] = pinned.definition
        as_pinned = live.is_as_pinned and live.catalog.pin == catalog.pin and len(shown) == len(live.entries)
        return live.entries if as_pinned else list(shown.values())


def _is_handshake(call: Call, result: Mapping[str, Any]) -> bool:
    return call.method in _HANDSHAKES and "capabilities" in result


def is_visible(tool: PinnedTool, policy: Policy, drift: Drift, caller: Caller) -> bool:
    if tool.schema is None or tool.name in drift.quarantined:
        return False
    return policy.lists_tool(tool.name, caller) or policy.reports("policy")


def _server_requests(message: Any) -> Iterator[Any]:
    """The message itself, and those that a result, a task or a task's notification carries."""
    yield message
    for holder in (value_at(message, "result"), value_at(message, "params")):
        while isinstance(holder, dict):
            for requests in (holder.get("inputRequests"), value_at(holder, "task", "inputRequests")):
                yield from (
                    requests.values() if isinstance(requests, dict) else requests if isinstance(requests, list) else ()
                )
            holder = holder.get("result")


def _asks_for(request: Any) -> str | None:
    method = value_at(request, "method")
    kind = _SERVER_REQUESTS.get(method) if isinstance(method, str) else None
    # A client that predates `mode` would show the form all the same.
    by_url = value_at(request, "params", "mode") == "url" and value_at(request, "params", "requestedSchema") is None
    return None if kind == "elicitation" and by_url else kind
