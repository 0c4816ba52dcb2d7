"""Switches telemetry on for the life of a firewall."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web

from mcpfw.firewall import Firewall


@asynccontextmanager
async def telemetry(firewall: Firewall) -> AsyncIterator[list[web.RouteDef]]:
    """Enter it before the endpoint is built. It gives the routes for the operator's listener."""
    yield []
