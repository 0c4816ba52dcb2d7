"""The Tools page."""

import asyncio
import html
import os
import re
import sys
from pathlib import Path

import pytest

from mcpfw.catalog.differences import MAX_DEFINITION_BYTES
from mcpfw.catalog.drift import MAX_KEPT_BYTES
from tests.support.browser import DESKTOP, PHONE, browser_page, faults_of
from tests.support.console import Visitor, sign_in
from tests.support.defaults import ALLOW_ALL, tool
from tests.support.firewall import AUDIT_TOKEN
from tests.support.fleet import Entry, http, prepare_fleet
from tests.support.messages import INJECTION
from tests.support.upstream import serving_upstream
from tests.support.waiting import eventually

LONG = "".join(f"Line {number} of a long description.\n" for number in range(200))

IS_RIGHT_TO_LEFT = """(card, words) => {
  const nodes = document.createTreeWalker(card, NodeFilter.SHOW_TEXT), word = words.split(" ")[0];
  while (!nodes.nextNode().data.includes(word));
  const left = offset => {
    const range = new Range(), at = nodes.currentNode.data.indexOf(word) + offset;
    range.setStart(nodes.currentNode, at);
    range.setEnd(nodes.currentNode, at + 1);
    return range.getBoundingClientRect().left;
  };
  return left(0) > left(word.length - 1);
}"""
POLICY = """
tools: {allow: [plain, narrowed, closed], require_approval: [held], deny: [banned]}
rules:
  - {id: admins, tools: [opened, held, banned], when: '"admins" in caller.groups', decision: allow}
  - {id: anyone, tools: [always], decision: allow}
  - {id: small, tools: [narrowed, unlisted], when: args.size > 1, decision: deny}
  - {id: nobody, tools: [closed], decision: deny}
"""
SHOWN = {
    "plain": ("Allowed", "tools.allow: plain"),
    "always": ("Allowed", "rules: anyone"),
    "opened": ("Depends on the call", "rules: admins (allow); otherwise default_decision: deny"),
    "narrowed": ("Depends on the call", "rules: small (deny); otherwise tools.allow: narrowed"),
    "held": ("Needs approval", "tools.require_approval: held"),
    "banned": ("Denied", "tools.deny: banned"),
    "closed": ("Denied", "rules: nobody"),
    "unlisted": ("Denied", "default_decision: deny"),
}


async def opened(fw, path="/console/tools"):
    visitor = Visitor(fw)
    await visitor.sign_in(AUDIT_TOKEN)
    assert (await visitor.get(path)).status == 200
    return visitor


def rows(visitor):
    """The decision, the status and the reason, by tool."""
    cells = [html.unescape(re.sub("<.*?>", "", cell)).strip() for cell in re.findall("(?s)<td.*?</td>", visitor.text)]
    return {cells[at]: tuple(cells[at + 1 : at + 4]) for at in range(0, len(cells), 4)}


async def test_a_tools_decision_takes_the_rules_into_account(firewall):
    visitor = await opened(await firewall(POLICY, list(map(tool, SHOWN))))
    assert {name: (decision, why) for name, (decision, _, why) in rows(visitor).items()} == SHOWN


@pytest.mark.parametrize(
    ("reporting", "running"),
    [
        ([], []),
        (["catalog"], ["changed", "new"]),
        (["policy"], ["banned", "held"]),
        (["approval"], ["held"]),
        (["catalog", "policy"], ["banned", "changed", "held", "new", "new_banned"]),
    ],
)
async def test_what_runs_in_report_mode_is_not_called_denied(firewall, upstream, reporting, running):
    filters = ", ".join(f"{{name: {name}, mode: report}}" for name in reporting)
    policy = f"tools: {{allow: [changed, new], require_approval: [held], deny: ['*banned']}}\nfilters: [{filters}]"
    fw = await firewall(policy, [tool("held"), tool("banned"), tool("changed")])
    await fw.server.watch.ready.wait()
    upstream.tools = [tool("held"), tool("banned"), tool("changed", {"more": {}}), tool("new"), tool("new_banned")]
    await fw.server.watch.check()
    shown = rows(await opened(fw))
    assert sorted(name for name, row in shown.items() if row[0] == "Runs (report mode)") == running
    assert [name for name in sorted(shown) if "result" in (await fw.client.call(name)).json] == running


async def test_a_tool_that_was_never_compared_is_not_called_pinned(firewall, upstream):
    upstream.behave, behave = lambda seen: asyncio.Event().wait(), upstream.behave
    fw = await firewall(ALLOW_ALL, [tool("search")])
    visitor = await opened(fw)
    assert rows(visitor)["search"][1] == "Not compared"
    upstream.behave = behave
    await visitor.post("/console/tools/check", server="default")
    await visitor.get("/console/tools")
    assert rows(visitor)["search"][1] == "As pinned"


