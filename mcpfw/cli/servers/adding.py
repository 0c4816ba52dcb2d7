"""`mcpfw servers add`. Nothing is written until the server is pinned and every new file is checked."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import click

from mcpfw.catalog.model import read_catalog
from mcpfw.cli.clients.launch import Launch
from mcpfw.cli.environment import firewall_addresses
from mcpfw.cli.folder import POLICY_FILE_NAME, catalog_content, stored_limits
from mcpfw.cli.login.options import SignInOptions
from mcpfw.cli.servers import policy_edits
from mcpfw.cli.servers.conversion import OUTDATED_IN_ENV, Conversion, convert, has_shared_state
from mcpfw.cli.servers.creating import FILE_NAMES, catalog_file, catalog_keys, create_folder, list_limits, variables_of
from mcpfw.cli.servers.describing import new_server
from mcpfw.cli.servers.entries import NewServer, entry_lines, servers_text, with_keys
from mcpfw.cli.servers.listing import Pinning, pin_servers, store_sign_ins
from mcpfw.cli.servers.summary import print_new_folder, print_pinned, warn_of_one_server_settings
from mcpfw.cli.servers.workspace import Workspace
from mcpfw.cli.stored import warn_of_overrides
from mcpfw.cli.terminal import client_snippet, counted, warn
from mcpfw.config.envfile import updated_env
from mcpfw.config.servers import SERVERS_FILE_NAME, ServersFile, configured_servers
from mcpfw.config.variables import references
from mcpfw.policy.drafting.profiles import WORK, Profile
from mcpfw.policy.editing.edits import builtin_as_file
from mcpfw.policy.editing.yaml_editor import YamlEditor
from mcpfw.policy.load import load_policy, policy_from
from mcpfw.policy.model import Policy
from mcpfw.protocol.paths import DEFAULT_SERVER, MCP_PATH
from mcpfw.util.errors import ConfigError


def add_server(workspace: Workspace, name: str, launch: Launch, profile: Profile, sign_in: SignInOptions) -> None:
    if launch.command and sign_in.keys:
        raise click.UsageError("the options of an OAuth sign-in are for a URL")
    if launch.command and has_shared_state(workspace.given):
        raise ConfigError(
            "a stdio server cannot be used with STATE_URL: its process runs on one replica, and a session could reach "
            "another; put it behind a firewall of its own, or serve it over HTTP"
        )
    server = new_server(name, launch, workspace.given, workspace.stored)
    server = with_keys(server, sign_in.keys_for_new_server, workspace.given)
    agents_url, operators_url = firewall_addresses(workspace.folder, workspace.given)
    if workspace.is_set_up:
        next_step = _extend_folder(workspace, server, profile, agents_url, sign_in)
    else:
        next_step = _start_folder(workspace, server, profile, operators_url, sign_in)
    for variable in references(server.entry):
        if variable in workspace.given and variable not in {*workspace.stored, *server.variables}:
            warn(f"{variable} comes from your environment, and is not saved; the daemon needs it too")
    click.echo(f"{next_step}, and give your client this:\n\n{client_snippet(agents_url, name)}")


def _start_folder(
    workspace: Workspace, server: NewServer, profile: Profile, operators_url: str, sign_in: SignInOptions
) -> str:
    folder = workspace.folder
    if present := [name for name in FILE_NAMES if os.path.lexists(folder / name)]:
        raise ConfigError(f"this folder has {', '.join(present)}, but SERVERS_PATH is not set; set it, or use another")
    pinning = _pin(server, folder, workspace.given, sign_in)
    written = create_folder(folder, [pinning], workspace.given, profile)
    print_pinned(folder, [pinning], workspace.given, folder / POLICY_FILE_NAME)
    print_new_folder(written, operators_url)
    store_sign_ins([pinning])
    return "Run `mcpfw serve` in this folder"


def _extend_folder(
    workspace: Workspace, server: NewServer, profile: Profile, agents_url: str, sign_in: SignInOptions
) -> str:
    settings, folder = workspace.settings(), workspace.folder
    servers_path = settings.servers_path or _unused(folder / SERVERS_FILE_NAME, "SERVERS_PATH")
    policy_path = workspace.policy_path() or _unused(folder / POLICY_FILE_NAME, "POLICY_PATH")
    if server.name in configured_servers(settings).entries:
        raise ConfigError(f"there is already a server {server.name}; choose another name, or remove that one first")
    load_policy(workspace.policy_path())  # a mistake in it is better found before a long download
    conversion = None if settings.servers_path else convert(settings, workspace.given | server.variables)
    if conversion:
        click.echo(
            f"This folder has one server, and adding a second changes its address. It gets the name {DEFAULT_SERVER}, "
            f"and after a restart\n  {agents_url}{MCP_PATH}  becomes  {agents_url}{MCP_PATH}/{DEFAULT_SERVER}\n"
        )

    environ = {"USE_PROXY_ENV": "false", **workspace.given}  # as the daemon will connect
    pinning = _pin(server, folder, environ, sign_in)
    confined = _write(workspace, pinning, profile, servers_path, policy_path, conversion)
    store_sign_ins([pinning])
    print_pinned(folder, [pinning], environ, policy_path)
    saved = f" Saved {', '.join(server.variables)} in .env." if server.variables else ""
    click.echo(
        f"\nAdded {server.name} to {workspace.shown(servers_path)}.{saved}\n"
        f"Read its tools in {workspace.shown(servers_path.parent / catalog_file(server.name))}, "
        f"and review their decisions in {workspace.shown(policy_path)}.\n"
    )
    if profile is WORK and not load_policy(policy_path).refuses_with_results:
        click.echo(
            "The work profile drafted only this server's part. The size limits, and the policy's keys that cover\n"
            "every server, are unchanged. docs/profiles.md shows what to add for the rest of that profile.\n"
        )
    _report_flow(server.name, profile, load_policy(policy_path), ServersFile.read(servers_path))
    if conversion is None:
        return "Reload the firewall (SIGHUP)"
    _report_conversion(workspace, conversion, policy_path, confined)
    return f"Restart the firewall. Change the old server's address to {agents_url}{MCP_PATH}/{DEFAULT_SERVER}"


def _report_flow(name: str, profile: Profile, policy: Policy, servers: ServersFile) -> None:
    if policy.flow is None:
        if profile.drafts_flow:
            click.echo(
                "The policy has no flow section, and flow control stays off. So the draft allows no tool that\n"
                "retrieves a URL. docs/profiles.md shows how to switch it on.\n"
            )
        return
    if profile.drafts_flow:
        click.echo(f"Added the marks and guards of {name} to the policy's flow section.\n")
    for other in servers.entries:
        flow, tools = policy.flow.for_server(other), list(_pinned_tools(servers, other))
        if tools and not any(flow.untrusted.match_name(tool) or flow.private.match_name(tool) for tool in tools):
            warn(f"no tool of {other} is in flow.untrusted or flow.private, so no guard knows what is read there")
    if not profile.drafts_flow:
        warn(f"the strict profile drafts no marks or guards; add those of {name} to the policy's flow section")


def _unused(path: Path, setting: str) -> Path:
    if os.path.lexists(path):
        raise ConfigError(f"this folder has {path.name}, but {setting} is not set; set it, or move the file away")
    return path


def _pin(server: NewServer, folder: Path, environ: dict[str, str], sign_in: SignInOptions) -> Pinning:
    (pinning,) = pin_servers([server], folder, environ, no_browser=sign_in.no_browser)
    if pinning.listing is None:
        raise ConfigError(f"{server.name} was not added: {pinning.problem}")
    return pinning


def _write(
    workspace: Workspace,
    pinning: Pinning,
    profile: Profile,
    servers_path: Path,
    policy_path: Path,
    conversion: Conversion | None,
) -> int:
    """Gives the number of policy entries that were confined to `default`."""
    assert pinning.listing
    name, listing = pinning.server.name, pinning.listing
    if conversion:
        servers = YamlEditor(str(servers_path), servers_text({DEFAULT_SERVER: conversion.entry}))
    else:
        servers = YamlEditor.read(servers_path)
    others = ServersFile(servers_path, servers.file)
    catalog_path = servers_path.parent / catalog_file(name)
    if users := others.users_of(catalog_path):
        raise ConfigError(f"{workspace.shown(catalog_path)} is the catalog of {users[0]}; choose another name")
    lines = entry_lines(name, pinning.server.entry | catalog_keys(name, listing))
    servers.add(("servers",), ["", *lines] if others.entries else lines)

    variables = variables_of([pinning]) | (conversion.settings if conversion else {})
    if workspace.policy_path():
        policy = YamlEditor.read(policy_path)
    else:
        policy, variables["POLICY_PATH"] = builtin_as_file(policy_path), POLICY_FILE_NAME
    before = policy_from(policy.file)
    confined = policy_edits.confine_to_default(policy) if conversion else 0
    policy_edits.add_server(policy, name, listing.document["tools"], profile)
    policy_edits.raise_list_limits(policy, list_limits([pinning], stored_limits(workspace.folder)))
    _check_others(others, before, policy_from(policy.file), was_single=conversion is not None)

    files = {catalog_path: catalog_content(listing.document), policy_path: policy.content}
    if conversion:  # `.env` goes last, since it switches the folder over
        files[servers_path] = servers.content
        files[workspace.env_file] = updated_env(workspace.env_file, variables, OUTDATED_IN_ENV)
    else:
        files |= {workspace.env_file: updated_env(workspace.env_file, variables)} if variables else {}
        files[servers_path] = servers.content
    workspace.write(files)
    warn_of_overrides(name for name, value in variables.items() if os.environ.get(name, value).strip() != value)
    return confined


def _check_others(others: ServersFile, before: Policy, after: Policy, *, was_single: bool) -> None:
    for name in others.entries:
        old = before if was_single else before.for_server(name)
        policy_edits.check_decisions_kept(old, after.for_server(name), name, _pinned_tools(others, name))


def _pinned_tools(servers: ServersFile, name: str) -> Iterator[str]:
    with suppress(ConfigError):  # a server that is not pinned yet has no decisions to keep
        yield from (tool["name"] for tool in read_catalog(servers.pin(name).path)["tools"])


def _report_conversion(workspace: Workspace, conversion: Conversion, policy_path: Path, confined: int) -> None:
    policy = workspace.shown(policy_path)
    notes = [f"Its settings moved to {SERVERS_FILE_NAME}. The audit, the keys, the tokens and the callers stay."]
    notes += [f"{old} is now {new}, in .env." for old, new in conversion.renamed.items()]
    if "STATE_NAMESPACE" in conversion.settings:
        notes.append("STATE_NAMESPACE in .env keeps its state in Redis. Give every replica the same files.")
    if not workspace.policy_path():
        notes.append(f"The built-in policy is now written out in {policy}.")
    if confined:
        notes.append(
            f"In {policy}, {counted(confined, 'glob')} got {DEFAULT_SERVER}/ in front, to cover no other server."
        )
    notes.append("What the policy denies, holds for approval, marks, guards or limits in rate now covers every server.")
    click.echo(f"The first server is now {DEFAULT_SERVER}:\n" + "".join(f"  {note}\n" for note in notes))
    if not policy_path.resolve().is_relative_to(workspace.folder.resolve()):
        warn(f"{policy} is outside this folder; another firewall that uses it needs a copy without {DEFAULT_SERVER}/")
    for warning in policy_edits.still_open_to_all(YamlEditor.read(policy_path).file):
        warn(warning)
    warn_of_one_server_settings(os.environ)
