"""The request chain of a firewall that asks OPA."""

from collections.abc import Sequence

from mcpfw.catalog.model import Catalog
from mcpfw.chain.requests import RequestChain, Ruling
from mcpfw.chain.stage import Stage
from mcpfw.policy.model import Decision
from mcpfw.protocol.messages import Call


class ChainWithOpa(RequestChain):
    """OPA is asked once, when the local decision is complete and before any approval is spent."""

    def __init__(self, checks: Sequence[Stage], opa: Stage, approval: Stage, catalog: Catalog) -> None:
        super().__init__(checks, approval, catalog)
        self._opa = opa

    async def judge(self, call: Call, ruling: Ruling, *, dry_run: bool = False) -> Call:
        call = await super().judge(call, ruling, dry_run=True)
        if ruling.refused:
            return call
        call._reasons = ruling.approval_reasons
        if not self._apply(self._opa, await self._opa.run(call), ruling) or not ruling.approval_reasons:
            return call
        ruling.decision = Decision.APPROVAL_REQUIRED
        return call if dry_run else await self._seek_approval(call, ruling)
