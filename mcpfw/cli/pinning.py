"""Asking a server for its tools, for the commands that pin them."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path

import click

from mcpfw.cli.login.signing_in import SignedIn, sign_in_if_wanted
from mcpfw.cli.login.storing import stored_tokens
from mcpfw.cli.terminal import without_log_lines
from mcpfw.config import proxies
from mcpfw.config.credentials import FILE_SUFFIX, is_secret
from mcpfw.config.servers import ServerConfig
from mcpfw.config.settings import UpstreamSettings, load_without_env_file
from mcpfw.protocol.paths import DEFAULT_SERVER
from mcpfw.upstream.discovery import FetchError, Listing, fetch_catalog
from mcpfw.upstream.oauth.errors import OAuthError
from mcpfw.upstream.opening import open_transport
from mcpfw.util.text import visible


def upstream_at(url: str, environ: Mapping[str, str]) -> UpstreamSettings:
    if not url.strip():
        raise click.UsageError("the URL is empty")
    # No `.env` is read: it may hold another server's credential, which must not be sent to this one.
    return load_without_env_file(
        {**environ, **proxy_choice(environ), "UPSTREAM_MCP_URL": url}, Path.cwd(), UpstreamSettings
    )


def proxy_choice(environ: Mapping[str, str]) -> dict[str, str]:
    """USE_PROXY_ENV as it is set, or else switched on if the environment names a proxy that the firewall can use."""
    named = [value.strip() for name, value in environ.items() if name.upper() in ("HTTP_PROXY", "HTTPS_PROXY")]
    is_found = any(named) and all(map(proxies.is_usable, filter(None, named)))
    chosen = environ.get("USE_PROXY_ENV", "").strip() or ("true" if is_found else "")
    return {"USE_PROXY_ENV": chosen} if chosen else {}


def credentials_in(environ: Mapping[str, str]) -> dict[str, str]:
    """The upstream's credential as it was given, so that a secret in a file stays there."""
    settings = [name.upper() for name in UpstreamSettings.model_fields]
    names = [name for name in settings if is_secret(name) or name.startswith(("UPSTREAM_OAUTH_", "UPSTREAM_SIGN_IN"))]
    names += [name + FILE_SUFFIX for name in settings if is_secret(name)]
    names += [f"UPSTREAM_{part}_PATH" for part in ("CA", "CLIENT_CERT", "CLIENT_KEY")]
    return {name: value for name in sorted(names) if (value := environ.get(name, "").strip())}


def single_server(settings: UpstreamSettings) -> ServerConfig:
    return ServerConfig(DEFAULT_SERVER, settings, is_in_file=False)


async def list_tools(settings: UpstreamSettings) -> Listing:
    with _explaining_failure(settings):
        return await _fetch(settings)


async def list_new_server(settings: UpstreamSettings, *, no_browser: bool) -> tuple[Listing, SignedIn | None]:
    """It has the person sign in, if the server wants that."""
    failure = None
    with _explaining_failure(settings):
        if not settings.upstream_sign_in:
            try:
                return await _fetch(settings), None
            except FetchError as error:
                failure = error
        if (signed_in := await sign_in_if_wanted(single_server(settings), failure, no_browser=no_browser)) is None:
            assert failure
            raise failure
        if isinstance(signed_in.listing, FetchError):
            raise signed_in.listing
        return signed_in.listing, signed_in


async def _fetch(settings: UpstreamSettings) -> Listing:
    async with (
        stored_tokens() if settings.upstream_sign_in else nullcontext() as tokens,
        open_transport(single_server(settings), tokens=tokens) as upstream,
    ):
        return await fetch_catalog(upstream)


@contextmanager
def _explaining_failure(settings: UpstreamSettings) -> Iterator[None]:
    try:
        with without_log_lines():
            yield
    except (FetchError, OAuthError) as error:
        action = "sign in to" if isinstance(error, OAuthError) else "list the tools of"
        address = settings.upstream_mcp_url.partition("?")[0]  # a query may hold a key
        raise click.ClickException(visible(f"cannot {action} {address}: {error}")) from None
