"""The parts of a running firewall, built once at start-up and passed to what serves HTTP."""

from dataclasses import dataclass

from mcpfw.approvals.receipts import Receipts
from mcpfw.audit.trail import AuditTrail
from mcpfw.proxy.origins import Origins
from mcpfw.proxy.upstream import Upstream
from mcpfw.ruleset import Ruleset
from mcpfw.settings import Settings


@dataclass
class Firewall:
    settings: Settings
    ruleset: Ruleset
    trail: AuditTrail
    upstream: Upstream
    origins: Origins
    receipts: Receipts
