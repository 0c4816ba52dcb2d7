from contextlib import nullcontext

import pytest

from mcpfw.chain.core import approval as handler
from tests.approvals.people import POLICY, TOOLS
from tests.support.redis import redis_server
from tests.support.waiting import PATIENCE_SECONDS


@pytest.fixture(autouse=True)
def quick_polls(monkeypatch):
    monkeypatch.setattr(handler, "_POLL_SECONDS", 0.01)


@pytest.fixture
async def state_url(request):
    """None, but for a test that is marked `on_both_stores`."""
    async with redis_server() if getattr(request, "param", None) == "redis" else nullcontext() as server:
        yield server and server.url


@pytest.fixture
def start(state_url, firewall):
    return lambda **settings: firewall(POLICY, TOOLS, STATE_URL=state_url, **settings)


@pytest.fixture
async def fw(start):
    """Answers at once."""
    return await start()


@pytest.fixture
async def holding(start):
    return await start(APPROVAL_WAIT_SECONDS=PATIENCE_SECONDS)
