"""What an approval is for."""

from dataclasses import dataclass
from typing import Any

from mcpfw.chain.names import Names
from mcpfw.protocol import tree, wirejson
from mcpfw.protocol.messages import Call

# A later round of a call adds these, and an approver does not see them.
ROUND_MEMBERS = ("inputResponses", "requestState")
_CHANGE_ON_RETRY = ("_meta", "task", *ROUND_MEMBERS)


@dataclass(frozen=True)
class Scope:
    """The configuration under which a call is approved. An approval does not outlive it."""

    upstream: str
    policy_digest: str
    catalog_pin: str
    names: Names  # what a log or a notice may say of a call

    def bind(self, call: Call) -> str:
        bound = [self.upstream, self.policy_digest, self.catalog_pin, call.caller.name, call.method, subject(call)]
        return wirejson.digest(bound)


def subject(call: Call) -> dict[str, Any]:
    """All of the call that an approver answers for."""
    if call.kind not in ("request", "notification"):
        return tree.without(dict(call.message), "id", "jsonrpc")
    return tree.without(dict(call.params), *_CHANGE_ON_RETRY) | {"arguments": call.arguments}


def first_round(call: Call) -> Any:
    if not any(member in call.params for member in ROUND_MEMBERS):
        return call.message
    return {**call.message, "params": tree.without(dict(call.params), *ROUND_MEMBERS)}
