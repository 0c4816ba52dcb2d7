"""What an approval is for."""

from dataclasses import dataclass
from typing import Any

from mcpfw.protocol import tree, wirejson
from mcpfw.protocol.messages import Call

# A later round of a call adds these, and an approver does not see them.
ROUND_MEMBERS = ("inputResponses", "requestState")
_CHANGE_ON_RETRY = ("_meta", "task", *ROUND_MEMBERS)


@dataclass(frozen=True)
class Scope:
    """The configuration under which a call is approved. An approval does not outlive it."""

    server_identity: str  # what tells this server from any other, such as its URL
    policy_digest: str
    catalog_pin: str

    @property
    def digest(self) -> str:
        return wirejson.digest([self.server_identity, self.policy_digest, self.catalog_pin])

    def bind(self, call: Call) -> str:
        configuration = [self.server_identity, self.policy_digest, self.catalog_pin]
        digest = wirejson.digest_in_pieces if call.document.is_large else wirejson.digest
        return digest([*configuration, call.caller.name, call.method, subject(call)])


def subject(call: Call) -> dict[str, Any]:
    """All of the call that an approval covers."""
    if call.kind not in ("request", "notification"):
        return tree.without(dict(call.message), "id", "jsonrpc")
    return tree.without(dict(call.params), *_CHANGE_ON_RETRY) | {"arguments": call.arguments}


def first_round(call: Call) -> Any:
    if not any(member in call.params for member in ROUND_MEMBERS):
        return call.message
    return {**call.message, "params": tree.without(dict(call.params), *ROUND_MEMBERS)}
