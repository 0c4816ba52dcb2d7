"""The parts of human approval that outlast a reload of the policy."""

from collections.abc import Callable
from contextlib import nullcontext

from mcpfw.approvals.grants import Grants
from mcpfw.approvals.history import ApprovalHistory
from mcpfw.approvals.queue import ApprovalQueue
from mcpfw.approvals.receipts import Receipts, StepObserver
from mcpfw.approvals.rounds import Rounds
from mcpfw.config.keyring import Keyring
from mcpfw.config.settings import ApprovalSettings
from mcpfw.state.sealing import Sealer
from mcpfw.state.store import Store

Announce = Callable[[str, str, str], None]
"""Tells people that a call waits, given the tool's name, the caller's name and the link."""


class ApprovalService:
    def __init__(
        self,
        settings: ApprovalSettings,
        store: Store,
        operator_url: str = "",
        announce: Announce | None = None,
        observe: StepObserver = nullcontext,
    ) -> None:
        self.wait_seconds = settings.approval_wait_seconds
        self.receipt_seconds = settings.receipt_seconds
        self.operator_url = operator_url
        self.keyring = Keyring(settings)
        self.sealer = Sealer(self.keyring)
        self.receipts = Receipts(self.keyring, store, observe)
        self.history = ApprovalHistory(settings, store, self.sealer)
        self.queue = ApprovalQueue(settings, store, self.sealer, self.receipts, self.history)
        self.grants = Grants(store, self.sealer)
        self.rounds = Rounds(store, self.sealer, self.receipts, settings.approval_max_ttl_seconds)
        self._announce = announce

    def announce(self, approval_id: str, name: str, caller: str) -> None:
        if self._announce:
            self._announce(name, caller, self.link(approval_id))

    def link(self, approval_id: str) -> str:
        """Where a person decides. It is no credential: the page asks for a token."""
        return f"{self.operator_url}/console/approvals/{approval_id}"
