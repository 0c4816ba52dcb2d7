"""`mcpfw servers remove`."""

import asyncio
from pathlib import Path

import click

from mcpfw.cli.login.storing import stored_tokens
from mcpfw.cli.servers import policy_edits
from mcpfw.cli.servers.creating import CATALOGS_FOLDER
from mcpfw.cli.servers.entries import is_reserved
from mcpfw.cli.servers.workspace import Workspace
from mcpfw.cli.terminal import counted, warn, without_log_lines
from mcpfw.config.credentials import FILE_SUFFIX
from mcpfw.config.envfile import updated_env
from mcpfw.config.servers import ServersFile, chosen_server
from mcpfw.config.variables import references
from mcpfw.policy.editing.yaml_editor import YamlEditor
from mcpfw.policy.load import policy_from
from mcpfw.util.errors import ConfigError


def remove_server(workspace: Workspace, name: str) -> None:
    if (servers_path := workspace.settings().servers_path) is None:
        raise ConfigError("this folder has a single server and no servers file, so there is nothing to remove it from")
    editor = YamlEditor.read(servers_path)
    servers = ServersFile(servers_path, editor.file)
    editor.remove([("servers", chosen_server(name, servers.entries))])
    # The servers file goes first: no other file may change while the server is still in use.
    files, notes, conditions = {servers_path: editor.content}, [], []

    if policy_path := workspace.policy_path():
        policy = YamlEditor.read(policy_path)
        policy_from(policy.file)  # its form must be right before it is searched
        if count := policy_edits.remove_server(policy, name):
            files[policy_path] = policy.content
            notes.append(f"Removed its {counted(count, 'glob')} from {workspace.shown(policy_path)}.")
        conditions = list(policy_edits.conditions_naming(policy.file, name))
    if variables := _own_variables(workspace, servers, name):
        files[workspace.env_file] = updated_env(workspace.env_file, {}, variables)
        notes.append(f"Removed {', '.join(variables)} from .env.")
    catalog = servers.catalog_path(name)
    if "sign_in" in servers.entries[name]:  # first, so that the command can be repeated if the store is down
        with without_log_lines():
            if count := asyncio.run(_forget_sign_ins(name)):
                notes.append(f"Deleted {counted(count, 'sign-in')}. To revoke the tokens too, do so at their issuer.")
    workspace.write(files)

    if catalog and _is_disposable(catalog, servers, servers_path.parent):
        catalog.unlink(missing_ok=True)
        notes.append(f"Removed {workspace.shown(catalog)}.")
    elif catalog:
        notes.append(f"Kept {workspace.shown(catalog)}, which is shared or is not in {CATALOGS_FOLDER}/.")
    for place in conditions:
        warn(f"{place}: still names {name}, and would apply to a new server of that name")
    click.echo("\n".join([f"Removed {name} from {workspace.shown(servers_path)}.", *notes]))
    click.echo("Reload the firewall (SIGHUP), and take the server out of your client.")


async def _forget_sign_ins(name: str) -> int:
    async with stored_tokens() as tokens:
        return await tokens.forget_server(name)


def _own_variables(workspace: Workspace, servers: ServersFile, name: str) -> list[str]:
    """Those in `.env` that no other server uses."""

    def used_by(entries: object) -> list[str]:
        return [form for variable in references(entries) for form in (variable, variable + FILE_SUFFIX)]

    shared = used_by([entry for other, entry in servers.entries.items() if other != name])
    own = used_by(servers.entries[name])
    return [
        variable
        for variable in workspace.stored
        if variable in own and variable not in shared and not is_reserved(variable)
    ]


def _is_disposable(catalog: Path, servers: ServersFile, folder: Path) -> bool:
    return catalog.parent.resolve() == (folder / CATALOGS_FOLDER).resolve() and len(servers.users_of(catalog)) == 1
