"""The Servers page, "Check now", and showing the same on every worker and replica."""

import asyncio
import re
from types import SimpleNamespace

import aiohttp
import pytest

from mcpfw.admin.console import servers
from mcpfw.upstream import watch
from tests.support.browser import DESKTOP, PHONE, browser_page, faults_of
from tests.support.console import Visitor, sign_in
from tests.support.credentials import noise
from tests.support.defaults import ALLOW_ALL, tool
from tests.support.firewall import AUDIT_TOKEN, ISSUER_TOKEN, as_subprocess, prepare
from tests.support.fleet import STDIO_SERVER, Entry, http, python
from tests.support.redis import redis_server
from tests.support.upstream import serving_upstream
from tests.support.waiting import PATIENCE_SECONDS, eventually

PINNED = [tool("schema"), tool("text"), tool("gone")]
LIVE = [tool("schema", {"added": {}}), tool("text", description="Other words"), tool("extra", description="Brand new")]


async def visiting(fw):
    visitor = Visitor(fw)
    await visitor.sign_in(AUDIT_TOKEN)
    return visitor


async def check_now(visitor):
    response = await visitor.post("/console/servers/check", server="default")
    await visitor.get(response.headers["Location"])
    return visitor.text


async def agreed(visitors, words):
    """Wait until all see the same pages, with these words in them."""

    async def seen():
        found = set()
        for visitor in visitors:
            pages = ""
            for path in ("/console/tools", "/console/servers"):
                assert (await visitor.get(path)).status == 200
                pages += visitor.text.partition("<main")[2].replace(visitor.csrf, "")
            found.add(pages)
        return found

    async with asyncio.timeout(PATIENCE_SECONDS):
        while len(found := await seen()) > 1 or not all(word in page for word in words for page in found):
            await asyncio.sleep(0.05)
    return found.pop()


async def test_health_in_a_browser(fleet, upstream, tmp_path):
    secrets = [noise(24 + n) for n in range(5)]
    crashing = tmp_path / "crashing.py"
    crashing.write_text("import os, sys\nsys.exit(os.environ['PLACE'])")
    async with serving_upstream() as closed:
        pass
    fw = await fleet(
        {
            "tracker": http(upstream, url=f"{upstream.url}?tenant={secrets[0]}", headers={"X-Tenant": secrets[1]}),
            "changed": Entry({"url": upstream.url}, [tool("search"), tool("gone")]),
            "closed": Entry({"url": f"{closed.url}/{secrets[2]}"}),
            "files": python(STDIO_SERVER),
            "crashing": python(crashing, secrets[3], env={"PLACE": secrets[4]}),
        }
    )
    await eventually(lambda: all(server.watch.latest for server in fw.daemon.firewall.servers.values()))
    async with browser_page(viewport=DESKTOP) as page:
        await sign_in(page, f"{fw.url}/console/servers", ISSUER_TOKEN, "alice")
        shown = {
            "tracker": ["Answering", "6 pinned", "no changes", "HTTP"],
            "changed": ["Answering", "1 quarantined", "5 not pinned", "1 missing"],
            "closed": ["Failing", "no connection could be made.", "not compared"],
            "files": ["Answering", "stdio", "Processes"],
            "crashing": ["Failing", "exited with status 1"],
        }
        for name, words in shown.items():
            text = await page.inner_text(f"#server-{name}")
            assert all(word in text for word in words), text
        for name, words in (("crashing", "could not be checked"), ("tracker", "answered at")):
            await page.get_by_role("button", name=f"Check now: {name}").click()
            await page.get_by_text(f"{name} {words}").wait_for()
            content = await page.content()
            assert [secret for secret in secrets if secret in content] == []
        for viewport in (DESKTOP, PHONE):
            await page.set_viewport_size(viewport)
            assert await faults_of(page) == []


async def test_check_now_tells_of_a_failure_and_of_silence(fw, upstream, monkeypatch):
    monkeypatch.setattr(watch, "REQUESTED_CHECK_GAP_SECONDS", 0.01)
    visitor, tools, upstream.tools = await visiting(fw), upstream.tools, "broken"
    assert re.search("could not be checked .* holds no list of tools", await check_now(visitor))
    upstream.tools = tools
    assert re.search("(?s)answered at.*Answering.*Last failure", await check_now(visitor))
    upstream.behave = lambda seen: asyncio.Event().wait()
    monkeypatch.setattr(servers, "_PATIENCE_SECONDS", 0.05)
    assert "has not answered yet" in await check_now(visitor)


async def test_clicking_cannot_flood_a_server(firewall, upstream, monkeypatch):
    monkeypatch.setattr(watch, "REQUESTED_CHECK_GAP_SECONDS", 600)
    first = await firewall()
    workers = [first, await firewall(folder=first.folder)]
    await eventually(lambda: all(fw.server.watch.latest for fw in workers))
    visitors, before = [await visiting(fw) for fw in workers], len(upstream.catalog_checks)
    assert (await visitors[0].post("/console/servers/check", server="default", csrf="wrong")).status == 403
    assert (await visitors[0].post("/console/servers/check", server="unknown")).status == 400
    await check_now(visitors[0])
    monkeypatch.setattr(servers, "_PATIENCE_SECONDS", 0.05)
    await asyncio.gather(*map(check_now, visitors * 10))
    assert len(upstream.catalog_checks) - before == before / len(workers)


async def shows_the_same(visitors, client, upstream):
    """Each step is seen by one process only."""
    await agreed(visitors, ["As pinned", "Answering"])
    upstream.tools = LIVE
    await client.request("tools/list")
    await agreed(visitors, ["Quarantined", "added", "Other words", "Brand new", "Missing from server"])
    upstream.tools = "broken"
    await check_now(visitors[0])
    await agreed(visitors, ["Failing", "Brand new"])
    upstream.tools = PINNED
    await client.request("tools/list")
    assert "Quarantined" not in await agreed(visitors, ["no changes"])


async def test_two_replicas_show_the_same(firewall, upstream):
    async with redis_server() as redis:
        replicas = [await firewall(ALLOW_ALL, PINNED, STATE_URL=redis.url) for _ in range(2)]
        await eventually(lambda: all(fw.server.watch.latest for fw in replicas))
        await shows_the_same([await visiting(fw) for fw in replicas], replicas[1].client, upstream)


async def test_three_workers_show_the_same(upstream, tmp_path):
    upstream.tools = PINNED
    environ = prepare(tmp_path, upstream.url, ALLOW_ALL, PINNED)
    # A new connection for each request, so that the requests reach all of the workers.
    session = aiohttp.ClientSession(connector=aiohttp.TCPConnector(force_close=True))
    async with session, as_subprocess(session, tmp_path, environ, "--workers", "3") as fw:
        fw.daemon = SimpleNamespace(operator_url=fw.url)
        await eventually(lambda: sum(seen.json["method"] == "tools/list" for seen in upstream.catalog_checks) == 3)
        await shows_the_same([await visiting(fw)] * 8, fw.client, upstream)
        fw.process.terminate()
        await fw.process.wait()


@pytest.mark.parametrize("path", ["/console/tools", "/console/servers"])
async def test_with_no_signing_key_the_page_says_that_it_is_not_shared(firewall, path):
    visitor = await visiting(await firewall(APPROVAL_SIGNING_KEY=None))
    await visitor.get(path)
    assert "what this one process has seen" in visitor.text
