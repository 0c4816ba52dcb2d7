"""A folder's policy and filters with no daemon around them, for commands that explain a verdict."""

import secrets
from collections.abc import Mapping
from pathlib import Path

from mcpfw.approvals.service import ApprovalService
from mcpfw.callers.keys import ApiKeys
from mcpfw.catalog.model import Catalog, load_catalog, read_catalog
from mcpfw.chain.ruleset import Ruleset, RulesetBuilder
from mcpfw.config.envfile import ENV_FILE_NAME, given_values, read_env
from mcpfw.config.settings import ApprovalSettings, CallerSettings, CatalogSettings, PolicySettings, load_settings
from mcpfw.policy.load import load_policy
from mcpfw.policy.model import Policy
from mcpfw.protocol.messages import Caller
from mcpfw.protocol.revisions import MODERN
from mcpfw.state.memory import MemoryStore


def empty_catalog() -> Catalog:
    return Catalog({"catalog_version": "1", "protocol_version": MODERN, "tools": []})


def is_set(name: str, environ: Mapping[str, str], folder: Path) -> bool:
    return name in given_values(environ, read_env(folder / ENV_FILE_NAME))


def chosen_policy_path(environ: Mapping[str, str], folder: Path, given: Path | None = None) -> Path | None:
    return given or load_settings(environ, folder, PolicySettings).policy_path


def chosen_catalog(environ: Mapping[str, str], folder: Path, given: Path | None = None) -> Catalog | None:
    if given:
        return Catalog(read_catalog(given))
    return _pinned_catalog(environ, folder) if is_set("TRUSTED_TOOL_CATALOG_PATH", environ, folder) else None


def _pinned_catalog(environ: Mapping[str, str], folder: Path) -> Catalog:
    pinned = load_settings(environ, folder, CatalogSettings)
    return load_catalog(pinned.trusted_tool_catalog_path, pinned.trusted_tool_catalog_sha256)


def as_the_daemon_knows(caller: Caller, environ: Mapping[str, str], folder: Path) -> Caller:
    """A key's groups are those in the callers file."""
    path = load_settings(environ, folder, CallerSettings).callers_path
    return ApiKeys(path).by_name.get(caller.name, caller) if path and path.exists() else caller


def offline_approvals() -> ApprovalService:
    """With a key of its own, so that a filter's state works, and starts empty."""
    return ApprovalService(ApprovalSettings(approval_signing_key=secrets.token_hex(32)), MemoryStore())


def ruleset_of(policy: Policy, catalog: Catalog) -> Ruleset:
    return RulesetBuilder("", MemoryStore(), offline_approvals()).build(policy, catalog)


def offline_ruleset(environ: Mapping[str, str], folder: Path, *, needs_catalog: bool = True) -> Ruleset:
    policy = load_policy(chosen_policy_path(environ, folder))
    catalog = _pinned_catalog(environ, folder) if needs_catalog else chosen_catalog(environ, folder)
    return ruleset_of(policy, catalog or empty_catalog())
