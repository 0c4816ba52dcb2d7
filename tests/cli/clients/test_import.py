"""`mcpfw init --from`, with servers that the tests start themselves."""

import json
import os
import socket
import stat
import sys
import tomllib
from pathlib import Path

import aiohttp
import click
import pytest
from aiohttp import web

from mcpfw.app.daemon import running
from mcpfw.cli.clients import importing
from mcpfw.config.envfile import read_env
from mcpfw.config.servers import ServersFile
from mcpfw.config.settings import load_settings
from tests.support.client import Client
from tests.support.credentials import noise
from tests.support.fleet import ALLOW_ALL, STDIO_SERVER
from tests.support.messages import MODERN

BASE = "http://127.0.0.1:8080/mcp"
TOKEN = noise(24)


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def names(folder):
    return list(ServersFile.read(folder / "servers.yaml").entries)


@pytest.fixture
def tracker(upstream):
    return {"url": upstream.url, "headers": {"Authorization": f"Bearer {TOKEN}"}}


@pytest.fixture
def closed_port():
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield bound.getsockname()[1]


async def test_the_daemon_serves_each_server_at_the_written_address(
    cli, save, home, tracker, upstream, unused_tcp_port
):
    key, port = noise(28), str(unused_tcp_port)
    save("shop/server.py", Path(STDIO_SERVER).read_text())
    local = {"command": sys.executable, "args": ["server.py"], "env": {"API_KEY": key, "REGION": "${WHERE}"}}
    path = save("shop/.mcp.json", {"mcpServers": {"Local Tools": local, "tracker": tracker}})
    ran = await cli("init", "--from", str(path), "--write", HOME=str(home), LISTEN_PORT=port, WHERE="us-east-1")

    assert ran.status == 0, ran
    assert f'local-tools, from "Local Tools": {sys.executable} server.py  (in {home}/shop, with ' in ran.out
    assert "local-tools: starting" in ran.err and "`mcpfw serve` needs WHERE" in ran.err
    assert key not in ran.out + ran.err + path.read_text() + (cli.folder / "servers.yaml").read_text()

    (cli.folder / "policy.yaml").write_text(ALLOW_ALL)
    settings = load_settings({"WHERE": "us-east-1"}, cli.folder)
    assert str(settings.listen_port) == port
    async with running(settings), aiohttp.ClientSession() as http:
        entries = json.loads(path.read_text())["mcpServers"].values()
        local_client, tracker_client = (Client(http, entry["url"], MODERN) for entry in entries)
        assert (await tracker_client.call("search", {"query": "cats"})).result
        assert upstream.last.headers["Authorization"] == f"Bearer {TOKEN}"
        assert f"{home}/shop" in str((await local_client.call("surroundings")).result)
        assert "us-east-1" in str((await local_client.call("echo", {"text": "us-east-1"})).result)
        blocked = await local_client.call("environment")  # which shows that the process has its key
        assert blocked.refusal and key not in str(blocked.json)


async def test_the_commands_are_shown_before_they_run(quick, save, monkeypatch):
    def stop(*arguments, **options):
        raise click.Abort

    monkeypatch.setattr(importing, "pin_servers", stop)
    entry = {"command": "/no/such/program", "args": ["a b", "--token", TOKEN, "\x1b[2J"]}
    ran = await quick("init", "--from", str(save(".cursor/mcp.json", {"mcpServers": {"s": entry}})))
    assert "with your rights:\n  s: /no/such/program 'a b' --token '${S_TOKEN}' '\\x1b[2J'\n" in ran.out


@pytest.mark.parametrize(
    ("name", "under", "copy", "connection"),
    [
        ("p/.mcp.json", "mcpServers", "claude-code", {"type": "http", "url": f"{BASE}/my-tracker"}),
        (".cursor/mcp.json", "mcpServers", "cursor", {"url": f"{BASE}/my-tracker"}),
        ("p/.vscode/mcp.json", "servers", "vscode", {"type": "http", "url": f"{BASE}/my-tracker"}),
        (".gemini/settings.json", "mcpServers", "gemini", {"httpUrl": f"{BASE}/my-tracker"}),
        ("p/mcp.json", "mcpServers", "client", {"type": "http", "url": f"{BASE}/my-tracker"}),
    ],
)
async def test_each_client_gets_its_own_spelling(quick, save, tracker, tmp_path, name, under, copy, connection):
    path = save(name, {"theme": "dark", under: {"My Tracker": tracker | {"timeout": 5000}}})
    before = path.read_bytes()
    ran = await quick("init", "--from", str(path))

    assert ran.status == 0, ran
    new = tmp_path / f"{copy}-config.json"
    assert json.loads(new.read_text()) == {"theme": "dark", under: {"My Tracker": connection | {"timeout": 5000}}}
    assert (mode(new), path.read_bytes()) == (0o600, before)
    assert [file.name for file, content in contents(tmp_path).items() if TOKEN.encode() in content] == [".env"]
    assert TOKEN not in ran.out + ran.err


