import pytest

from tests.approvals.conftest import state_url  # noqa: F401
from tests.flow.office import TOOLS, Agent, policy


@pytest.fixture
def start(state_url, firewall, upstream):  # noqa: F811
    """Gives an agent behind a new firewall."""

    async def start(text=None, **settings):
        return Agent(await firewall(text or policy(), TOOLS, **{"STATE_URL": state_url, **settings}), upstream)

    return start


@pytest.fixture
async def agent(start):
    return await start()
