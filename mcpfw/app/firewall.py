"""The parts of a running firewall, built once at start-up and passed to what serves HTTP."""

from dataclasses import dataclass, field

from mcpfw.admin.tokens import OperatorTokens
from mcpfw.approvals.service import ApprovalService
from mcpfw.audit.trail import AuditTrail
from mcpfw.callers.keys import ApiKeys
from mcpfw.callers.setup import load_keys
from mcpfw.chain.ruleset import Ruleset
from mcpfw.config.settings import Settings
from mcpfw.front.load import Load
from mcpfw.sessions.origins import Origins
from mcpfw.state.store import Store
from mcpfw.upstream.http import HttpTransport
from mcpfw.upstream.watch import CatalogWatch


@dataclass
class Firewall:
    settings: Settings
    ruleset: Ruleset
    trail: AuditTrail
    upstream: HttpTransport
    origins: Origins
    approvals: ApprovalService
    store: Store
    operators: OperatorTokens
    workers: int = 1
    worker: int = 0  # its index among them
    keys: ApiKeys | None = field(init=False)
    watch: CatalogWatch = field(init=False)
    load: Load = field(init=False)

    def __post_init__(self) -> None:
        self.keys = load_keys(self.settings)
        self.load = Load(self.settings)
        interval = self.settings.catalog_check_interval_seconds
        self.watch = CatalogWatch(self.upstream, lambda: self.ruleset.catalog, interval)
