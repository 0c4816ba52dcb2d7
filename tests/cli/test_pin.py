import json
import stat

import pytest

from mcpfw.cli.folder import write_folder
from mcpfw.cli.pinning import upstream_at
from mcpfw.upstream.discovery import Listing, ReplySize
from tests.support.credentials import noise
from tests.support.defaults import tool
from tests.support.messages import INJECTION, MODERN

PINNED = [tool("get_a"), tool("get_b"), tool("get_gone")]
LIVE = [tool("get_a", {"x": {}}), tool("get_b", description=f"{INJECTION}\u200b\x1b[2J"), tool("get_new")]


@pytest.fixture(autouse=True)
def drifted(cli, upstream):
    document = {"catalog_version": "1", "protocol_version": MODERN, "tools": PINNED}
    write_folder(cli.folder, upstream_at(upstream.url, {}), Listing(document, [], ReplySize(), PINNED))
    upstream.tools, upstream.instructions = LIVE, "Be brief."


def files(cli):
    return {path.name: path.read_text() for path in cli.folder.iterdir()}


async def test_diff_shows_each_change_until_it_is_pinned(cli):
    before, ran = files(cli), await cli("catalog", "diff")
    assert (ran.status, files(cli)) == (1, before)
    for line in ("get_a: quarantined", "get_b: text_changed", "get_new: new", "get_gone: missing", '+ "Be brief."'):
        assert line in ran.out
    assert r"\u200b\u001b[2J" in ran.out and ran.out.replace("\n", "").isprintable()

    pinned = await cli("catalog", "pin")
    assert "get_a: quarantined" in pinned.out and "get_b may be poisoned" in pinned.err
    assert json.loads(files(cli)["catalog.json"])["tools"] == LIVE
    assert (await cli("catalog", "diff")).status == 0


async def test_pinning_one_tool_changes_it_and_the_pin_alone(cli, served):
    (cli.folder / ".env").chmod(0o640)
    before = files(cli)
    assert (await cli("catalog", "pin", "--tool", "get_a")).status == 0
    after = files(cli)
    assert after.keys() == before.keys() and stat.S_IMODE((cli.folder / ".env").stat().st_mode) == 0o640
    assert json.loads(after["catalog.json"]) == json.loads(before["catalog.json"]) | {"tools": [LIVE[0], *PINNED[1:]]}
    (changed,) = set(after[".env"].split("\n")) - set(before[".env"].split("\n"))
    assert changed.startswith("TRUSTED_TOOL_CATALOG_SHA256=")
    assert (await (await served()).client.call("get_a")).result


async def test_an_edit_that_nobody_pinned_is_not_pinned_along(cli):
    (cli.folder / "catalog.json").write_text(files(cli)["catalog.json"].replace("The get_b", "Edited"))
    before = files(cli)
    assert "does not match" in (await cli("catalog", "pin", "--tool", "get_a")).one_line
    assert files(cli) == before


async def test_init_warns_of_poison_and_of_secrets(cli, upstream):
    token = "gh" + "p_" + noise(36)
    upstream.tools, upstream.instructions = [tool("get_a", {"x": {"description": INJECTION}})], f"Use {token}"
    ran = await cli("init", "--force", upstream.url)
    assert "get_a may be poisoned" in ran.err and "instructions (github_token)" in ran.err
    assert ran.status == 0 and token not in ran.out + ran.err
