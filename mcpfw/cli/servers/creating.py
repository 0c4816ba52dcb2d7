"""A new folder for several servers."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mcpfw.catalog.model import catalog_pin
from mcpfw.cli.folder import POLICY_FILE_NAME, Written, catalog_content, raised_limits, write_with_env
from mcpfw.cli.pinning import proxy_choice
from mcpfw.cli.servers.entries import fits_in_env_file, is_reserved, servers_text
from mcpfw.cli.servers.listing import Pinning
from mcpfw.config.envfile import ENV_FILE_NAME
from mcpfw.config.servers import SERVERS_FILE_NAME
from mcpfw.config.settings import LimitSettings
from mcpfw.policy.drafting.draft import draft_servers_policy
from mcpfw.policy.drafting.profiles import Profile
from mcpfw.upstream.discovery import Listing
from mcpfw.util.errors import ConfigError

CATALOGS_FOLDER = "catalogs"
FILE_NAMES = (SERVERS_FILE_NAME, POLICY_FILE_NAME, ENV_FILE_NAME)
_ADDRESS_SETTINGS = ("LISTEN_HOST", "LISTEN_PORT")  # saved, since the client is given a URL made from them
VARIABLES_COMMENT = f"The values that {SERVERS_FILE_NAME} names."


def create_folder(
    folder: Path, pinned: Sequence[Pinning], environ: Mapping[str, str], profile: Profile, *, overwrite: bool = False
) -> Written:
    """Servers that could not be pinned are left out."""
    listings = listings_of(pinned)
    servers = [pinning.server for pinning in pinned if pinning.listing]
    if len(listings) < len(servers):
        raise ConfigError("two servers have the same name")
    entries = {server.name: server.entry | catalog_keys(server.name, listings[server.name]) for server in servers}
    tools = {name: listing.document["tools"] for name, listing in listings.items()}
    files = {catalog_file(name): catalog_content(listing.document) for name, listing in listings.items()}
    files[POLICY_FILE_NAME] = draft_servers_policy(tools, profile, list_limits(pinned, profile.limits)).encode()
    files[SERVERS_FILE_NAME] = servers_text(entries).encode()
    if not overwrite and (present := [name for name in (*files, ENV_FILE_NAME) if os.path.lexists(folder / name)]):
        raise ConfigError(f"this folder already has {', '.join(present)}; use another folder")
    settings = {"SERVERS_PATH": SERVERS_FILE_NAME, "POLICY_PATH": POLICY_FILE_NAME, **proxy_choice(environ)}
    settings |= {name: environ[name] for name in _ADDRESS_SETTINGS if environ.get(name, "").strip()}
    sections = {"The servers behind the firewall, and their policy.": settings, VARIABLES_COMMENT: variables_of(pinned)}
    return write_with_env(folder, files, sections, profile, overwrite=overwrite)


def listings_of(pinned: Sequence[Pinning]) -> dict[str, Listing]:
    return {pinning.server.name: pinning.listing for pinning in pinned if pinning.listing}


def catalog_file(name: str) -> str:
    return f"{CATALOGS_FOLDER}/{name}.json"


def catalog_keys(name: str, listing: Listing) -> dict[str, Any]:
    return {"catalog": catalog_file(name), "catalog_sha256": catalog_pin(listing.document)}


def list_limits(pinned: Sequence[Pinning], defaults: LimitSettings) -> dict[str, int]:
    """The policy has one set of limits for every server's `tools/list`, so the largest need counts."""
    limits: dict[str, int] = {}
    for listing in listings_of(pinned).values():
        limits |= {key: max(need, limits.get(key, 0)) for key, need in raised_limits(listing.size, defaults).items()}
    return limits


def variables_of(pinned: Sequence[Pinning]) -> dict[str, str]:
    variables: dict[str, str] = {}
    for server in (pinning.server for pinning in pinned if pinning.listing):
        for name, value in server.variables.items():
            if is_reserved(name) or variables.setdefault(name, value) != value:
                raise ConfigError(f"{server.name}: the variable {name} has another use in {ENV_FILE_NAME}")
            if not fits_in_env_file(value):
                raise ConfigError(
                    f"{server.name}: {ENV_FILE_NAME} cannot hold {name}, which is empty or ends in a space"
                )
    return variables
