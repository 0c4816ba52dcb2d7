"""Switches telemetry on for the life of a firewall."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web

from mcpfw.app.firewall import Firewall
from mcpfw.util import log


@asynccontextmanager
async def telemetry(firewall: Firewall) -> AsyncIterator[list[web.RouteDef]]:
    """Enter it before the endpoint is built. It gives the routes for the operator's listener."""
    settings = firewall.settings
    if not (settings.otel_enabled or settings.metrics_enabled):
        yield []
        return

    from mcpfw.app.telemetry.exporting import Exporters
    from mcpfw.app.telemetry.metrics import Metrics
    from mcpfw.app.telemetry.observer import Observer

    exporters = Exporters(settings)
    # Workers share a port, so a scrape reaches any one of them.
    labels = {"worker": str(firewall.worker)} if settings.metrics_enabled and firewall.workers > 1 else {}
    observer = Observer(firewall, exporters.spans, Metrics(exporters.meter, labels))
    firewall.trail.observer = observer
    log.listeners.append(observer.logged)
    try:
        yield [web.get("/metrics", exporters.scrape)] if settings.metrics_enabled else []
    finally:
        log.listeners.remove(observer.logged)
        await exporters.close()