async def test_claude_desktop_gets_the_bridge_by_its_full_path(quick, save, tracker, tmp_path):
    await quick("init", "--from", str(save("copy.json", {"mcpServers": {"t": tracker}})), "--client", "claude-desktop")
    entry = json.loads((tmp_path / "claude-desktop-config.json").read_text())["mcpServers"]["t"]
    assert entry["args"] == ["connect", f"{BASE}/t"]
    assert Path(entry["command"]).is_absolute() and os.access(entry["command"], os.X_OK)


async def test_codex_gets_toml_with_its_comments(quick, save, upstream, tmp_path):
    text = f"""\
model = "m"  # mine

[mcp_servers."My Tracker"]
url = "{upstream.url}"
disabled_tools = ["shell"]

[mcp_servers."My Tracker".http_headers]
X-Api-Key = "{TOKEN}"

# About the profile.
[profiles.fast]
model = "f"
"""
    assert (await quick("init", "--from", str(save(".codex/config.toml", text)))).status == 0
    new = (tmp_path / "codex-config.toml").read_text()
    assert tomllib.loads(new)["mcp_servers"] == {
        "My Tracker": {"url": f"{BASE}/my-tracker", "disabled_tools": ["shell"]}
    }
    assert new.startswith('model = "m"  # mine\n')
    assert new.endswith('\n\n# About the profile.\n[profiles.fast]\nmodel = "f"\n')
    assert upstream.catalog_checks[-1].headers["X-Api-Key"] == TOKEN


async def test_what_is_left_out_is_reported_and_stays_in_the_file(quick, save, tracker, serving, closed_port, tmp_path):
    async def old_transport(request):
        if request.method != "GET":
            return web.Response(status=405)
        return web.Response(text="event: endpoint\ndata: /messages\n\n", content_type="text/event-stream")

    rest = {
        "down": {"url": f"http://127.0.0.1:{closed_port}/mcp?key={noise(25)}"},
        "old": {"url": await serving(old_transport)},
        "missing": {"command": "/no/such/program", "env": {"API_KEY": noise(26)}},
        "loud": {"command": sys.executable, "args": ["-c", "import sys; sys.exit(str(sys.argv))", noise(27)]},
        "unset": {"command": "/no/such/program", "args": ["${env:NOT_SET}"]},
        "off": {"command": "touch", "args": [str(tmp_path / "ran")], "disabled": True},
        "ours": {"url": f"http://localhost:{closed_port + 1}/mcp/x", "disabled": True},
    }
    path = save(".cursor/mcp.json", {"mcpServers": {**rest, "tracker": tracker}})
    ran = await quick("init", "--from", str(path), LISTEN_PORT=str(closed_port + 1))

    assert (ran.status, names(tmp_path)) == (0, ["tracker"])
    assert "old is left out: it speaks only the old HTTP+SSE transport" in ran.err
    assert "bypass the firewall: down, old, missing, loud, unset." in ran.err
    assert "off is skipped: it is disabled" in ran.out and not (tmp_path / "ran").exists()
    assert "ours is skipped: it already points at this firewall" in ran.out
    for secret in map(noise, (25, 26, 27)):
        assert secret not in ran.out + ran.err + (tmp_path / ".env").read_text()
    new = json.loads((tmp_path / "cursor-config.json").read_text())["mcpServers"]
    assert {key: new[key] for key in rest} == rest


async def test_nothing_is_written_if_no_server_is_pinned(quick, save, home, tmp_path):
    path = save("mcp.json", {"mcpServers": {"a": {"command": "/no/such/program"}}})
    before = contents(home)
    ran = await quick("init", "--from", str(path), "--write")
    assert ran.status == 1 and "a is left out" in ran.err and "nothing is written" in ran.err
    assert (list(tmp_path.iterdir()), contents(home)) == ([], before)


async def test_write_keeps_the_link_the_mode_the_comments_and_every_backup(quick, save, tracker, home):
    text = f'\ufeff// mine\r\n{{"mcpServers": {{\r\n  "t": {json.dumps(tracker)}, // the tracker\r\n}}}}\r\n'
    target, earlier = save("dotfiles/cursor", text), save(".cursor/mcp.json.bak", "earlier")
    target.chmod(0o640)
    link, backup = home / ".cursor/mcp.json", home / ".cursor/mcp.json.2.bak"
    link.symlink_to(target)
    ran = await quick("init", "--from", "~/.cursor/mcp.json", "--write")

    assert f"The backup {backup} still holds the secrets" in ran.out
    assert (backup.read_bytes(), mode(backup), earlier.read_text()) == (text.encode(), 0o600, "earlier")
    assert (link.resolve(), mode(target)) == (target, 0o640)
    entry = f'{{\r\n    "url": "{BASE}/t"\r\n  }}'
    assert target.read_bytes().decode() == text[1:].replace(json.dumps(tracker), entry)


