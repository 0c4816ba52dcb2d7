"""A folder's policy and filters with no daemon around them, for commands that explain a verdict."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mcpfw.callers.keys import ApiKeys
from mcpfw.catalog.model import Catalog, load_catalog, read_catalog
from mcpfw.chain.requests import Ruling
from mcpfw.chain.ruleset import Ruleset, build_ruleset
from mcpfw.chain.verdicts import Refuse, Verdict
from mcpfw.config.envfile import ENV_FILE_NAME, given_values, read_env
from mcpfw.config.settings import CallerSettings, CatalogSettings, PolicySettings, load_settings
from mcpfw.policy.load import load_policy
from mcpfw.policy.model import Policy
from mcpfw.protocol import headers, jsonrpc
from mcpfw.protocol.messages import Call, Caller
from mcpfw.protocol.refusals import Refusal, Refused
from mcpfw.protocol.revisions import (
    LEGACY_METHODS,
    META_CAPABILITIES,
    META_VERSION,
    MODERN,
    MODERN_METHODS,
    TARGET_PARAMETER,
)
from mcpfw.protocol.wirejson import Document


class NoApprovals:
    async def settle(self, call: Call) -> Verdict:
        return Refuse("no firewall is running", refusal=Refusal.APPROVAL_REQUIRED)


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


def ruleset_of(policy: Policy, catalog: Catalog) -> Ruleset:
    return build_ruleset(policy, catalog, "", lambda scope: NoApprovals())


def offline_ruleset(environ: Mapping[str, str], folder: Path, *, needs_catalog: bool = True) -> Ruleset:
    policy = load_policy(chosen_policy_path(environ, folder))
    catalog = _pinned_catalog(environ, folder) if needs_catalog else chosen_catalog(environ, folder)
    return ruleset_of(policy, catalog or empty_catalog())


async def dry_run(
    ruleset: Ruleset, method: str, target: str | None, arguments: dict[str, Any] | None, caller: Caller
) -> Ruling:
    """The ruling on the message that a correct client would send for this."""
    revision = _revision_for(method, ruleset.policy)
    params = dict(arguments or {})  # what a rule sees as `args`
    if method in ("tools/call", "prompts/get"):
        params = {"arguments": params}
    forwarded = {headers.VERSION_KEY: revision, headers.METHOD.lower(): method}
    if target is not None:
        params[TARGET_PARAMETER[method]] = target
        forwarded[headers.NAME_KEY] = headers.encode_value(target)
    if revision == MODERN:
        params["_meta"] = {META_VERSION: MODERN, META_CAPABILITIES: {}}
    if method == "tools/call":
        forwarded |= ruleset.catalog.mirrored_headers(target, arguments)
    message: dict[str, Any] = {"jsonrpc": "2.0", "method": method, "params": params}
    if not method.startswith("notifications/"):
        message["id"] = 1
    ruling = Ruling()
    try:
        call = Call(Document.of(message), jsonrpc.message_kind(message), forwarded, caller)
        await ruleset.requests.judge(call, ruling, dry_run=True)
    except jsonrpc.BadEnvelope as error:
        ruling.refuse(Refused(Refusal.BAD_ENVELOPE, str(error)))
    except Refused as refused:
        ruling.refuse(refused)
    return ruling


def _revision_for(method: str, policy: Policy) -> str:
    """The first of the policy's revisions that has the method."""
    having = (r for r in policy.revisions if method in (MODERN_METHODS if r == MODERN else LEGACY_METHODS))
    return next(having, policy.revisions[0])
