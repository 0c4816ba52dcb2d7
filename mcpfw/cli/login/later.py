"""Signing in to, and out of, a server that the folder already has."""

import asyncio
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import click
from pydantic import ValidationError

from mcpfw.cli.login.options import SignInOptions, as_settings
from mcpfw.cli.login.signing_in import SignedIn, sign_in
from mcpfw.cli.login.storing import ensure_token_key, store_sign_in, stored_sign_ins
from mcpfw.cli.servers.entries import NewServer, scalar, with_keys
from mcpfw.cli.servers.workspace import Workspace, editing
from mcpfw.cli.stored import warn_of_overrides
from mcpfw.cli.terminal import warn, without_log_lines
from mcpfw.config.credentials import FILE_SUFFIX
from mcpfw.config.envfile import updated_env
from mcpfw.config.servers import ServerConfig, ServersFile, chosen_server, configured_servers
from mcpfw.config.settings import UpstreamSettings
from mcpfw.config.settings.loading import first_problem
from mcpfw.policy.editing.yaml_editor import YamlEditor
from mcpfw.upstream.discovery import FetchError
from mcpfw.upstream.oauth.errors import OAuthError
from mcpfw.util.errors import ConfigError
from mcpfw.util.text import short_name, visible

_OF_THE_CLIENT = ("oauth_client_secret", "oauth_issuer")  # they do not carry over to another client


def log_in(server: str | None, options: SignInOptions) -> None:
    before = _chosen(server)
    keys = {"sign_in": before.sign_in or "one_user", **options.keys}
    if keys.get("oauth_client_id", _value(before, "oauth_client_id")) != _value(before, "oauth_client_id"):
        keys = dict.fromkeys(_OF_THE_CLIENT, "") | keys
    config = _with_keys(before, keys)

    async def again() -> SignedIn:
        async with stored_sign_ins(config) as tokens:
            await tokens.vault.store.ping()
            earlier = await tokens.vault.read(None)
        return await sign_in(config, earlier, no_browser=options.no_browser)

    try:
        with without_log_lines():
            signed_in = asyncio.run(again())
    except OAuthError as error:
        raise ConfigError(f"cannot sign in to {config.label or 'the server'}: {config.reworded(str(error))}") from None
    changes = {key: value for key, value in (keys | signed_in.keys).items() if value != _value(before, key)}
    with editing() as workspace:
        has_new_key = ensure_token_key()
        store_sign_in(config, signed_in.record)
        if changes:
            (_save_in_file if config.is_in_file else _save_in_env)(workspace, config.name, changes)
    if isinstance(signed_in.listing, FetchError):
        warn(f"its tools cannot be listed now: {config.reworded(signed_in.listing.unquoted)}")
    if changes or has_new_key:
        needs_restart = changes and not config.is_in_file
        click.echo(
            f"The settings have changed. {'Restart the firewall' if needs_restart else 'Reload the firewall (SIGHUP)'}."
        )


def log_out(server: str | None, caller: str | None) -> None:
    config = _chosen(server)
    subject = config.label or "the server"
    if not config.sign_in:
        raise ConfigError(f"{subject} is not set to sign in")

    async def end() -> str:
        async with stored_sign_ins(config) as tokens:
            record = await tokens.vault.read(caller)
            is_revoked = await tokens.sign_out(caller)
        if record is None and caller is not None:
            raise ConfigError(f"{short_name(caller)} is not signed in to {subject}; `mcpfw servers list` shows who is")
        if record is None:
            return f"You were not signed in to {subject}."
        fate = "Its issuer has revoked" if is_revoked else "Its issuer did not confirm that it has revoked"
        return f"Signed {f'{visible(caller)} ' if caller else ''}out of {subject}. {fate} the tokens."

    with without_log_lines():
        click.echo(asyncio.run(end()))


def _chosen(name: str | None) -> ServerConfig:
    """With no name, the server that has a sign-in, if only one has."""
    settings = Workspace(Path.cwd(), os.environ).settings()
    servers = configured_servers(settings)
    with_sign_in = [each for each, entry in servers.entries.items() if "sign_in" in entry]
    if name is None and len(with_sign_in) > 1:
        raise ConfigError(f"several servers have a sign-in, so name one of: {', '.join(sorted(with_sign_in))}")
    if name is None and with_sign_in:
        [name] = with_sign_in
    config = servers.server(chosen_server(name, servers.entries), settings)
    if not isinstance(config.connection, UpstreamSettings):
        raise ConfigError(f"{config.name} is a command, and only a server with a URL has an OAuth sign-in")
    return config


def _value(config: ServerConfig, key: str) -> str:
    return getattr(config.connection, f"upstream_{key}") or ""


def _with_keys(config: ServerConfig, keys: Mapping[str, str]) -> ServerConfig:
    assert isinstance(config.connection, UpstreamSettings)
    values = dict(config.connection) | {f"upstream_{key}": value or None for key, value in keys.items()}
    try:
        return replace(config, connection=UpstreamSettings.model_validate(values))
    except ValidationError as failure:
        raise ConfigError(config.reworded(": ".join(filter(None, first_problem(failure))))) from None


def _save_in_env(workspace: Workspace, name: str, changes: Mapping[str, str]) -> None:
    """An empty value takes the setting out."""
    settings = as_settings(changes)
    dropped = [*(name for name, value in settings.items() if not value), *(name + FILE_SUFFIX for name in settings)]
    kept = {name: value for name, value in settings.items() if value}
    workspace.write({workspace.env_file: updated_env(workspace.env_file, kept, dropped)})
    warn_of_overrides(settings)


def _save_in_file(workspace: Workspace, name: str, changes: Mapping[str, str]) -> None:
    path = workspace.settings().servers_path
    assert path
    editor = YamlEditor.read(path)
    servers = ServersFile(path, editor.file)
    present = servers.entries[chosen_server(name, servers.entries)]
    new = with_keys(NewServer(name, {}), {key: value for key, value in changes.items() if value}, workspace.given)
    if outdated := [("servers", name, key) for key in changes if key in present]:
        editor.remove(outdated)
    if new.entry:
        editor.add(("servers", name), [f"{key}: {scalar(value)}" for key, value in new.entry.items()])
    env = {workspace.env_file: updated_env(workspace.env_file, new.variables)} if new.variables else {}
    workspace.write(env | {path: editor.content})
