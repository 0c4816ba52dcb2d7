"""The policy, the catalog and the filters built on them. An exchange keeps the set that it began with."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from mcpfw.approvals.binding import Scope
from mcpfw.catalog.model import Catalog, load_catalog
from mcpfw.chain.base import Approvals, Opa, Setup
from mcpfw.chain.loading import OPA, build_chains, installed_filters
from mcpfw.chain.names import Names
from mcpfw.chain.replies import ReplyChain
from mcpfw.chain.requests import RequestChain
from mcpfw.config.settings import Settings
from mcpfw.policy.load import load_policy
from mcpfw.policy.model import Policy
from mcpfw.protocol.messages import Call, CallName
from mcpfw.scanning.injection import InjectionScanner
from mcpfw.scanning.secrets import SecretScanner
from mcpfw.util import log


@dataclass(frozen=True)
class Ruleset:
    policy: Policy
    catalog: Catalog
    scope: Scope
    secrets: SecretScanner
    requests: RequestChain
    replies: ReplyChain

    def name_of(self, call: Call) -> CallName:
        return self.scope.names.name_of(call)


def load_ruleset(settings: Settings, approvals_in: Callable[[Scope], Approvals], opa: Opa | None = None) -> Ruleset:
    policy = load_policy(settings.policy_path)
    catalog = load_catalog(settings.trusted_tool_catalog_path, settings.trusted_tool_catalog_sha256)
    ruleset = build_ruleset(policy, catalog, settings.upstream_mcp_url, approvals_in, settings.secrets(), opa)
    for choice in policy.filters:
        if choice.name == OPA and opa is None:
            log.warning("opa_not_set", effect="the policy names the filter opa, but OPA is not asked; set OPA_URL")
        elif policy.reports(choice.name):
            log.warning("report_mode", filter=choice.name, effect="what it would block is recorded, and passes")
    return ruleset


def build_ruleset(
    policy: Policy,
    catalog: Catalog,
    upstream: str,
    approvals_in: Callable[[Scope], Approvals],
    own_secrets: Iterable[str] = (),
    opa: Opa | None = None,
) -> Ruleset:
    secrets = SecretScanner(own_secrets)
    scope = Scope(upstream, policy.digest, catalog.pin, Names(catalog, secrets))
    setup = Setup(
        options={},
        policy=policy,
        catalog=catalog,
        secrets=secrets,
        injection=InjectionScanner(),
        approvals=approvals_in(scope),
        opa=opa,
    )
    return Ruleset(policy, catalog, scope, secrets, *build_chains(setup, installed_filters()))
