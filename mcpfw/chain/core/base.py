"""What a core filter is given at start-up."""

from dataclasses import dataclass

from mcpfw.approvals.binding import Scope
from mcpfw.approvals.service import ApprovalService
from mcpfw.catalog.drift import Drift
from mcpfw.catalog.model import Catalog
from mcpfw.chain.base import Filter
from mcpfw.chain.names import Names
from mcpfw.flow.control import FlowControl
from mcpfw.policy.model import Policy
from mcpfw.policy.opa.wire import Opa
from mcpfw.policy.own_folder import OwnFolder
from mcpfw.util.shutdown import Shutdown


@dataclass(frozen=True, kw_only=True)
class CoreSetup:
    policy: Policy
    catalog: Catalog
    drift: Drift
    names: Names
    scope: Scope
    approvals: ApprovalService
    flow: FlowControl | None
    opa: Opa | None
    shutdown: Shutdown
    own_folder: OwnFolder | None


class CoreFilter(Filter[CoreSetup]):
    """It has `on_request` or `on_response`, like any filter.

    A plain hook gets a large message in a thread, unless the filter has a coroutine `judge_large` for it.
    """
