"""What `--profile` writes."""

import re
from pathlib import Path

import pytest

from mcpfw.config.envfile import read_env
from mcpfw.config.files import YamlFile
from tests.support.credentials import github_token
from tests.support.defaults import tool
from tests.support.fleet import at
from tests.support.messages import REFUSAL_KEY, text

PAGE = (Path(__file__).parents[2] / "docs/profiles.md").read_text()
TOOLS = [tool("git_status"), tool("write_file", {"path": {"type": "string"}, "content": {"type": "string"}})]


@pytest.fixture
def url(upstream):
    upstream.tools = TOOLS
    return upstream.url


def written(folder):
    limits = {name: line.value for name, line in read_env(folder / ".env").items() if name.startswith("MAX_")}
    return limits, YamlFile.read(folder / "policy.yaml").value


@pytest.mark.parametrize(
    ("command", "is_work"),
    [
        ("init URL", False),
        ("init URL --profile work", True),
        ("init --from mcp.json", True),
        ("init --from mcp.json --profile strict", False),
        ("servers add notes URL", True),
        ("servers add notes URL --profile strict", False),
    ],
)
async def test_each_command_has_its_default_and_the_manual_shows_the_work_profile(
    quick, tmp_path, url, command, is_work
):
    (tmp_path / "mcp.json").write_text(f'{{"mcpServers": {{"notes": {{"url": "{url}"}}}}}}')
    assert (await quick(*command.replace("URL", url).split())).status == 0
    assert (await quick("policy", "check", "--strict")).status == 0
    limits, policy = written(tmp_path)
    assert bool(policy.pop("tools")["allow"]) is is_work
    del policy["version"], policy["default_decision"]
    if not is_work:
        assert (limits, policy) == ({}, {})
        return
    assert [entry["arguments"] for entry in policy["argument_constraints"].pop("text_arguments")] == [["content"]]
    assert len(policy.pop("flow")["private"]) == 2 and len(policy.pop("rules")) == 1
    assert policy == YamlFile("the manual", re.search(r"```yaml\n(.*?)```", PAGE, re.S)[1]).value
    assert limits == dict(re.findall(r"^(MAX_\w+)=(\d+)$", PAGE, re.M))


async def test_the_work_profile_in_use(quick, served, upstream, url):
    await quick("init", url, "--profile", "work")
    fw = await served()
    upstream.reply(text("word " * 3_000_000 + github_token()))
    assert (await fw.client.call("git_status")).result["content"][0]["text"].endswith(" [REDACTED:github_token]")
    waiting = await fw.client.call("write_file", {"path": ".dockerignore", "content": "**/.env\n" * 400_000})
    assert waiting.result["_meta"][REFUSAL_KEY]["code"] == -31041


async def test_a_server_that_is_added_to_a_strict_folder_loosens_nothing_else(quick, served, tmp_path, url):
    await quick("servers", "add", "old", url, "--profile", "strict")
    added = await quick("servers", "add", "notes", url)
    assert "drafted only this server's part" in added.out
    assert written(tmp_path)[0] == {}
    fw, arguments = await served(), {"content": "/etc/app.yml"}
    assert (await at(fw, "notes").call("git_status")).result
    assert (await at(fw, "notes").call("write_file", arguments)).refusal == (200, -31041)
    assert (await at(fw, "old").call("git_status")).refusal == (200, -31041)
    assert (await at(fw, "old").call("write_file", arguments)).refusal == (200, -31040)
    await quick("servers", "remove", "notes")
    assert "notes" not in (tmp_path / "policy.yaml").read_text()
