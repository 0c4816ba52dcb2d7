"""The files that `mcpfw serve` needs, as `init` and `demo` write them."""

import json
import os
import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mcpfw.admin.tokens import new_token, token_hash
from mcpfw.catalog.model import catalog_pin, check_catalog
from mcpfw.config.envfile import ENV_FILE_NAME, env_value, read_env
from mcpfw.config.files import MAX_FILE_BYTES
from mcpfw.config.settings import LimitSettings, UpstreamSettings, load_settings
from mcpfw.policy.drafting.draft import draft_policy
from mcpfw.policy.drafting.profiles import STRICT, Profile
from mcpfw.upstream.discovery import Listing, ReplySize
from mcpfw.util.errors import ConfigError
from mcpfw.util.text import visible

CATALOG_FILE_NAME = "catalog.json"
POLICY_FILE_NAME = "policy.yaml"
FILE_NAMES = (CATALOG_FILE_NAME, POLICY_FILE_NAME, ENV_FILE_NAME)
PIN_COMMENT = "`mcpfw catalog pin` updates the pin. After an edit of your own, use `mcpfw catalog hash`."


@dataclass(frozen=True)
class Written:
    settings: dict[str, str]
    issuer_token: str
    audit_token: str


def write_folder(
    folder: Path,
    upstream: UpstreamSettings,
    listing: Listing,
    *,
    profile: Profile = STRICT,
    connection: Mapping[str, str] | None = None,  # the settings with which the server was reached
    overwrite: bool = False,
) -> Written:
    catalog = catalog_content(listing.document)
    sections = {
        "The server behind the firewall.": {"UPSTREAM_MCP_URL": upstream.upstream_mcp_url, **(connection or {})},
        PIN_COMMENT: {
            "POLICY_PATH": POLICY_FILE_NAME,
            "TRUSTED_TOOL_CATALOG_PATH": CATALOG_FILE_NAME,
            "TRUSTED_TOOL_CATALOG_SHA256": catalog_pin(listing.document),
        },
    }
    policy = draft_policy(listing.document["tools"], profile, raised_limits(listing.size, profile.limits))
    files = {CATALOG_FILE_NAME: catalog, POLICY_FILE_NAME: policy.encode()}
    return write_with_env(folder, files, sections, profile, overwrite=overwrite)


def write_with_env(
    folder: Path, files: Mapping[str, bytes], sections: dict[str, dict[str, str]], profile: Profile, *, overwrite: bool
) -> Written:
    """Write `files`, and then a `.env` of `sections`, the profile's limits, new keys and the hashes of new tokens."""
    issuer_token, audit_token = new_token(), new_token()
    limits = profile.limits.model_dump(exclude_defaults=True)
    sections = sections | {
        "The largest request, reply and stream.": {name.upper(): str(limit) for name, limit in limits.items()},
        "Whoever reads this key can forge approvals: keep this file from the agent, and out of version control.": {
            "APPROVAL_SIGNING_KEY": secrets.token_hex(32)
        },
        "Keys the audit's hash chain. Keep a copy elsewhere, and do not change it.": _chain_key(folder),
        "Hashes of the operator tokens. The tokens were shown once, and are stored nowhere.": {
            "APPROVAL_ISSUER_TOKEN_SHA256": token_hash(issuer_token),
            "AUDIT_READ_TOKEN_SHA256": token_hash(audit_token),
        },
    }
    files = {**files, ENV_FILE_NAME: _env_text(sections).encode()}
    for content in files.values():
        check_size(content)
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        if overwrite:
            (folder / name).unlink(missing_ok=True)
        # Always a new file: an old one would keep its mode, and a link would lead elsewhere.
        flags, mode = os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if name == ENV_FILE_NAME else 0o644
        with os.fdopen(os.open(folder / name, flags, mode), "wb") as file:
            file.write(content)
    settings = {name: value for section in sections.values() for name, value in section.items()}
    return Written(settings, issuer_token, audit_token)


def catalog_content(document: dict[str, Any]) -> bytes:
    """Raises `ConfigError` for a catalog that the daemon could not load."""
    check_catalog(document, "the server's tool list")
    return check_size(reviewable_json(document).encode())


def check_size(content: bytes) -> bytes:
    if len(content) > MAX_FILE_BYTES:
        raise ConfigError(f"the server's tool list would make a file larger than {MAX_FILE_BYTES >> 20} MiB")
    return content


def stored_limits(folder: Path) -> LimitSettings:
    return load_settings({}, folder, LimitSettings)


def raised_limits(size: ReplySize, defaults: LimitSettings) -> dict[str, int]:
    """Each default limit that the tool list passes, at twice the list's need so that it has room to grow."""
    needs = {
        "max_bytes": (size.bytes, defaults.max_response_bytes),
        "max_nodes": (size.nodes, defaults.max_json_nodes),
        "max_depth": (size.depth, defaults.max_json_depth),
    }
    return {key: 2 * need for key, (need, default) in needs.items() if need > default}


def reviewable_json(document: dict[str, Any]) -> str:
    """Indented JSON in which other alphabets stay readable, and what a reviewer could not see is escaped."""

    def shown(line: str) -> str:
        return line if visible(line) == line else "".join(c if visible(c) == c else json.dumps(c)[1:-1] for c in line)

    return "".join(f"{shown(line)}\n" for line in json.dumps(document, indent=2, ensure_ascii=False).split("\n"))


def _chain_key(folder: Path) -> dict[str, str]:
    """The folder's own, if it has one: under another, its audit would no longer open."""
    try:
        stored = read_env(folder / ENV_FILE_NAME)
    except ConfigError:
        stored = {}
    forms = stored.keys() & {"AUDIT_CHAIN_KEY", "AUDIT_CHAIN_KEY_FILE"}
    kept = {name: stored[name].value for name in sorted(forms) if stored[name].value}
    return kept or {"AUDIT_CHAIN_KEY": secrets.token_hex(32)}


def _env_text(sections: dict[str, dict[str, str]]) -> str:
    lines = ["MCPFW_ENV_VERSION=1"]
    for comment, settings in sections.items():
        if settings:
            lines += ["", f"# {comment}", *(f"{name}={env_value(value)}" for name, value in settings.items())]
    return "\n".join(lines) + "\n"
