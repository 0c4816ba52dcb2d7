"""Choosing a server's transport."""

from collections.abc import Iterable
from contextlib import AbstractAsyncContextManager

from mcpfw.config.servers import Command, ServerConfig
from mcpfw.upstream.http import HttpTransport
from mcpfw.upstream.oauth.user_tokens import UserTokens
from mcpfw.upstream.oauth.vault import TokenStore
from mcpfw.upstream.stdio.transport import StdioTransport
from mcpfw.upstream.transport import Transport


def open_transport(
    config: ServerConfig, own_secrets: Iterable[str] = (), tokens: TokenStore | None = None
) -> AbstractAsyncContextManager[Transport]:
    """Entering it starts no process and makes no connection. Leaving it ends them all."""
    if not isinstance(config.connection, Command):
        return HttpTransport(config.connection, UserTokens(config, tokens) if tokens and config.sign_in else None)
    known = tuple(own_secrets)  # in the same order, they share the scanner that was compiled for the ruleset
    missing = (secret for secret in config.secrets if secret not in known)
    return StdioTransport(config.connection, (*known, *missing), config.name)
