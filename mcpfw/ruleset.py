"""The policy, the catalog and the filters built on them. An exchange keeps the set that it began with."""

from collections.abc import Callable
from dataclasses import dataclass

from mcpfw.approvals.binding import Scope
from mcpfw.catalog.model import Catalog, load_catalog
from mcpfw.chain.base import Approvals, Setup
from mcpfw.chain.loading import build_chains, installed_filters
from mcpfw.chain.replies import ReplyChain
from mcpfw.chain.requests import RequestChain
from mcpfw.policy.load import load_policy
from mcpfw.policy.model import Policy
from mcpfw.scanning.injection import InjectionScanner
from mcpfw.scanning.secrets import SecretScanner
from mcpfw.settings import Settings


@dataclass(frozen=True)
class Ruleset:
    policy: Policy
    catalog: Catalog
    scope: Scope
    secrets: SecretScanner
    requests: RequestChain
    replies: ReplyChain


def load_ruleset(settings: Settings, approvals_in: Callable[[Scope], Approvals]) -> Ruleset:
    policy = load_policy(settings.policy_path)
    catalog = load_catalog(settings.trusted_tool_catalog_path, settings.trusted_tool_catalog_sha256)
    scope = Scope(settings.upstream_mcp_url, policy.digest, catalog.pin)
    setup = Setup(
        options={},
        policy=policy,
        catalog=catalog,
        secrets=SecretScanner(),
        injection=InjectionScanner(),
        approvals=approvals_in(scope),
    )
    return Ruleset(policy, catalog, scope, setup.secrets, *build_chains(setup, installed_filters()))