async def test_force_after_write_does_not_lose_the_folder(quick, save, tracker, tmp_path):
    path = save(".cursor/mcp.json", {"mcpServers": {"t": tracker}})
    await quick("init", "--from", str(path), "--write")
    before = contents(tmp_path)
    assert "already points at this folder's t" in (await quick("init", "--from", str(path), "--force")).one_line
    save(".cursor/mcp.json", {"mcpServers": json.loads(path.read_text())["mcpServers"] | {"added": tracker}})
    assert "mcpfw servers add" in (await quick("init", "--from", str(path), "--force", "--write")).one_line
    assert contents(tmp_path) == before


async def test_a_folder_is_replaced_only_with_force(quick, save, tracker, tmp_path):
    await quick("init", "--from", str(save("mcp.json", {"mcpServers": {"a": tracker}})))
    before, chain_key = contents(tmp_path), read_env(tmp_path / ".env")["AUDIT_CHAIN_KEY"].value
    path = str(save("mcp.json", {"mcpServers": {"b": tracker}}))
    assert (
        "already has servers.yaml, policy.yaml, .env, client-config.json;"
        in (await quick("init", "--from", path)).one_line
    )
    assert contents(tmp_path) == before
    assert (await quick("init", "--from", path, "--force")).status == 0
    assert (names(tmp_path), read_env(tmp_path / ".env")["AUDIT_CHAIN_KEY"].value) == (["b"], chain_key)


async def test_a_file_in_this_folder_is_never_overwritten(quick, tracker, home, tmp_path):
    text = json.dumps({"mcpServers": {"t": tracker}})
    for name in ("client-config.json", "policy.yaml"):
        (tmp_path / name).write_text(text)
    assert "one of the firewall's own files" in (await quick("init", "--from", "policy.yaml", "--force")).one_line
    ran = await quick("init", "--from", "client-config.json", "--force")
    assert f"this folder is in the project {tmp_path}" in ran.err
    assert (tmp_path / "client-config.json").read_text() == text
    assert BASE in (tmp_path / "client-config.new.json").read_text()


async def test_the_home_folder_gets_a_warning(quick, save, tracker, home, monkeypatch):
    monkeypatch.chdir(home)
    ran = await quick("init", "--from", str(save(".cursor/mcp.json", {"mcpServers": {"t": tracker}})))
    assert "this folder is your home folder, so the firewall's keys will lie where agents work" in ran.err


async def test_a_secret_that_a_comment_repeats_gets_a_warning(quick, save, tracker):
    path = save("mcp.json", f"// was {TOKEN}\n" + json.dumps({"mcpServers": {"t": tracker}}))
    assert "still holds the value of T_AUTHORIZATION" in (await quick("init", "--from", str(path))).err


async def test_what_the_client_saves_meanwhile_is_kept(quick, save, tracker, monkeypatch):
    def pin_and_save(*arguments, pin=importing.pin_servers, **options):
        save(".claude.json", {"starts": 2, "mcpServers": {"t": tracker}})
        return pin(*arguments, **options)

    monkeypatch.setattr(importing, "pin_servers", pin_and_save)
    path = save(".claude.json", {"starts": 1, "mcpServers": {"t": tracker}})
    await quick("init", "--from", str(path), "--write")
    assert json.loads(path.read_text()) == {"starts": 2, "mcpServers": {"t": {"type": "http", "url": f"{BASE}/t"}}}


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        ({"theme": "dark"}, "has no servers under mcpServers"),
        ({"mcpServers": ["a"]}, "mcpServers: must map each server's name to its settings"),
        ({"mcpServers": {"a": {}}, "mcp": {"excluded": "a"}}, "mcp.excluded: must be a list of names"),
    ],
)
async def test_a_file_of_the_wrong_shape_gets_one_line(quick, save, content, problem):
    path = save("mcp.json", content)
    assert (await quick("init", "--from", str(path))).one_line == f"Error: {path}: {problem}\n"


@pytest.mark.parametrize("arguments", [(), ("x", "--from", "f"), ("x", "--write"), ("--client", "cursor")])
async def test_wrong_usage(quick, arguments):
    assert (await quick("init", *arguments)).status == 2
