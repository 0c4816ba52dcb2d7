"""The policy, the catalog and the filters built on them. An exchange keeps the set that it began with."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from mcpfw import log
from mcpfw.approvals.binding import Scope
from mcpfw.catalog.model import Catalog, load_catalog
from mcpfw.chain.base import Approvals, Opa, Setup
from mcpfw.chain.loading import OPA, build_chains, installed_filters
from mcpfw.chain.replies import ReplyChain
from mcpfw.chain.requests import RequestChain
from mcpfw.chain.views import Call, Origin
from mcpfw.policy.load import load_policy
from mcpfw.policy.model import Policy
from mcpfw.protocol.breach import Breach
from mcpfw.protocol.revisions import ALL_METHODS
from mcpfw.protocol.wirejson import utf8
from mcpfw.scanning.injection import InjectionScanner
from mcpfw.scanning.secrets import SecretScanner
from mcpfw.settings import Settings
from mcpfw.text import short_name

WITHHELD = "(withheld)"


@dataclass(frozen=True)
class Ruleset:
    policy: Policy
    catalog: Catalog
    scope: Scope
    secrets: SecretScanner
    requests: RequestChain
    replies: ReplyChain

    def origin_of(self, call: Call) -> Origin:
        """The call's names for a record. The agent chose them, so one that holds a credential is left out."""
        if call.tool in self.catalog.tools:
            return Origin(call.method, short_name(call.tool or ""))
        method = call.method if call.method in ALL_METHODS else self._fit_to_record(call.method)
        named = call.target and call.method in ("tools/call", "prompts/get")
        return Origin(method, self._fit_to_record(call.target or "") if named else None)

    def _fit_to_record(self, name: str) -> str:
        try:
            return WITHHELD if self.secrets.scan_text(utf8(name)) else short_name(name)
        except Breach:
            return WITHHELD


def load_ruleset(settings: Settings, approvals_in: Callable[[Scope], Approvals], opa: Opa | None = None) -> Ruleset:
    policy = load_policy(settings.policy_path)
    catalog = load_catalog(settings.trusted_tool_catalog_path, settings.trusted_tool_catalog_sha256)
    scope = Scope(settings.upstream_mcp_url, policy.digest, catalog.pin)
    ruleset = build_ruleset(policy, catalog, scope, approvals_in(scope), settings.secrets(), opa)
    for choice in policy.filters:
        if choice.name == OPA and opa is None:
            log.warning("opa_not_set", effect="the policy names the filter opa, but OPA is not asked; set OPA_URL")
        elif policy.reports(choice.name):
            log.warning("report_mode", filter=choice.name, effect="what it would block is recorded, and passes")
    return ruleset


def build_ruleset(
    policy: Policy,
    catalog: Catalog,
    scope: Scope,
    approvals: Approvals,
    own_secrets: Iterable[str] = (),
    opa: Opa | None = None,
) -> Ruleset:
    setup = Setup(
        options={},
        policy=policy,
        catalog=catalog,
        secrets=SecretScanner(own_secrets),
        injection=InjectionScanner(),
        approvals=approvals,
        opa=opa,
    )
    return Ruleset(policy, catalog, scope, setup.secrets, *build_chains(setup, installed_filters()))
