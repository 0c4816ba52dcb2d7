import pytest
from click.testing import CliRunner

from mcpfw.callers.keys import ApiKeys, editing, new_key
from mcpfw.callers.setup import load_keys
from mcpfw.cli.callers import callers
from mcpfw.protocol.messages import Caller
from mcpfw.util.errors import ConfigError
from mcpfw.util.urls import is_protected
from tests.support.callers import add_key, bearer
from tests.support.defaults import POLICY
from tests.support.firewall import AUDIT_TOKEN, described
from tests.support.messages import result, text

STAFF_ONLY = """rules: [{id: staff-only, tools: [search], when: '!("staff" in caller.groups)', decision: deny}]"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "callers.yaml"


@pytest.fixture
def keys(path):
    return add_key(path, "on-call", "staff"), add_key(path, "build-bot")


async def test_two_callers_get_their_own_lists_and_decisions(firewall, path, keys, version):
    fw = await firewall(POLICY + STAFF_ONLY, CALLERS_PATH=path)
    clients = [fw.speaking(version).with_headers(key) for key in keys]
    lists = [{tool["name"] for tool in (await client.request("tools/list")).result["tools"]} for client in clients]
    assert lists[0] - lists[1] == {"search"}
    assert ["result" in (await client.call()).json for client in clients] == [True, False]
    assert [row["caller"] for row in (await fw.audit())[:2]] == ["build-bot", "on-call"]


async def test_evaluate_takes_a_keys_groups_from_the_file(firewall, path, keys):
    fw = await firewall(POLICY + STAFF_ONLY, CALLERS_PATH=path)
    for who, decision in [
        ({}, "deny"),
        ({"caller": "on-call"}, "allow"),
        ({"caller": "build-bot", "groups": ["staff"]}, "deny"),
        ({"caller": "jwt:build-bot", "groups": ["staff"]}, "allow"),
    ]:
        reply = await fw.operator("/v1/evaluate", AUDIT_TOKEN, described(fw.client.tool_call()) | who)
        assert reply.json["decision"] == decision


async def test_a_receipt_opens_its_callers_call_only(firewall, path, keys):
    fw = await firewall(CALLERS_PATH=path)
    receipt = await fw.approve(fw.client.tool_call("send_email"), caller="build-bot")
    assert ["result" in (await fw.client.call("send_email", headers=key | receipt)).json for key in keys] == [
        False,
        True,
    ]


async def test_a_reload_swaps_the_keys_and_never_opens_the_firewall(firewall, path, keys):
    fw = await firewall(CALLERS_PATH=path)
    settings, reload = fw.daemon.firewall.settings, fw.daemon.reloader.reload

    async def statuses():
        return [(await fw.client.call(headers=key)).status for key in (*keys, {}, bearer(new_key()))]

    with editing(path) as entries:
        del entries["on-call"]
    assert await statuses() == [200, 200, 401, 401]
    assert await reload(lambda: settings)
    path.write_text("version: 2")
    assert not await reload(lambda: settings)
    assert not await reload(lambda: settings.model_copy(update={"callers_path": None}))
    assert await statuses() == [401, 200, 401, 401]
    path.write_text("")
    assert await reload(lambda: settings)
    assert await statuses() == [401] * 4


async def test_a_session_is_its_callers_alone(firewall, upstream, path, keys):
    fw = await firewall(CALLERS_PATH=path)
    upstream.send(result(text("hello")), headers={"Mcp-Session-Id": "one"})
    await fw.legacy.call(headers=keys[0])
    owner, other = (fw.legacy.with_headers(key | {"Mcp-Session-Id": "one"}) for key in keys)
    replies = [await other.call(), await other.send(method="GET"), await other.send(method="DELETE")]
    assert ([reply.status for reply in replies], len(upstream.seen)) == ([404] * 3, 1)
    assert (await owner.call()).result == text("hello")


async def test_callers_and_failed_sign_ins_have_separate_limits(firewall, path, keys):
    fw = await firewall(CALLERS_PATH=path, MAX_REQUESTS_PER_MINUTE=1)
    statuses = [(await fw.client.call(headers=key)).status for key in ({}, {}, keys[1], keys[0], keys[0])]
    assert statuses == [401, 429, 200, 200, 429]
    assert (await fw.audit())[0]["caller"] == "on-call"


async def test_a_tools_limit_is_for_each_caller_and_tool(firewall, path, keys):
    fw = await firewall(POLICY + 'rate_limits: [{tools: [search, "read_*"], per_minute: 1}]', CALLERS_PATH=path)
    calls = [("search", 0), ("search", 0), ("search", 1), ("read_file", 0), ("get_report", 0), ("get_report", 0)]
    assert [(await fw.client.call(name, headers=keys[n])).status for name, n in calls] == [200, 429, *[200] * 4]


@pytest.mark.parametrize(("proxies", "expected"), [("127.0.0.0/8", [200, 200, 429]), ("10.0.0.0/8", [200, 429, 429])])
async def test_forwarded_addresses_count_from_trusted_proxies_only(firewall, proxies, expected):
    fw = await firewall(MAX_REQUESTS_PER_MINUTE=1, TRUSTED_PROXIES=proxies)
    hops = ["192.0.2.1", "192.0.2.2", "192.0.2.3, 192.0.2.1:5000, 127.0.0.2"]
    assert [(await fw.client.call(headers={"X-Forwarded-For": hop})).status for hop in hops] == expected


async def test_listening_widely_needs_sign_in_or_a_setting(fw):
    wide = fw.daemon.firewall.settings.model_copy(update={"listen_host": "0.0.0.0"})
    with pytest.raises(ConfigError, match="ALLOW_UNAUTHENTICATED"):
        load_keys(wide)
    assert load_keys(wide.model_copy(update={"allow_unauthenticated": True})) is None


def test_signing_keys_come_over_tls_or_loopback():
    urls = ["https://id.example.com", "http://[::1]:1", "http://id.example.com", "id.example.com"]
    assert list(map(is_protected, urls)) == [True, True, False, False]
    assert not is_protected("https://[::1]@")


def test_add_list_and_revoke(path, monkeypatch):
    monkeypatch.chdir(path.parent)
    (path.parent / ".env").touch()

    def run(*arguments):
        return CliRunner().invoke(callers, arguments)

    key = run("add", "build-bot", "--group", "ci").stdout.strip()
    assert ApiKeys(path).holder_of(key) == Caller("build-bot", ("ci",))
    assert key not in path.read_text()
    assert (path.parent / ".env").read_text() == "CALLERS_PATH=callers.yaml\n"
    assert [run("add", name).exit_code for name in ("Build-Bot", "anonymous", "jwt:a", "007")] == [1, 2, 2, 0]
    assert run("list").stdout == "build-bot\tci\n007\n"
    assert [run("revoke", "build-bot").exit_code for _ in range(2)] == [0, 1]
    assert ApiKeys(path).holder_of(key) is None
