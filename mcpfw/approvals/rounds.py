"""The later rounds of an approved call whose tool answered `input_required`."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from mcpfw.approvals.receipts import Receipts
from mcpfw.protocol import tree, wirejson
from mcpfw.protocol.messages import Call
from mcpfw.state.sealing import Sealer
from mcpfw.state.store import Store


class NextRound(NamedTuple):
    receipt: str
    binding: str
    message: Any  # the call with nothing in it but what the upstream asked for


class Rounds:
    """Each `input_required` earns a receipt for one retry, which is bound to the call and to that `requestState`."""

    def __init__(self, store: Store, sealer: Sealer, receipts: Receipts, seconds: int) -> None:
        self._store = store
        self._sealer = sealer
        self._receipts = receipts
        self._seconds = seconds

    async def expect(self, binding: str, result: Mapping[str, Any], approver: str) -> None:
        key, asked = _key(binding, result.get("requestState")), result.get("inputRequests")
        issued = await self._receipts.issue(key, approver, self._seconds)
        earned = {
            "receipt": issued.receipt,
            "asked": list(map(wirejson.digest, asked)) if isinstance(asked, dict) else [],
        }
        await self._store.put(key, self._sealer.seal(key, earned), self._seconds)

    async def expected(self, binding: str, call: Call) -> NextRound | None:
        state, responses = call.params.get("requestState"), call.params.get("inputResponses")
        if state is None and responses is None:
            return None
        key = _key(binding, state)
        earned = self._sealer.open(key, await self._store.get(key))
        if earned is None:
            return None
        given = responses if isinstance(responses, dict) else {}
        kept = {name: response for name, response in given.items() if wirejson.digest(name) in earned["asked"]}
        if responses is None or kept == responses:
            return NextRound(earned["receipt"], key, call.message)
        return NextRound(earned["receipt"], key, tree.replaced(call.message, ("params", "inputResponses"), kept))


def _key(binding: str, request_state: Any) -> str:
    return f"round:{wirejson.digest([binding, request_state])}"
