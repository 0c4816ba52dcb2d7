"""Which marks a message from a server earns."""

from collections.abc import Collection

from mcpfw.policy.decisions import Marks
from mcpfw.policy.flow import FlowPolicy
from mcpfw.policy.patterns import Globs
from mcpfw.protocol.messages import Call, Reply
from mcpfw.protocol.revisions import CLIENT_REPLY, END_SESSION, LISTENING_METHODS

# Clients and servers exchange these by themselves. If they marked, every caller would be marked as it connects.
_HOUSEKEEPING = LISTENING_METHODS | {
    *(CLIENT_REPLY, END_SESSION, "initialize", "server/discover", "ping", "logging/setLevel", "completion/complete"),
    *("tools/list", "prompts/list", "resources/list", "resources/templates/list", "roots/list"),
    *("resources/subscribe", "resources/unsubscribe", "notifications/resources/updated"),
    *("notifications/initialized", "notifications/cancelled", "notifications/subscriptions/acknowledged"),
    *(f"notifications/{kind}/list_changed" for kind in ("tools", "prompts", "resources", "roots")),
}
_NONE = Marks()


class Sources:
    """What no tool sent, such as a resource or a prompt, may hold any tool's data. So it earns all of their marks."""

    def __init__(self, policy: FlowPolicy, tools: Collection[str]) -> None:
        self._policy = policy
        self._of_tool = {tool: self._named(tool) for tool in tools}
        self._of_server = Marks(_covers_server(policy.untrusted, tools), _covers_server(policy.private, tools))

    def marks_for(self, call: Call, reply: Reply) -> Marks:
        if call.tool is not None:
            return self._of_tool.get(call.tool) or self._named(call.tool)
        method = reply.message["method"] if reply.kind in ("request", "notification") else call.method
        return _NONE if method in _HOUSEKEEPING else self._of_server

    def _named(self, tool: str) -> Marks:
        return Marks(bool(self._policy.untrusted.match_name(tool)), bool(self._policy.private.match_name(tool)))


def _covers_server(globs: Globs, tools: Collection[str]) -> bool:
    return "*" in globs.patterns or any(map(globs.match_name, tools))
