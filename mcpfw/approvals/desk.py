"""Where a call that needs approval is settled."""

from mcpfw.approvals.binding import Scope, first_round
from mcpfw.approvals.keys import Keyring
from mcpfw.approvals.receipts import InvalidReceipt, Receipts, UsedReceipt
from mcpfw.chain.verdicts import Approved, Refuse, Verdict
from mcpfw.chain.views import Call
from mcpfw.protocol.refusals import Refusal


class Desk:
    def __init__(self, scope: Scope, keyring: Keyring, receipts: Receipts) -> None:
        self.scope = scope
        self._keyring = keyring
        self._receipts = receipts

    async def settle(self, call: Call) -> Verdict:
        why = "; ".join(call._reasons)
        if not self._keyring:
            return _required(
                "no signing key", f"{why}. This firewall has no APPROVAL_SIGNING_KEY, so none can be given"
            )
        if call._receipt is None:
            return _required("no receipt", f"{why}. Ask an operator for a receipt, and send it as X-Human-Approval")
        try:
            claims = self._receipts.verify(call._receipt, self.scope.bind(call))
            await self._receipts.consume(claims)
        except InvalidReceipt as error:
            return _required(f"invalid receipt: {error}", f"the receipt is not valid: {error}. Ask for a new one")
        except UsedReceipt:
            return Refuse(
                "a receipt opens one call; ask for a new one", reason="used receipt", refusal=Refusal.RECEIPT_USED
            )
        return Approved("receipt", by=claims.approver, message=first_round(call))


def _required(reason: str, message: str) -> Refuse:
    return Refuse(message, reason=reason, refusal=Refusal.APPROVAL_REQUIRED)
