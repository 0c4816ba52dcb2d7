import hashlib
import json
import signal
import socket
import subprocess
import sys

import aiohttp

from mcpfw import __version__
from tests.support.defaults import POLICY, TOOLS
from tests.support.firewall import prepare

CATALOG = {"protocol_version": "2026-07-28", "tools": [], "catalog_version": "é"}
PIN = hashlib.sha256('{"catalog_version":"é","protocol_version":"2026-07-28","tools":[]}'.encode()).hexdigest()


async def test_version(cli):
    assert (await cli("--version")).out == f"mcpfw {__version__}\n"


def test_the_entry_point_imports_no_heavy_library():
    script = "import sys, mcpfw.cli.main; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert {"aiohttp", "hyperscan", "pydantic", "rich"}.isdisjoint(loaded)


async def test_serve_flags_win_over_settings_and_a_signal_stops_it(cli, upstream):
    environ = prepare(cli.folder, upstream.url, POLICY, TOOLS, LISTEN_HOST="127.0.0.2", LISTEN_PORT="not a port")
    process = await cli.start("serve", "--host", "127.0.0.1", "--port", "0", **environ)
    url = await anext(line["url"] async for raw in process.stderr if (line := json.loads(raw))["event"] == "listening")
    assert url.startswith("http://127.0.0.1:")
    async with aiohttp.request("GET", f"{url}/health") as response:
        assert response.status == 200
    process.terminate()
    assert await process.wait() == 0


async def test_serve_in_an_empty_folder_says_what_to_do(cli):
    assert "mcpfw init" in (await cli("serve")).one_line


async def test_serve_on_a_port_that_is_taken_gives_one_line(cli, upstream):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        ran = await cli("serve", "--port", port, **prepare(cli.folder, upstream.url, POLICY, TOOLS))
    assert port in ran.one_line


async def test_catalog_hash_ignores_the_files_form(cli):
    text = json.dumps(CATALOG, indent=4).replace("\n", "\r\n")
    (cli.folder / "catalog.json").write_bytes(text.encode("utf-8-sig"))
    assert (await cli("catalog", "hash")).out == f"{PIN}\n"


async def test_catalog_hash_takes_the_named_file_or_the_configured_one(cli):
    (cli.folder / "tools.json").write_text(json.dumps(CATALOG))
    (cli.folder / ".env").write_text("TRUSTED_TOOL_CATALOG_PATH=tools.json\nTRUSTED_TOOL_CATALOG_SHA256=later\n")
    assert (await cli("catalog", "hash")).out == f"{PIN}\n"
    (cli.folder / "broken.json").write_text("{\n  nope")
    assert "broken.json:2" in (await cli("catalog", "hash", "broken.json")).one_line


async def test_audit_tail_prints_the_latest_records_oldest_first(cli, fw):
    cli.folder = fw.folder
    await fw.client.call("search", {"query": "a private question"})
    await fw.client.call("shell")
    await fw.legacy.call("\x1b[2Jwipe\n")

    lines = (await cli("audit", "tail")).out.splitlines()
    assert [line.split()[1:5] for line in lines] == [
        ["request", "allow", "tools/call", "search"],
        ["output", "clean", "tools/call", "search"],
        ["request", "deny", "tools/call", "shell"],
        ["request", "deny", "tools/call", r"\x1b[2Jwipe\n"],
    ]
    assert "private" not in "".join(lines)
    as_json = (await cli("audit", "tail", "-n", "2", "--json")).out.splitlines()
    assert [json.loads(line) for line in as_json] == (await fw.audit("?limit=2"))[::-1]


async def test_audit_tail_follows(cli, fw):
    cli.folder = fw.folder
    await fw.client.call("shell")
    process = await cli.start("audit", "tail", "--follow", "--json")
    assert json.loads(await process.stdout.readline())["tool_name"] == "shell"
    await fw.client.call("send_email")
    assert json.loads(await process.stdout.readline())["tool_name"] == "send_email"
    process.send_signal(signal.SIGINT)
    assert await process.communicate() == (b"", b"")
    assert process.returncode == 0


async def test_audit_tail_without_a_database_makes_none(cli):
    assert "AUDIT_DB_PATH" in (await cli("audit", "tail")).one_line
    assert list(cli.folder.iterdir()) == []
