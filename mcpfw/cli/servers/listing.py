"""Asking several servers for their tools. One that fails or hangs has no effect on the others."""

import asyncio
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

import click

from mcpfw.cli.folder import catalog_content
from mcpfw.cli.login.signing_in import sign_in_if_wanted
from mcpfw.cli.login.storing import store_first_sign_in
from mcpfw.cli.pinning import proxy_choice
from mcpfw.cli.servers.entries import NewServer, is_one_server_setting, servers_text, with_keys
from mcpfw.cli.servers.fetching import fetch_tools
from mcpfw.cli.terminal import counted, without_log_lines
from mcpfw.config.files import YamlFile
from mcpfw.config.servers import SERVERS_FILE_NAME, ServerConfig, ServersFile
from mcpfw.config.settings import ServerSettings, load_without_env_file
from mcpfw.upstream.discovery import FetchError, Listing
from mcpfw.upstream.oauth.errors import OAuthError
from mcpfw.upstream.oauth.records import SignInRecord
from mcpfw.util.errors import ConfigError
from mcpfw.util.text import short_name, visible

PROGRESS_SECONDS = 10.0
_AT_ONCE = 4  # each may be a package manager with much to download


@dataclass(frozen=True)
class Pinning:
    """It has either a listing or a failure."""

    server: NewServer
    listing: Listing | None
    failure: FetchError | None = None
    sign_in: tuple[ServerConfig, SignInRecord] | None = None  # to be stored once the folder is written

    @property
    def problem(self) -> str | None:
        return visible(str(self.failure)) if self.failure else None


def pin_servers(
    servers: Sequence[NewServer], folder: Path, environ: Mapping[str, str], *, no_browser: bool = False
) -> list[Pinning]:
    """List each server's tools, with progress on standard error. No `.env` is read, and nothing is written."""
    progress = sys.stderr

    async def pin_all() -> list[Pinning]:
        turns = asyncio.Semaphore(_AT_ONCE)

        async def in_turn(server: NewServer) -> Pinning:
            async with turns:
                return await _pin_with_progress(server, folder, environ, progress)

        pinned = await asyncio.gather(*map(in_turn, servers))
        # A person signs in to one server at a time.
        return [await _with_sign_in(pinning, folder, environ, no_browser=no_browser) for pinning in pinned]

    with without_log_lines():
        return asyncio.run(pin_all())


def new_config(server: NewServer, folder: Path, environ: Mapping[str, str]) -> ServerConfig:
    """The server as the daemon will read it from the text that is to be written."""
    given = {name: value for name, value in environ.items() if not is_one_server_setting(name)}
    given |= proxy_choice(environ) | server.variables | {"SERVERS_PATH": SERVERS_FILE_NAME}
    settings = load_without_env_file(given, folder, ServerSettings)
    try:
        text = YamlFile(SERVERS_FILE_NAME, servers_text({server.name: server.entry}))
        return ServersFile(folder / SERVERS_FILE_NAME, text).server(server.name, settings)
    except ConfigError as error:  # its line is of a file that does not exist
        problem = str(error).partition(": ")[2].removeprefix(f"servers.{short_name(server.name)}")
        raise ConfigError(problem.lstrip(".: ")) from None


async def _pin_with_progress(server: NewServer, folder: Path, environ: Mapping[str, str], progress: TextIO) -> Pinning:
    def say(text: str) -> None:
        click.echo(f"{short_name(server.name)}: {text}", file=progress)

    say("starting" if "command" in server.entry else "connecting")
    task, waited = asyncio.create_task(_pin(server, folder, environ)), 0.0
    while not (await asyncio.wait([task], timeout=PROGRESS_SECONDS))[0]:
        waited += PROGRESS_SECONDS
        say(f"still {'starting' if 'command' in server.entry else 'waiting'} after {waited:g} seconds")
    pinning = task.result()
    if pinning.failure:
        say("wants a sign-in or a credential" if pinning.failure.wants_credential else "failed")
    elif pinning.listing:
        say(counted(len(pinning.listing.document["tools"]), "tool"))
    return pinning


async def _pin(server: NewServer, folder: Path, environ: Mapping[str, str]) -> Pinning:
    try:
        if (config := new_config(server, folder, environ)).sign_in:
            return Pinning(server, None, FetchError("nobody has signed in", wants_credential=True))
        return _checked(Pinning(server, await fetch_tools(config, environ)))
    except ConfigError as error:
        return Pinning(server, None, FetchError(str(error)))
    except FetchError as failure:
        return Pinning(server, None, failure)


async def _with_sign_in(pinning: Pinning, folder: Path, environ: Mapping[str, str], *, no_browser: bool) -> Pinning:
    server = pinning.server
    if not (pinning.failure and pinning.failure.wants_credential):
        return pinning
    config = new_config(server, folder, environ)
    try:
        if (signed_in := await sign_in_if_wanted(config, pinning.failure, no_browser=no_browser)) is None:
            return pinning
        if isinstance(signed_in.listing, FetchError):
            raise signed_in.listing
        server = with_keys(server, signed_in.keys, environ)
        return _checked(
            Pinning(server, signed_in.listing, None, (new_config(server, folder, environ), signed_in.record))
        )
    except (OAuthError, FetchError, ConfigError) as error:
        return Pinning(pinning.server, None, FetchError(config.reworded(str(error))))


def _checked(pinning: Pinning) -> Pinning:
    assert pinning.listing
    catalog_content(pinning.listing.document)
    return pinning


def store_sign_ins(pinned: Sequence[Pinning]) -> None:
    for pinning in pinned:
        if pinning.sign_in:
            store_first_sign_in(*pinning.sign_in)
