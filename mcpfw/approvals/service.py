"""The parts of human approval that outlast a reload of the policy."""

from mcpfw.approvals.queue import ApprovalQueue, Waiting
from mcpfw.approvals.receipts import Receipts
from mcpfw.approvals.rounds import Rounds
from mcpfw.approvals.webhook import Webhook
from mcpfw.config.keyring import Keyring
from mcpfw.config.settings import ApprovalSettings
from mcpfw.sessions.cancellations import Cancellations
from mcpfw.state.sealing import Sealer
from mcpfw.state.store import Store


class ApprovalService:
    def __init__(self, settings: ApprovalSettings, store: Store) -> None:
        self.wait_seconds = settings.approval_wait_seconds
        self.keyring = Keyring(settings)
        sealer = Sealer(self.keyring)
        self.receipts = Receipts(self.keyring, store)
        self.queue = ApprovalQueue(settings, store, sealer, self.receipts)
        self.rounds = Rounds(store, sealer, self.receipts, settings.approval_max_ttl_seconds)
        self.cancellations = Cancellations(store)
        self.webhook = Webhook(settings.approval_webhook_url)
        self.stopping = False
        self.operator_url = ""  # known once the daemon listens

    def link(self, entry: Waiting) -> str:
        """Where a person decides. It is no credential: the page asks for a token."""
        return f"{self.operator_url}/console/approvals/{entry.id}"
