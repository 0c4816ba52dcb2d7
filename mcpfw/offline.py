"""A folder's policy and filters with no daemon around them, for commands that explain a verdict."""

from collections.abc import Mapping
from pathlib import Path

from mcpfw.approvals.binding import Scope
from mcpfw.catalog.model import Catalog, load_catalog
from mcpfw.chain.verdicts import Refuse, Verdict
from mcpfw.chain.views import Call
from mcpfw.envfile import ENV_FILE_NAME, read_env
from mcpfw.policy.load import load_policy
from mcpfw.protocol.refusals import Refusal
from mcpfw.protocol.revisions import MODERN
from mcpfw.ruleset import Ruleset, build_ruleset
from mcpfw.settings import CatalogSettings, PolicySettings, load_settings


class NoApprovals:
    async def settle(self, call: Call) -> Verdict:
        return Refuse("no firewall is running", refusal=Refusal.APPROVAL_REQUIRED)


def empty_catalog() -> Catalog:
    return Catalog({"catalog_version": "1", "protocol_version": MODERN, "tools": []})


def offline_ruleset(environ: Mapping[str, str], folder: Path, *, needs_catalog: bool = True) -> Ruleset:
    policy = load_policy(load_settings(environ, folder, PolicySettings).policy_path)
    catalog = empty_catalog()
    if needs_catalog or "TRUSTED_TOOL_CATALOG_PATH" in {*environ, *read_env(folder / ENV_FILE_NAME)}:
        pinned = load_settings(environ, folder, CatalogSettings)
        catalog = load_catalog(pinned.trusted_tool_catalog_path, pinned.trusted_tool_catalog_sha256)
    return build_ruleset(policy, catalog, Scope("", policy.digest, catalog.pin), NoApprovals())
