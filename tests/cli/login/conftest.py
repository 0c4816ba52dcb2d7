import pytest

from mcpfw.app import token_upkeep
from mcpfw.upstream.oauth import refreshing
from tests.support.hosted import pretend_desktop, serving_hosted


@pytest.fixture(autouse=True)
def quick_polls(monkeypatch):
    monkeypatch.setattr(refreshing, "GRACE_SECONDS", 0)
    monkeypatch.setattr(token_upkeep, "SETTLE_SECONDS", 0.01)
    for name in ("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def desktop(monkeypatch):
    pretend_desktop(monkeypatch)


@pytest.fixture
async def upstream():
    async with serving_hosted() as hosted:
        yield hosted


@pytest.fixture
def issuer(upstream):
    return upstream.issuer
