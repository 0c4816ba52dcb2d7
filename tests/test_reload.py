"""SIGHUP swaps the policy, the catalog and its pin at once, and drops no call."""

import asyncio
import signal

from mcpfw.config.settings import load_settings
from tests.support.defaults import POLICY, TOOLS, tool
from tests.support.firewall import prepare
from tests.support.messages import progress, result, text
from tests.support.waiting import eventually

NO_READING = POLICY.replace("[shell]", "[shell, read_file]")


async def reload(fw, upstream, policy=POLICY, tools=TOOLS, **settings):
    environ = prepare(fw.folder, upstream.url, policy, tools, **settings)
    return await fw.daemon.reloader.reload(lambda: load_settings(environ, fw.folder))


async def test_a_reload_under_load_drops_nothing(firewall, upstream):
    fw = await firewall(subprocess=True, MAX_REQUESTS_PER_MINUTE=0)
    done = asyncio.Event()

    async def call_on():
        statuses = []
        while not done.is_set():
            statuses.append("result" in (await fw.client.call()).json)
        return statuses

    callers = [asyncio.create_task(call_on()) for _ in range(8)]
    for count, policy in enumerate([NO_READING, POLICY, NO_READING], 1):
        (fw.folder / "policy.yaml").write_text(policy)
        fw.process.send_signal(signal.SIGHUP)
        await eventually(lambda count=count: len(fw.logs("reloaded")) == count)
    done.set()
    answered = [status for statuses in await asyncio.gather(*callers) for status in statuses]
    assert answered == [True] * len(upstream.seen) != []
    assert (await fw.client.call("read_file")).refusal == (200, -31040)


async def test_a_stream_outlives_a_reload(fw, upstream):
    resume = asyncio.Event()
    upstream.stream(progress(), resume, result(text("done")))
    async with fw.client.open(fw.client.tool_call("read_file")) as reply:
        await reply.read_until(b"working")
        assert await reload(fw, upstream, NO_READING)
        resume.set()
        assert (await reply.finish()).result == text("done")


async def test_the_catalog_and_its_pin_change_together(fw, upstream):
    assert (await fw.client.call("get_more")).refusal == (200, -31044)
    upstream.tools = [*TOOLS, tool("get_more")]
    assert await reload(fw, upstream, tools=upstream.tools)
    assert "result" in (await fw.client.call("get_more")).json


async def test_one_bad_file_keeps_the_whole_last_good_set(fw, upstream, capsys):
    assert not await reload(fw, upstream, NO_READING, TRUSTED_TOOL_CATALOG_SHA256="0" * 64)
    assert not await reload(fw, upstream, "tools: {alow: []}")
    assert "result" in (await fw.client.call("read_file")).json
    assert "policy.yaml:1: tools.alow: unknown key" in capsys.readouterr().err


async def test_a_quarantine_lasts_until_its_tool_is_pinned_anew(fw, upstream):
    changed = [tool("search", {"other": {"type": "string"}}), *TOOLS[1:]]
    upstream.tools = changed
    await fw.client.request("tools/list")
    upstream.tools = None  # so that no fresh check can restore it
    assert await reload(fw, upstream, NO_READING)
    assert (await fw.client.call()).refusal == (200, -31044)
    assert await reload(fw, upstream, tools=changed)
    assert "result" in (await fw.client.call()).json


async def test_a_setting_that_needs_a_restart_is_named(fw, upstream, capsys):
    assert await reload(fw, upstream, MAX_BODY_BYTES=10)
    assert '"needs_restart":["MAX_BODY_BYTES"]' in capsys.readouterr().err
