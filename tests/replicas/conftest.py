import pytest

from mcpfw.approvals import desk
from mcpfw.catalog import sharing
from mcpfw.state import redis
from tests.approvals.people import TOOLS
from tests.support.defaults import tool
from tests.support.redis import redis_server

PINNED = [*TOOLS, tool("search")]
POLICY = "tools: {allow: [search], require_approval: [send]}"


@pytest.fixture(autouse=True)
def quick_polls(monkeypatch):
    monkeypatch.setattr(desk, "_POLL_SECONDS", 0.01)
    monkeypatch.setattr(sharing, "_POLL_SECONDS", 0.01)
    monkeypatch.setattr(redis, "_PROBE_SECONDS", 0.01)


@pytest.fixture
async def server():
    async with redis_server() as running:
        yield running


@pytest.fixture
def replica(server, firewall):
    """Each has a folder of its own, so all that they share is Redis."""

    async def start(tools=PINNED, **settings):
        started = await firewall(POLICY, tools, STATE_URL=server.url, **settings)
        await started.daemon.firewall.watch.ready.wait()
        return started

    return start
