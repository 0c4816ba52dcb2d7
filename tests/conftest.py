import os
from contextlib import AsyncExitStack

import aiohttp
import hypothesis
import pytest

pytest.register_assert_rewrite("tests.support")

from mcpfw.util import log  # noqa: E402
from tests.support.defaults import POLICY, TOOLS  # noqa: E402
from tests.support.firewall import as_subprocess, in_process, prepare  # noqa: E402
from tests.support.fleet import ALLOW_ALL, prepare_fleet  # noqa: E402
from tests.support.messages import LEGACY, MODERN  # noqa: E402
from tests.support.upstream import serving_upstream  # noqa: E402
from tests.support.waiting import PATIENCE_SECONDS  # noqa: E402

hypothesis.settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=[hypothesis.HealthCheck.too_slow]
)
hypothesis.settings.load_profile("seeded")


def pytest_configure(config):
    """`.ci/run` installs the programs that tests need in `.tools`."""
    os.environ["PATH"] = f"{config.rootpath / '.tools' / 'bin'}{os.pathsep}{os.environ['PATH']}"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return fail_if_skipped_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return fail_if_skipped_in_ci((yield))


def fail_if_skipped_in_ci(report):
    if report.skipped and os.environ.get("CI") and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"No test may skip in CI. {report.longrepr[-1]}"
    return report


@pytest.fixture
def capsys(capsys, monkeypatch):
    """A busy firewall puts off its log lines about traffic, so write them before each read."""
    read = capsys.readouterr

    def flush_and_read():
        log.flush()
        return read()

    monkeypatch.setattr(capsys, "readouterr", flush_and_read)
    return capsys


@pytest.fixture(params=[MODERN, LEGACY])
def version(request):
    """Runs a test once in each era."""
    return request.param


@pytest.fixture
async def upstream():
    async with serving_upstream() as server:
        yield server


@pytest.fixture
async def firewall(upstream, tmp_path_factory):
    """Starts firewalls in front of `upstream`: `await firewall(policy, tools, MAX_BODY_BYTES=100)`.

    `policy=None` is the built-in policy. `tools` and `instructions` are pinned, and the upstream is set to serve them.
    `subprocess=True` runs the real command. `folder=other.folder` starts on another firewall's state.
    """
    async with AsyncExitStack() as stack:

        async def start(policy=POLICY, tools=TOOLS, *, instructions=None, subprocess=False, folder=None, **settings):
            upstream.tools, upstream.instructions = tools, instructions
            folder = folder or tmp_path_factory.mktemp("firewall")
            environ = prepare(folder, upstream.url, policy, tools, instructions, **settings)
            return await started(stack, folder, environ, subprocess)

        yield start


@pytest.fixture
async def fleet(tmp_path_factory):
    """Starts firewalls with a servers file: `await fleet({"a": http(upstream), "b": python(script)}, policy)`.

    See `tests.support.fleet`. The other arguments are those of `firewall`.
    """
    async with AsyncExitStack() as stack:

        async def start(servers, policy=ALLOW_ALL, *, subprocess=False, folder=None, **settings):
            folder = folder or tmp_path_factory.mktemp("firewall")
            return await started(stack, folder, prepare_fleet(folder, servers, policy, **settings), subprocess)

        yield start


async def started(stack, folder, environ, subprocess):
    timeout = aiohttp.ClientTimeout(sock_read=PATIENCE_SECONDS)
    http = aiohttp.ClientSession(timeout=timeout, auto_decompress=False, cookie_jar=aiohttp.DummyCookieJar())
    stack.push_async_callback(http.close)
    return await stack.enter_async_context((as_subprocess if subprocess else in_process)(http, folder, environ))


@pytest.fixture
async def fw(firewall):
    """A firewall with the default policy, tools and settings."""
    return await firewall()


@pytest.fixture
def client(fw, version):
    """A client of `fw`, once in each era."""
    return fw.speaking(version)
