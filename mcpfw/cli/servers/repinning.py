"""`mcpfw catalog pin`: accepting what a configured server lists now."""

import asyncio
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from mcpfw.catalog.model import Catalog, catalog_pin, load_catalog, read_catalog
from mcpfw.cli.flow_review import warn_of_flow_gaps
from mcpfw.cli.folder import catalog_content, raised_limits, stored_limits
from mcpfw.cli.pinning import list_tools
from mcpfw.cli.review import Difference, differences, print_differences, warn_of_content
from mcpfw.cli.servers.creating import catalog_file
from mcpfw.cli.servers.fetching import fetch_tools
from mcpfw.cli.servers.workspace import Workspace
from mcpfw.cli.terminal import warn, without_log_lines
from mcpfw.config.envfile import updated_env
from mcpfw.config.servers import OneServer, ServersFile, chosen_server
from mcpfw.config.settings import ServerSettings
from mcpfw.policy.editing.yaml_editor import YamlEditor
from mcpfw.policy.load import load_policy
from mcpfw.protocol.paths import DEFAULT_SERVER
from mcpfw.upstream.discovery import FetchError, Listing
from mcpfw.util.errors import ConfigError
from mcpfw.util.text import quoted, short_name

_PIN = "TRUSTED_TOOL_CATALOG_SHA256"


def compared_with_pin(settings: ServerSettings) -> list[Difference]:
    """For the single server that the settings name."""
    return differences(load_catalog(*OneServer(settings).pin(DEFAULT_SERVER)), asyncio.run(list_tools(settings)))


def repin(workspace: Workspace, server: str | None, tools: Sequence[str]) -> None:
    settings = workspace.settings()
    if settings.servers_path:
        digest = _repin_in_file(workspace, settings, settings.servers_path, server, tools)
    else:
        digest = _repin_single(workspace, settings, server, tools)
    click.echo(f"Pinned as {digest}. Reload the firewall (SIGHUP) to use it." if digest else "Nothing to pin.")


def _repin_single(workspace: Workspace, settings: ServerSettings, server: str | None, tools: Sequence[str]) -> str:
    servers = OneServer(settings)
    path, sha256 = servers.pin(chosen_server(server, servers.entries))
    # Checked against the pin, or an edit that nobody reviewed would be pinned along with the server's changes.
    pinned = load_catalog(path, sha256)
    document = _reviewed(pinned, asyncio.run(list_tools(settings)), tools)
    if (digest := catalog_pin(document)) == pinned.pin:
        return ""
    env = updated_env(workspace.env_file, {_PIN: digest})
    workspace.write({workspace.env_file: env, path: catalog_content(document)})
    _check_flow(workspace, None, pinned, document)
    if _PIN in os.environ:
        warn(f"{_PIN} is set in your environment, which wins over .env; unset it, or set it to the new pin")
    return digest


def _repin_in_file(
    workspace: Workspace, settings: ServerSettings, servers_path: Path, server: str | None, tools: Sequence[str]
) -> str:
    servers = ServersFile.read(servers_path)
    name = chosen_server(server, servers.entries)
    entry, config = servers.entries[name], servers.server(name, settings)
    path = servers.catalog_path(name) or servers_path.parent / catalog_file(name)
    try:
        pinned = load_catalog(path, entry["catalog_sha256"].lower()) if "catalog_sha256" in entry else None
        with without_log_lines():
            listing = asyncio.run(fetch_tools(config, settings.variables))
    except (ConfigError, FetchError) as error:
        raise ConfigError(f"{name} cannot be pinned: {config.reworded(str(error))}") from None
    document = _reviewed(pinned or _nothing_pinned(path, listing, name), listing, tools)
    digest = catalog_pin(document)
    is_changed = not path.exists() or catalog_pin(read_catalog(path)) != digest
    if pinned and not is_changed and "catalog" in entry:
        return ""
    if is_changed and (others := [other for other in servers.users_of(path) if other != name]):
        raise ConfigError(f"{workspace.shown(path)} is also the catalog of {others[0]}; give {name} a copy of its own")

    editor = YamlEditor.read(servers_path)  # only now, since it may have been edited while the server started
    if "catalog" not in entry:
        editor.add(("servers", name), [f"catalog: {catalog_file(name)}"])
    if pinned:
        editor.replace({("servers", name, "catalog_sha256"): digest})
    else:
        editor.add(("servers", name), [f"catalog_sha256: {quoted(digest)}"])
    workspace.write({path: catalog_content(document), servers_path: editor.content})
    _check_flow(workspace, name, pinned, document)
    for key, limit in raised_limits(listing.size, stored_limits(workspace.folder)).items() if pinned is None else ():
        warn(f"the tool list is past the default {key}; give tools/list {limit} under output.limits in the policy")
    return digest


def _check_flow(workspace: Workspace, server: str | None, pinned: Catalog | None, document: dict[str, Any]) -> None:
    """Pinning never edits the policy, so a person must be told what a new or changed tool lacks there."""
    old = pinned.definitions if pinned else {}
    try:
        policy = load_policy(workspace.policy_path())
        warn_of_flow_gaps(policy, [tool for tool in document["tools"] if tool != old.get(tool["name"])], server)
    except ConfigError as error:
        warn(f"the tools were not compared with the policy: {error}")


def _nothing_pinned(path: Path, listing: Listing, name: str) -> Catalog:
    """An empty catalog, so that every tool is shown. A file that has no pin is neither trusted nor written over."""
    if path.exists() and differences(Catalog(read_catalog(path)), listing):
        raise ConfigError(
            f"{path}: has no pin, and is not what the server lists; remove the file, or review it and "
            f"set catalog_sha256 to what `mcpfw catalog hash --server {name}` prints"
        )
    return Catalog({key: value for key, value in listing.document.items() if key != "instructions"} | {"tools": []})


def _reviewed(pinned: Catalog, listing: Listing, names: Sequence[str]) -> dict[str, Any]:
    """Show the changes to these tools, or all changes, and give the catalog that accepts them."""
    live = {tool["name"]: tool for tool in listing.document["tools"]}
    for reason in listing.left_out:
        warn(f"not pinned: {reason}")
    if unknown := [name for name in names if name not in live and name not in pinned.tools]:
        raise click.ClickException(f"neither the server nor the catalog has a tool {short_name(unknown[0])}")
    found = [difference for difference in differences(pinned, listing) if not names or difference.tool in names]
    print_differences(found)
    accepted = {difference.tool for difference in found}
    document = _updated(pinned, listing, accepted)
    instructions = document.get("instructions") if None in accepted else None
    warn_of_content((tool for name, tool in live.items() if name in accepted), instructions)
    if added := [short_name(name) for name in live if name in accepted and name not in pinned.tools]:
        click.echo(f"Check what the policy decides for: {', '.join(added)}")
    return document


def _updated(pinned: Catalog, listing: Listing, accepted: set[str | None]) -> dict[str, Any]:
    """The catalog with the server's side of each accepted tool. None stands for the instructions."""
    live = {tool["name"]: tool for tool in listing.document["tools"]}
    kept = {name: tool.definition for name, tool in pinned.tools.items() if name in live or name not in accepted}
    tools = kept | {name: tool for name, tool in live.items() if name in accepted}
    document = {key: value for key, value in pinned.document.items() if key != "tools"}
    if None in accepted:
        document.pop("instructions", None)
        if instructions := listing.document.get("instructions"):
            document["instructions"] = instructions
    return document | {"tools": list(tools.values())}
