"""The sign-ins of the firewall in the working folder, reached through its state store."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from secrets import token_hex

import click

from mcpfw.cli.terminal import warn, without_log_lines
from mcpfw.config.envfile import ENV_FILE_NAME, update_env
from mcpfw.config.keyring import TokenKeyring
from mcpfw.config.servers import ServerConfig
from mcpfw.config.settings import CallerSettings, StoreSettings, TokenKeySettings, load_settings
from mcpfw.state.opening import open_store
from mcpfw.upstream.oauth.records import SignInRecord
from mcpfw.upstream.oauth.user_tokens import UserTokens
from mcpfw.upstream.oauth.vault import TokenStore
from mcpfw.util.errors import ConfigError, Unavailable


@asynccontextmanager
async def stored_tokens() -> AsyncIterator[TokenStore]:
    """Raises `ConfigError` if the store cannot be reached."""
    settings = load_settings(os.environ, Path.cwd(), StoreSettings)
    store = open_store(settings)
    try:
        yield TokenStore(store, TokenKeyring(settings))
    except Unavailable as error:
        raise ConfigError(f"{error}, and the sign-ins are kept there") from None
    finally:
        await store.close()


@asynccontextmanager
async def stored_sign_ins(config: ServerConfig) -> AsyncIterator[UserTokens]:
    async with stored_tokens() as tokens:
        yield UserTokens(config, tokens)


def ensure_token_key() -> bool:
    """Whether `.env` has been given a new one."""
    if load_settings(os.environ, Path.cwd(), TokenKeySettings).token_encryption_key:
        return False
    update_env(Path.cwd() / ENV_FILE_NAME, {TokenKeyring.setting: token_hex(32)})
    return True


def store_sign_in(config: ServerConfig, record: SignInRecord) -> None:
    async def save() -> None:
        async with stored_sign_ins(config) as tokens:
            await tokens.vault.save(record)

    with without_log_lines():
        asyncio.run(save())
    subject = config.label or "the server"
    click.echo(f"Signed in to {subject}. The tokens are encrypted under {TokenKeyring.setting}.")
    if config.sign_in == "each_caller":
        click.echo("This sign-in only pins the tools and checks them. Each caller gets a link for its own.")
        click.echo("Each client must send its caller's API key or JWT, in an Authorization header.")
        callers = load_settings(os.environ, Path.cwd(), CallerSettings)
        if not (callers.callers_path or callers.jwt_issuer):
            warn("the firewall must know its callers; run `mcpfw callers add NAME`, or set JWT_ISSUER")


def store_first_sign_in(config: ServerConfig, record: SignInRecord) -> None:
    """For a server whose files have just been written. They stay good if this fails."""
    try:
        ensure_token_key()
        store_sign_in(config, record)
    except ConfigError as error:
        warn(f"the sign-in was not saved: {error}; run `mcpfw login`")
