import pytest

from tests.console.team import POLICY, Team


@pytest.fixture
def start_team(fleet, upstream, tmp_path):
    async def start(policy=POLICY, **settings):
        team = Team(upstream, tmp_path, **settings)
        team.fw = await fleet(team.servers, policy, **team.settings)
        return team

    return start


@pytest.fixture
async def team(start_team):
    return await start_team()
