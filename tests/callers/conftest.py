import pytest

from tests.support.callers import serving_issuer


@pytest.fixture
async def issuer():
    async with serving_issuer() as server:
        yield server