async def test_nothing_is_left_out_silently(firewall, upstream):
    fw = await firewall(ALLOW_ALL, [tool("many"), tool("keyed"), tool("huge")])
    await fw.server.watch.ready.wait()
    large = [tool(f"large{n}", description="word " * 12_000) for n in range(20)]
    upstream.tools = [
        tool("many", **{f"key{n}": f"value{n}" for n in range(30)}),
        tool("keyed", **{"k " * 100 + "the end of a key": 1}),
        tool("huge", description="w" * MAX_DEFINITION_BYTES),
        *large,
    ]
    await fw.server.watch.check()
    assert sum(drift.size for drift in fw.server.drift.found.values()) <= MAX_KEPT_BYTES
    page = re.sub(r'(?s)<details class="whole">.*?</details>|<.*?>', "", (await opened(fw)).text)
    assert "value29" in page and "the end of a key" in page
    assert page.count("is not shown, and was not scanned") == 1 + len(large) - MAX_KEPT_BYTES // 60_000


async def test_changes_that_do_not_fit_the_page_have_a_link(firewall, upstream):
    fw = await firewall(ALLOW_ALL, [])
    await fw.server.watch.ready.wait()
    upstream.tools = [tool("first", description="a\n" * 10_000), tool("second", description="The second text")]
    await fw.server.watch.check()
    visitor = await opened(fw)
    assert "The second text" not in visitor.text
    await visitor.get(html.unescape(re.search(r'href="([^"]+)">Show this change', visitor.text)[1]))
    assert "The second text" in visitor.text


async def test_the_command_on_a_card_accepts_that_change_alone(fleet, upstream):
    upstream.tools, odd = [tool("search")], "it's $HOME; `true` *"
    servers = {"files": http(upstream), "other": http(upstream)}
    upstream.tools = [tool("search", title="Changed"), tool(odd), tool("hidden\u200b")]
    fw = await fleet(servers)
    await fw.daemon.firewall.servers["files"].watch.check()
    visitor = await opened(fw, "/console/tools?server=files")
    commands = [html.unescape(each) for each in re.findall(r'command">(.*?)</pre>', visitor.text)]
    assert commands[:2] == ["mcpfw catalog pin --server files --tool search", "mcpfw catalog pin --server files"]
    assert visitor.text.count("this and every other change") == 1

    environ = prepare_fleet(fw.folder, servers)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    process = await asyncio.create_subprocess_shell(commands[2], cwd=fw.folder, env=environ | {"PATH": path})
    assert await process.wait() == 0
    assert await fw.daemon.reloader.reload(lambda: fw.daemon.firewall.settings)
    await fw.daemon.firewall.servers["files"].watch.check()
    await visitor.get("/console/tools?server=files")
    assert (rows(visitor)[odd][1], rows(visitor)["search"][1]) == ("As pinned", "Text changed")


async def test_reviewing_changes_in_a_browser(fleet, upstream):
    hebrew, arabic = "שלום עולם", "يبحث في الملفات"
    same = [tool(f"tool_{n}") for n in range(6)]
    upstream.tools = [*same, tool("long", description=LONG), tool("schema"), tool("gone"), tool("translate")]
    fw = await fleet({"files": http(upstream), **{f"server-{n}": Entry({"url": upstream.url}, []) for n in range(9)}})
    async with browser_page(viewport=DESKTOP) as page:
        await sign_in(page, f"{fw.url}/console/tools", AUDIT_TOKEN)
        assert await page.locator(".drift").count() == 0
        await eventually(lambda: all(server.watch.latest for server in fw.daemon.firewall.servers.values()))
        upstream.tools = [
            *same,
            tool("long", description=LONG.replace("Line 3 ", "First edit ").replace("Line 190 ", "Second edit ")),
            tool("schema", {"notes": {"type": "string"}}),
            tool("translate", description=f"{hebrew}\n{arabic}"),
            tool("helper", {"target": {"type": "string"}}, description=f"Adds numbers.\n{INJECTION}"),
        ]
        upstream.instructions = "Be brief."
        await page.get_by_role("button", name="Check now").click()
        await page.get_by_text("files answered at").wait_for()

        order = ["helper", "schema", "Server instructions", "long", "translate", "gone"]
        assert await page.locator(".drift > summary h3").all_inner_texts() == order
        assert set((await page.locator("tbody code").all_inner_texts())[:5]) < set(order)
        cards = dict(zip(order, await page.locator(".drift").all_inner_texts(), strict=True))
        assert all(each in cards["helper"] for each in ("may be poisoned", "Adds numbers.", '"target"', "SIGHUP"))
        assert "First edit" in cards["long"] and "Second edit" in cards["long"] and "poisoned" not in cards["long"]
        assert hebrew in cards["translate"] and arabic in cards["translate"]
        for viewport in (DESKTOP, PHONE):
            await page.set_viewport_size(viewport)
            assert await faults_of(page) == []
        for word in (hebrew, arabic):
            assert await page.locator(".drift").nth(4).evaluate(IS_RIGHT_TO_LEFT, word)


async def test_what_was_compared_at_another_address_is_not_shown_as_pinned(firewall):
    first = await firewall()
    await eventually(lambda: first.server.watch.latest)
    async with serving_upstream() as closed:
        await first.server.drift_store.findings()
    moved = await firewall(folder=first.folder, UPSTREAM_MCP_URL=closed.url)
    for fw, is_compared in ((moved, False), (first, True)):
        await eventually(lambda fw=fw: fw.server.watch.latest)
        await (visitor := Visitor(fw)).sign_in(AUDIT_TOKEN)
        await visitor.get("/console/tools")
        assert ("As pinned" in visitor.text) is is_compared
