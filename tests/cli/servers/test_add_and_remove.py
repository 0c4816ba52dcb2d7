import asyncio
import signal
import stat
import sys

import pytest
from aiohttp import web

from mcpfw.config.envfile import read_env, update_env
from mcpfw.config.files import YamlFile
from mcpfw.policy.load import load_policy
from tests.compat.scenario import serving as serving_folder
from tests.support.credentials import noise
from tests.support.defaults import tool
from tests.support.firewall import logged
from tests.support.fleet import at
from tests.support.waiting import eventually

TOKEN = noise(30)
MY_POLICY = """\ufeff# mine
version: "1"
tools:
  allow: ["get_*", "one/search"]   # reads
  deny:
  - shell
""".replace("\n", "\r\n")


@pytest.fixture
async def one(quick, upstream):
    ran = await quick("servers", "add", "one", upstream.url)
    assert ran.status == 0, ran
    return ran


def decisions(folder, server, *tools):
    return [load_policy(folder / "policy.yaml").for_server(server).tool_decision(name).value for name in tools]


async def test_two_servers_are_added_to_an_empty_folder_and_served(one, quick, other, served, files, tmp_path):
    assert one.out.count("mcpfw_op_") == 2 and "http://127.0.0.1:8080/mcp/one" in one.out
    ran = await quick("servers", "add", "two", other.url, "--header", f"Authorization: Bearer {TOKEN}")
    assert "SIGHUP" in ran.out and "8080/mcp/two" in ran.out and TOKEN not in ran.out + ran.err
    assert [name for name, content in files().items() if TOKEN.encode() in content] == [".env"]
    modes = {name: stat.S_IMODE((tmp_path / name).stat().st_mode) for name in (".env", "catalogs/two.json")}
    assert modes == {".env": 0o600, "catalogs/two.json": 0o644}

    fw = await served()
    assert (await at(fw, "one").call("read_file", {"path": "a"})).result
    assert (await at(fw, "two").call("search")).result
    assert other.last.headers["Authorization"] == f"Bearer {TOKEN}"
    assert (await at(fw, "two").call("get_rid_of")).result["isError"] and len(other.seen) == 1


async def test_a_reload_takes_up_what_was_added_and_removed(one, quick, other, tmp_path):
    async with serving_folder(tmp_path, sys.executable, "-m", "mcpfw", "serve") as fw:
        await quick("servers", "add", "two", other.url, "--header", f"Api-Key: {TOKEN}")
        await quick("servers", "remove", "one")
        fw.process.send_signal(signal.SIGHUP)
        await eventually(lambda: logged(tmp_path, "reloaded"))
        assert (await at(fw, "two").call("search")).result and other.last.headers["Api-Key"] == TOKEN
        assert (await at(fw, "one").call("search")).status == 404


async def test_a_secret_named_in_the_environment_is_saved(one, quick, other, tmp_path):
    await quick("servers", "add", "two", other.url, "--header", "X-Auth: ${MINE}", MINE=TOKEN)
    assert other.catalog_checks[0].headers["X-Auth"] == read_env(tmp_path / ".env")["MINE"].value == TOKEN


async def test_a_variable_that_is_taken_is_not_written_over(one, quick, other, tmp_path):
    update_env(tmp_path / ".env", {"TWO_API_KEY": "mine"})
    await quick("servers", "add", "two", other.url, "--header", f"Api-Key: {TOKEN}")
    stored = read_env(tmp_path / ".env")
    assert (stored["TWO_API_KEY"].value, stored["TWO_API_KEY_2"].value) == ("mine", TOKEN)


@pytest.mark.parametrize("policy", [None, MY_POLICY], ids=["drafted", "mine"])
async def test_remove_undoes_add(one, quick, other, files, tmp_path, policy):
    if policy:
        (tmp_path / "policy.yaml").write_bytes(policy.encode())
    before = files()
    await quick("servers", "add", "two", f"{other.url}?api_key={TOKEN}")
    assert decisions(tmp_path, "two", "search", "get_rid_of", "run_command") == ["allow", "approval_required", "deny"]
    assert decisions(tmp_path, "one", "search", "shell") == ["allow", "deny"]
    ran = await quick("servers", "remove", "two")
    assert "Removed TWO_URL_SECRET from .env" in ran.out
    left = {"policy.yaml": before["policy.yaml"] + b"  require_approval:\r\n"} if policy else {}
    assert files() == before | left


