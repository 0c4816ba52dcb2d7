import pytest

from mcpfw.approvals import desk
from tests.approvals.people import POLICY, TOOLS


@pytest.fixture(autouse=True)
def quick_polls(monkeypatch):
    monkeypatch.setattr(desk, "_POLL_SECONDS", 0.01)


@pytest.fixture
def start(firewall):
    return lambda **settings: firewall(POLICY, TOOLS, **settings)


@pytest.fixture
async def fw(start):
    """Answers at once."""
    return await start()


@pytest.fixture
async def holding(start):
    return await start(APPROVAL_WAIT_SECONDS=20)
