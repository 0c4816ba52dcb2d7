"""`mcpfw keys rotate --tokens`."""

import asyncio
import os
from secrets import token_hex

import click

from mcpfw.cli.login.storing import stored_tokens
from mcpfw.cli.stored import env_file
from mcpfw.cli.terminal import without_log_lines
from mcpfw.config.credentials import FILE_SUFFIX
from mcpfw.config.envfile import given_values, read_env, update_env
from mcpfw.config.keyring import SigningKey

_CURRENT = "TOKEN_ENCRYPTION_KEY"
_PREVIOUS = "TOKEN_PREVIOUS_ENCRYPTION_KEY"
# Tells a staged key from a retired one, which must never encrypt again. The daemon does not read it.
_STAGED = "MCPFW_STAGED_TOKEN_KEY_ID"


def rotate_token_key(*, stage: bool, swap: bool) -> None:
    path = env_file()
    stored = given_values({}, read_env(path))
    elsewhere = [name + FILE_SUFFIX for name in (_CURRENT, _PREVIOUS) if name + FILE_SUFFIX in {*stored, *os.environ}]
    if elsewhere := elsewhere + [name for name in (_CURRENT, _PREVIOUS) if name in os.environ]:
        raise click.ClickException(
            f"{elsewhere[0]} is set, and this command changes only the keys in .env; make the current key "
            f"{_PREVIOUS}, put a new one (openssl rand -hex 32) in its place, and reload"
        )
    current, previous = stored.get(_CURRENT), stored.get(_PREVIOUS)
    if not current:
        raise click.ClickException(f"{path} has no {_CURRENT} to rotate; `mcpfw login` makes one")
    if swap and not (previous and stored.get(_STAGED) == SigningKey(previous).id):
        raise click.ClickException("no key is staged; run `mcpfw keys rotate --tokens --stage` first")
    if not swap:
        with without_log_lines():
            asyncio.run(_encrypt_again())  # since the previous key is about to be dropped

    fresh = previous if swap and previous else token_hex(32)
    encrypts, decrypts = (current, fresh) if stage else (fresh, current)
    marks = {_STAGED: SigningKey(fresh).id if stage else ""} if stage or _STAGED in stored else {}
    update_env(path, {_CURRENT: encrypts, _PREVIOUS: decrypts, **marks})
    click.echo(f"Key {SigningKey(encrypts).id} encrypts tokens. Key {SigningKey(decrypts).id} only decrypts.")
    if stage or swap:
        click.echo(f"Give every replica {_CURRENT} and {_PREVIOUS} from .env.")
    if stage:
        click.echo("Reload them all (SIGHUP), then run `mcpfw keys rotate --tokens --swap`.")
    else:
        click.echo("Reload the firewall (SIGHUP). It then encrypts every sign-in again, and nobody is signed out.")


async def _encrypt_again() -> None:
    async with stored_tokens() as tokens:
        await tokens.encrypt_again()
