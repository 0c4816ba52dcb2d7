"""Asking a server for its tools, for the commands that pin them."""

from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from mcpfw.catalog.fetch import FetchError, Listing, fetch_catalog
from mcpfw.cli.terminal import without_log_lines
from mcpfw.proxy.upstream import Upstream
from mcpfw.settings import UpstreamSettings, load_settings
from mcpfw.text import visible


def upstream_at(url: str, environ: Mapping[str, str]) -> UpstreamSettings:
    if not url.strip():
        raise click.UsageError("the URL is empty")
    # No `.env` is read: it may hold another server's credential, which must not be sent to this one.
    with TemporaryDirectory() as empty:
        return load_settings({**environ, "UPSTREAM_MCP_URL": url}, Path(empty), UpstreamSettings)


async def list_tools(settings: UpstreamSettings) -> Listing:
    try:
        with without_log_lines():
            async with Upstream(settings) as upstream:
                return await fetch_catalog(upstream)
    except FetchError as error:
        address = settings.upstream_mcp_url.partition("?")[0]  # a query may hold a key
        raise click.ClickException(visible(f"cannot list the tools of {address}: {error}")) from None
