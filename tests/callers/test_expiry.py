"""API keys that expire."""

import asyncio
import time
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from mcpfw.callers.keys import ApiKeys, editing, read_entries
from mcpfw.cli.callers import callers
from mcpfw.front import sign_in
from mcpfw.pipeline import revocation
from mcpfw.util.errors import ConfigError
from tests.approvals.people import POLICY, TOOLS, decide, hold
from tests.support.callers import add_key
from tests.support.messages import encode, progress
from tests.support.upstream import FOREVER
from tests.support.waiting import PATIENCE_SECONDS, eventually

END = datetime(2131, 6, 30, tzinfo=UTC).timestamp()
EXPIRED = (401, -31031)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "callers.yaml"


@pytest.fixture
def clock(monkeypatch):
    """It stands just before `END` until a test moves it, so that the firewall's timers are always about to fire."""
    clock = SimpleNamespace(now=END - 0.01)
    for module in (sign_in, revocation):
        monkeypatch.setattr(module, "time", SimpleNamespace(time=lambda: clock.now))
    return clock


def set_expiry(path, expires):
    with editing(path) as entries:
        entries["agent"]["expires"] = expires


@pytest.fixture
def key(path, clock):
    key = add_key(path, "agent")
    set_expiry(path, "2131-06-30")
    return key


async def test_a_key_stops_at_its_expiry_with_no_reload(firewall, path, key, clock, capsys):
    lasting = add_key(path, "other")
    fw = await firewall(CALLERS_PATH=path)
    assert (await fw.client.call(headers=key)).result
    clock.now = END
    for _ in range(2):
        reply = await fw.client.call(headers=key)
        assert reply.refusal == EXPIRED
        assert "the key has expired" in reply.error["message"]
        assert 'error="invalid_token"' in reply.headers["WWW-Authenticate"]
    assert (await fw.client.call(headers=lasting)).result
    assert capsys.readouterr().err.count('"event":"key_expired","caller":"agent"') == 1


async def test_a_held_call_ends_and_its_approval_opens_nothing(firewall, upstream, path, key, clock):
    fw = await firewall(POLICY, TOOLS, CALLERS_PATH=path, APPROVAL_WAIT_SECONDS=PATIENCE_SECONDS)
    call, entry = await hold(fw, fw.client.with_headers(key))
    clock.now = END
    assert (await call).refusal == EXPIRED
    await decide(fw, entry)
    assert (await fw.client.call("send", headers=key)).refusal == EXPIRED
    assert not upstream.seen


async def test_a_call_whose_body_comes_after_the_expiry_is_not_sent(firewall, upstream, path, key, clock):
    fw = await firewall(CALLERS_PATH=path)

    async def body():
        yield b" "
        await eventually(lambda: any(call.is_admitted for call in fw.server.open_calls))
        clock.now = END
        yield encode(fw.legacy.tool_call())

    headers = key | {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
    async with fw.http.post(f"{fw.url}/mcp", data=body(), headers=headers) as response:
        assert (response.status, upstream.seen) == (401, [])


async def test_an_open_stream_ends(firewall, upstream, path, key, clock):
    fw = await firewall(CALLERS_PATH=path)
    upstream.stream(progress(), FOREVER)
    async with fw.legacy.with_headers(key).open(method="GET") as reply:
        await reply.read_until(b"working")
        clock.now = END
        assert (await reply.finish()).error["code"] == -31031
    event = (await fw.output_audit())[0]
    assert (event["signals"], event["reasons"]) == (["access_withdrawn"], ["the key has expired"])


async def test_a_call_in_flight_follows_an_expiry_that_a_reload_adds_or_moves(firewall, upstream, path, clock):
    key = add_key(path, "agent")
    fw = await firewall(CALLERS_PATH=path)
    upstream.handler = lambda seen: asyncio.Future()
    call = asyncio.create_task(fw.client.call(headers=key))
    await eventually(lambda: upstream.seen)
    for expires in ("2131-06-30", "2131-06-30T00:00:00.02Z"):
        set_expiry(path, expires)
        assert await fw.daemon.reloader.reload(lambda: fw.daemon.firewall.settings)
    clock.now = END
    assert await fw.daemon.reloader.reload(lambda: fw.daemon.firewall.settings)  # it checks each open call again
    assert not call.done()
    clock.now = END + 1
    assert "the key has expired; the call may have run" in (await call).error["message"]


def write(path, expires):
    path.write_text(f"version: 1\ncallers:\n  agent:\n    sha256: {'a' * 64}\n    expires: {expires}\n")


@pytest.mark.parametrize(
    "written",
    [
        "2131-06-30",
        "2131-06-30T00:00:00",
        "2131-06-30 00:00",
        "2131-06-30t00:00:00.000Z",
        "2131-06-30T02:00:00+02:00",
        "2131-06-29 19:00:00 -05:00",
    ],
)
def test_quotes_and_rewriting_do_not_change_the_moment(path, written):
    for form in (written, f'"{written}"'):
        write(path, form)
        assert ApiKeys(path).expiry_by_name == {"agent": END}
        add_key(path, "other")
        assert ApiKeys(path).expiry_by_name == {"agent": END}


@pytest.mark.parametrize(
    "written", ["", "90d", "never", "2131", "06/07/2131", "2131-06-30+02:00", '"2131-02-30"', "9999-12-31T23:00-05:00"]
)
def test_an_expiry_that_cannot_be_read_is_an_error(path, written):
    write(path, written)
    with pytest.raises(ConfigError, match=r"callers.yaml:5: callers.agent.expires: must be a date such as"):
        read_entries(path)


def test_add_takes_a_duration_or_a_date_and_list_shows_it(path, monkeypatch):
    monkeypatch.chdir(path.parent)
    (path.parent / ".env").touch()

    def run(*arguments):
        return CliRunner().invoke(callers, arguments)

    assert [run("add", "agent", "--expires", bad).exit_code for bad in ("0d", "2020-01-01", "90", "")] == [2] * 4
    assert not path.exists()
    before = int(time.time())
    run("add", "agent", "--expires", "90d")
    assert before <= ApiKeys(path).expiry_by_name["agent"] - 90 * 86400 <= time.time()
    run("add", "bot", "--group", "ci", "--expires", "2131-06-30")
    set_expiry(path, "2020-01-01")
    assert run("list").stdout == "agent\t\texpired 2020-01-01T00:00:00Z\nbot\tci\texpires 2131-06-30T00:00:00Z\n"
