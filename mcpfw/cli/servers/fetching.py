"""Asking one server of either kind for its tools."""

import asyncio
from collections.abc import Mapping
from contextlib import AsyncExitStack

from mcpfw.cli.login.storing import stored_tokens
from mcpfw.cli.servers.diagnosis import diagnosis
from mcpfw.config.servers import Command, ServerConfig
from mcpfw.config.variables import is_own_secret
from mcpfw.protocol.refusals import Refusal
from mcpfw.upstream.discovery import FetchError, Listing, fetch_catalog
from mcpfw.upstream.opening import open_transport
from mcpfw.util.errors import ConfigError
from mcpfw.util.text import visible

_SHORTEST_SECRET = 4


async def fetch_tools(config: ServerConfig, variables: Mapping[str, str]) -> Listing:
    """Raises `FetchError`, with no secret in it. `variables` are those of the environment and `.env`."""
    async with AsyncExitStack() as cleanup:
        return await fetch_tools_within(None, config, variables, cleanup)


async def fetch_tools_within(
    seconds: float | None, config: ServerConfig, variables: Mapping[str, str], cleanup: AsyncExitStack
) -> Listing:
    """Like `fetch_tools`, but it leaves the server's ending to `cleanup`, since one that hangs is slow to end."""
    task = asyncio.create_task(_fetch(config, variables, cleanup))
    try:
        await asyncio.wait([task], timeout=seconds)
    finally:
        if is_late := not task.done():
            task.cancel()
            cleanup.push_async_callback(asyncio.wait, [task])
    if is_late:
        raise FetchError(f"no whole tool list within {seconds:g} seconds")
    return task.result()


async def _fetch(config: ServerConfig, variables: Mapping[str, str], cleanup: AsyncExitStack) -> Listing:
    own_secrets = [value for name, value in variables.items() if is_own_secret(name) and value]
    try:
        tokens = await cleanup.enter_async_context(stored_tokens()) if config.sign_in else None
        return await fetch_catalog(await cleanup.enter_async_context(open_transport(config, own_secrets, tokens)))
    except (FetchError, ConfigError) as error:
        wants_credential = isinstance(error, FetchError) and error.wants_credential
        problem = str(error).removeprefix(f"{Refusal.UPSTREAM_UNREACHABLE.title}: ")
    if not isinstance(config.connection, Command):
        problem = await diagnosis(config.connection, problem)
    for secret in sorted({*config.secrets, *own_secrets}, key=len, reverse=True):
        if len(secret) >= _SHORTEST_SECRET:
            problem = problem.replace(secret, "[secret]")
    raise FetchError(visible(config.reworded(problem)), wants_credential=wants_credential)
