"""Comparing configured servers with their pins, all at once."""

import asyncio
from collections.abc import Awaitable, Iterable, Iterator
from contextlib import AsyncExitStack, contextmanager
from dataclasses import dataclass, field

from mcpfw.catalog.model import Catalog, load_catalog
from mcpfw.cli.review import Difference, differences
from mcpfw.cli.servers.fetching import fetch_tools_within
from mcpfw.cli.terminal import without_log_lines
from mcpfw.config.servers import OneServer, ServerConfig, ServersFile
from mcpfw.config.settings import ServerSettings
from mcpfw.upstream.discovery import FetchError
from mcpfw.util.errors import ConfigError
from mcpfw.util.text import visible


@dataclass
class Comparison:
    name: str
    config: ServerConfig | None = None
    catalog: Catalog | None = None  # None: its entry or its catalog is wrong, so it was not asked
    problem: str | None = None
    wants_credential: bool = False
    differences: list[Difference] = field(default_factory=list)


@contextmanager
def compared(
    servers: ServersFile | OneServer, names: Iterable[str], settings: ServerSettings, seconds: float | None = None
) -> Iterator[list[Comparison]]:
    """The servers' processes are ended after the block, so that the results can be printed first."""
    comparisons = [_loaded(servers, name, settings) for name in names]  # first, or it would use up the servers' time
    cleanups = [AsyncExitStack() for _ in comparisons]

    async def compare(comparison: Comparison, cleanup: AsyncExitStack) -> None:
        if comparison.config and comparison.catalog:
            try:
                listing = await fetch_tools_within(seconds, comparison.config, settings.variables, cleanup)
                comparison.differences = differences(comparison.catalog, listing)
            except FetchError as error:
                comparison.problem, comparison.wants_credential = str(error), error.wants_credential

    async def together(jobs: Iterable[Awaitable[None]]) -> None:
        with without_log_lines():
            await asyncio.gather(*jobs)

    with asyncio.Runner() as runner:
        try:
            runner.run(together(map(compare, comparisons, cleanups)))
            yield comparisons
        finally:
            runner.run(together(cleanup.aclose() for cleanup in cleanups))


def _loaded(servers: ServersFile | OneServer, name: str, settings: ServerSettings) -> Comparison:
    comparison = Comparison(name)
    try:
        comparison.config = servers.server(name, settings)
        comparison.catalog = load_catalog(*servers.pin(name))
    except ConfigError as error:
        comparison.problem = visible(comparison.config.reworded(str(error)) if comparison.config else str(error))
    return comparison
