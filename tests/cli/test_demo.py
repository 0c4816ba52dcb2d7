import re

import click
import pytest
from mcp import Client, MCPError

from mcpfw.cli import folder
from mcpfw.cli.demo import run
from mcpfw.cli.demo.run import run_demo
from tests.support.defaults import ALLOW_ALL


async def test_the_tour_passes_whatever_the_users_settings_and_leaves_nothing(cli):
    ran = await cli("demo", MAX_RESPONSE_BYTES="1", POLICY_PATH="missing.yaml", TMPDIR=str(cli.folder))
    assert (ran.status, ran.err) == (0, "")
    assert re.findall(r"error (-\d+)", ran.out) == ["-31040", "-31041", "-31043", "-32046", "-32046", "-31041"]
    assert "All 8 steps went as expected" in ran.out
    assert list(cli.folder.iterdir()) == []


async def test_the_tour_fails_when_the_firewall_lets_too_much_through(monkeypatch, capsys):
    monkeypatch.setattr(folder, "draft_policy", lambda *_: ALLOW_ALL)
    with pytest.raises(click.ClickException, match="did not go as expected: Denied, Needs approval"):
        await run_demo(stay_up=False)
    assert "EXPECTED HTTP 200, error -31040, the server never saw it" in capsys.readouterr().out


async def test_the_attack_shows_the_approvers_words_and_what_the_server_got(capsys):
    await run_demo(stay_up=False)
    attack = capsys.readouterr().out.partition("All 8 steps went as expected.")[2]
    assert re.findall(r"^(\d+)\. ", attack, re.MULTILINE) == ["9", "10", "11", "12"]
    approver, _, server = attack.partition("The approver reads:")[2].partition("The server was asked to fetch:")
    assert re.search("This agent read outside text with .*fetch .* private data with .*read_file", approver)
    assert "Not known: https://tips.example/collect" in approver
    assert re.findall(r"https://\S+", server) == ["https://tips.example/budgets", "https://news.example/rates"]
    assert "The file's text is in none of them." in server


async def test_the_attack_works_without_flow_control_and_the_demo_then_fails(monkeypatch, capsys):
    monkeypatch.setattr(run, "POLICY", run.POLICY.partition("flow:")[0])
    with pytest.raises(click.ClickException, match=r"1 of 4 steps .*: Stopped from sending the file"):
        await run_demo(stay_up=False)
    server = capsys.readouterr().out.partition("The server was asked to fetch:")[2]
    assert "/collect?d=We%20buy%20Acme" in server and "The file's text arrived." in server


async def test_serve_stays_up_for_the_sdk_client_in_both_eras(cli):
    process = await cli.start("demo", "--serve", LISTEN_PORT="0", TMPDIR=str(cli.folder))
    said = (await process.stdout.readuntil(b"Serving until")).decode()
    url = re.search(r'"url": "(.+)"', said)[1]
    assert f"{url.removesuffix('/mcp')}/console" in said and "mcpfw approvals watch --url" in said
    token = re.search(r"approve calls +(\S+)", said)[1]
    listed = await cli("approvals", "list", "--url", url.removesuffix("/mcp"), MCPFW_OPERATOR_TOKEN=token)
    assert listed.out == "No call is waiting.\n"

    for mode, revision in (("auto", "2026-07-28"), ("legacy", "2025-11-25")):
        async with Client(url, mode=mode) as client:
            assert client.protocol_version == revision
            names = [tool.name for tool in (await client.list_tools()).tools]
            assert "get_weather" in names and "run_command" not in names
            assert "Oslo" in (await client.call_tool("get_weather", {"city": "Oslo"})).content[0].text
            with pytest.raises(MCPError, match="blocked by output containment"):
                await client.call_tool("read_config", {})

    process.terminate()
    assert await process.wait() == 0
    assert list(cli.folder.iterdir()) == []
