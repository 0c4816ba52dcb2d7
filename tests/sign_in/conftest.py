import pytest

from mcpfw.app import token_upkeep
from mcpfw.pipeline import signing_in
from mcpfw.upstream import watch
from mcpfw.upstream.oauth import refreshing
from tests.cli.conftest import cli, quick, served  # noqa: F401
from tests.sign_in.people import Person, log_in
from tests.support.hosted import TOKEN_KEY, pretend_desktop, serving_hosted


@pytest.fixture(autouse=True)
def quick_polls(monkeypatch):
    monkeypatch.setattr(refreshing, "GRACE_SECONDS", 0)
    monkeypatch.setattr(signing_in, "_POLL_SECONDS", 0.01)
    monkeypatch.setattr(token_upkeep, "SETTLE_SECONDS", 0.01)
    monkeypatch.setattr(watch, "SIGN_IN_POLL_SECONDS", 0.01)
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


@pytest.fixture
def one_user(firewall, desktop):
    async def start(*arguments, **settings):
        fw = await firewall(
            *arguments, **{"UPSTREAM_SIGN_IN": "one_user", "TOKEN_ENCRYPTION_KEY": TOKEN_KEY, **settings}
        )
        await fw.server.watch.ready.wait()
        return fw

    return start


@pytest.fixture
async def fw(one_user):
    """The operator has signed in."""
    await log_in(fw := await one_user())
    return fw


@pytest.fixture
def callers_path(tmp_path):
    return tmp_path / "callers.yaml"


@pytest.fixture
def ada(callers_path):
    return Person.with_key(callers_path, "ada")


@pytest.fixture
def bob(callers_path):
    return Person.with_key(callers_path, "bob")


@pytest.fixture
def each_caller(one_user, callers_path, ada, bob):
    async def start(*arguments, **settings):
        return await one_user(*arguments, UPSTREAM_SIGN_IN="each_caller", CALLERS_PATH=callers_path, **settings)

    return start
