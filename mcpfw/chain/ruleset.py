"""One server's policy and catalog, and the filters built on them. A reload replaces the whole set."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from mcpfw.approvals.binding import Scope
from mcpfw.approvals.service import ApprovalService
from mcpfw.catalog.drift import Drift
from mcpfw.catalog.model import Catalog
from mcpfw.chain.core.base import CoreSetup
from mcpfw.chain.filter_state import FilterState
from mcpfw.chain.installed import OPA, RESERVED_NAMES
from mcpfw.chain.loading import build_chains
from mcpfw.chain.names import Names
from mcpfw.chain.replies import ReplyChain
from mcpfw.chain.requests import RequestChain
from mcpfw.chain.setup import Setup, make_setup
from mcpfw.flow.control import FlowControl
from mcpfw.flow.state import FlowState
from mcpfw.policy.model import Policy
from mcpfw.policy.opa.wire import Opa
from mcpfw.policy.own_folder import OwnFolder
from mcpfw.scanning.secrets import SecretScanner
from mcpfw.state.store import Store
from mcpfw.util import log
from mcpfw.util.shutdown import Shutdown


@dataclass(frozen=True)
class Ruleset:
    policy: Policy
    catalog: Catalog
    scope: Scope
    names: Names
    secrets: SecretScanner
    flow: FlowControl | None
    requests: RequestChain
    replies: ReplyChain

    def may_refuse_some_callers(self, method: str, tool: str | None) -> bool:
        """OPA and plugins see the caller, and nothing shows what they do with it."""
        if self.requests.has_opa or any(choice.name not in RESERVED_NAMES for choice in self.policy.filters):
            return True
        if self.flow:  # a reply from a shared cache would also mark nobody
            return True
        return any(
            rule.condition and rule.condition.may_read_caller for rule in self.policy.rules.selecting(method, tool)
        )


@dataclass(frozen=True)
class RulesetBuilder:
    """Holds what one server's filters need that outlasts a reload."""

    server_identity: str
    store: Store
    approvals: ApprovalService
    flow_state: FlowState
    drift: Drift = field(default_factory=Drift)
    shutdown: Shutdown = field(default_factory=Shutdown)
    opa: Opa | None = None

    def build(
        self, policy: Policy, catalog: Catalog, own_secrets: Iterable[str] = (), own_folder: OwnFolder | None = None
    ) -> Ruleset:
        secrets = SecretScanner(own_secrets)
        scope, names = Scope(self.server_identity, policy.digest, catalog.pin), Names(catalog, secrets)
        flow = FlowControl(policy.flow, self.flow_state, catalog.definitions, names.name_of) if policy.flow else None
        core = CoreSetup(
            policy=policy,
            catalog=catalog,
            drift=self.drift,
            names=names,
            scope=scope,
            approvals=self.approvals,
            flow=flow,
            opa=self.opa,
            shutdown=self.shutdown,
            own_folder=own_folder,
        )

        def setup_for(name: str, options: Mapping[str, Any]) -> Setup:
            state = FilterState(name, self.store, self.approvals.sealer)
            return make_setup(policy, catalog, secrets, options, state, flow)

        return Ruleset(policy, catalog, scope, names, secrets, flow, *build_chains(core, setup_for))


def warn_of_idle_filters(policy: Policy, *, has_opa: bool) -> None:
    """Log each filter and rule that will not block. It is the same for every server, so a daemon says it once."""
    for choice in policy.filters:
        if choice.name == OPA and not has_opa:
            log.warning("opa_not_set", effect="the policy names the filter opa, but OPA is not asked; set OPA_URL")
        elif policy.reports(choice.name):
            log.warning("report_mode", filter=choice.name, effect="what it would block is recorded, and passes")
    for rule in policy.rules:
        if rule.reports:
            log.warning("report_mode", rule=rule.id, effect="what it would stop is recorded, and passes")
