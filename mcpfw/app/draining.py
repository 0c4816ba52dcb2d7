"""Stopping without losing a call."""

import asyncio

from mcpfw.app.firewall import Firewall
from mcpfw.app.listener import Listener
from mcpfw.util import log

_POLL_SECONDS = 0.02


async def drain(firewall: Firewall, agents: Listener) -> None:
    """Returns when nothing is in flight, or after DRAIN_SECONDS. The operators' own port stays open meanwhile."""
    load = firewall.load
    agents.stop_accepting()
    load.start_draining()
    firewall.approvals.stopping = True
    log.info("draining", calls=load.calls, streams=load.streams)
    try:
        async with asyncio.timeout(firewall.settings.drain_seconds):
            while load.calls or load.streams or agents.has_unsent:
                await asyncio.sleep(_POLL_SECONDS)
    except TimeoutError:
        log.warning("drain_cut_short", calls=load.calls, streams=load.streams, fix="raise DRAIN_SECONDS")