async def test_remove_takes_only_what_is_the_servers_own(one, quick, tmp_path):
    (tmp_path / "servers.yaml").write_text("""\
version: 1
servers:
  one: {command: x, args: ["${A}", "${B}", "${C}", "${POLICY_PATH}"], catalog: catalogs/one.json}
  two: {command: x, env: {B: "${B}"}, catalog: ./catalogs/one.json}
""")
    (tmp_path / "policy.yaml").write_text("""\
version: "1"
tools: {allow: [one/a, "on*/b", one, two/one/c]}
rules:
  - {id: alone, tools: ["one/*"], decision: allow}
  - id: both
    tools: [one/a, two/a]
    when: server == "one"
    decision: deny
exemptions: [{tools: [one/a]}]
approvers: {people: {bob: {tools: [one/a]}}}
""")
    update_env(tmp_path / ".env", {"A": "1", "B": "2", "C_FILE": "c"})
    ran = await quick("servers", "remove", "one")
    assert "Removed A, C_FILE from .env" in ran.out and "Kept catalogs/one.json" in ran.out
    assert "rules[0].when: still names one" in ran.err and (tmp_path / "catalogs/one.json").exists()
    assert read_env(tmp_path / ".env").keys() & {"A", "B", "C_FILE", "POLICY_PATH"} == {"B", "POLICY_PATH"}
    policy = YamlFile.read(tmp_path / "policy.yaml").value
    assert policy["tools"] == {"allow": ["on*/b", "one", "two/one/c"]} and policy["exemptions"] == []
    assert [(rule["id"], rule["tools"]) for rule in policy["rules"]] == [("both", ["two/a"])]
    assert policy["approvers"] == {"people": {"bob": {"tools": ["one/a"]}}}
    assert "did you mean two?" in (await quick("servers", "remove", "tw")).one_line


async def test_the_last_server_can_be_removed_and_another_added(one, quick, other):
    await quick("servers", "remove", "one")
    assert "no servers" in (await quick("servers", "list")).out
    await quick("servers", "add", "one", other.url)
    assert (await quick("catalog", "diff")).out == "one matches the pin.\n"


async def test_a_long_list_raises_the_limit_and_keeps_the_others(one, quick, other, tmp_path):
    (tmp_path / "policy.yaml").write_text('version: "1"\noutput:\n  limits:\n  - {methods: ["*"], max_depth: 50}\n')
    other.tools = [tool("search", description="word " * 60_000)]
    (tmp_path / ".env").write_text((tmp_path / ".env").read_text().replace("MAX_RESPONSE_BYTES", "# "))
    await quick("servers", "add", "two", other.url)
    policy = load_policy(tmp_path / "policy.yaml")
    listing, call = policy.size_limits("tools/list", None), policy.size_limits("tools/call", "search")
    assert listing.max_bytes > 600_000 and (listing.max_depth, call.max_bytes) == (50, None)


async def test_two_commands_at_once_both_take_effect(one, cli, other, tmp_path):
    await asyncio.gather(*(cli("servers", "add", name, other.url) for name in ("two", "three")))
    assert YamlFile.read(tmp_path / "servers.yaml").value["servers"].keys() == {"one", "two", "three"}


async def old_transport(request):
    if request.method != "GET":
        return web.Response(status=405)
    return web.Response(text="event: endpoint\r\ndata: /messages\r\n\r\n", content_type="text/event-stream")


async def wants_sign_in(request):
    return web.Response(status=401, headers={"WWW-Authenticate": 'Bearer resource_metadata="/metadata"'})


@pytest.mark.parametrize(
    ("handler", "options", "problem"),
    [
        (old_transport, (), "old HTTP+SSE transport"),
        (wants_sign_in, (), "its OAuth metadata cannot be read"),
        (wants_sign_in, ("--header", f"Authorization: Bearer {TOKEN}"), "must check headers"),
        (wants_sign_in, ("--header", "X-A: ${NOT_THERE}"), "headers.X-A: NOT_THERE is not set"),
        (wants_sign_in, ("--header", "X-A: ${APPROVAL_SIGNING_KEY}"), "a secret of the firewall"),
    ],
)
async def test_a_failure_is_explained_and_writes_nothing(one, quick, serving, files, handler, options, problem):
    before, ran = files(), await quick("servers", "add", "two", await serving(handler), *options)
    assert (ran.status, files()) == (1, before) and problem in ran.err and TOKEN not in ran.err


async def test_what_cannot_be_added_is_refused_before_the_server_is_asked(one, quick, other, files):
    before = files()
    assert "already a server one" in (await quick("servers", "add", "one", other.url)).one_line
    assert "STATE_URL" in (await quick("servers", "add", "two", "--", "x", STATE_URL="redis://127.0.0.1:1")).one_line
    for arguments in (("Two", other.url), ("two", other.url, "--env", "A=1"), ("two", other.url, "--header", TOKEN)):
        ran = await quick("servers", "add", *arguments)
        assert ran.status == 2 and TOKEN not in ran.err
    assert (files(), other.catalog_checks) == (before, [])


async def test_a_folder_with_someone_elses_env_file_is_left_alone(quick, upstream, files, tmp_path):
    (tmp_path / ".env").write_text("MINE=1\n")
    assert "SERVERS_PATH is not set" in (await quick("servers", "add", "one", upstream.url)).one_line
    assert files() == {".env": b"MINE=1\n"}
