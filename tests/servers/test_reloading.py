"""A reload adds, changes and removes servers."""

import asyncio

import pytest

from mcpfw.config.settings import load_settings
from tests.approvals.people import REQUIRED, code, decide, waiting
from tests.support.defaults import POLICY
from tests.support.firewall import prepare
from tests.support.fleet import Entry, at, http, reload_fleet
from tests.support.messages import LEGACY, notification, progress, request, result, text
from tests.support.upstream import FOREVER
from tests.support.waiting import PATIENCE_SECONDS, eventually


async def held(fw, name):
    call = asyncio.create_task(at(fw, name).call("send_email"))
    while not (entries := await waiting(fw)):
        await asyncio.sleep(0.005)
    return call, entries[0]["id"]


async def test_servers_come_and_go(fleet, upstream, other):
    fw = await fleet({"files": http(upstream)})
    assert await reload_fleet(fw, {"mail": http(other)})
    assert [(await at(fw, name).call()).status for name in ("files", "mail")] == [404, 200]
    assert await reload_fleet(fw, {})
    assert (await at(fw, "mail").call()).status == 404
    assert await reload_fleet(fw, {"files": http(upstream)})
    assert (await at(fw, "files").call()).status == 200


async def test_a_changed_variable_takes_effect(fleet, upstream):
    servers = {"files": http(upstream, bearer_token="${FILES}")}
    fw = await fleet(servers, FILES="first-value")
    assert await reload_fleet(fw, servers, FILES="second-value")
    await at(fw, "files").call()
    assert upstream.last.headers["Authorization"] == "Bearer second-value"


@pytest.mark.parametrize("keys", [{"url": "ftp://nowhere"}, {"url": "https://localhost", "ca_path": "missing.pem"}])
async def test_one_bad_entry_changes_nothing(fleet, upstream, other, keys, capsys):
    fw = await fleet({"files": http(upstream)})
    assert not await reload_fleet(fw, {"mail": http(other), "bad": Entry(keys)})
    assert [(await at(fw, name).call()).status for name in ("files", "mail")] == [200, 404]
    said = capsys.readouterr().err
    assert "bad" in said and "UPSTREAM_" not in said


@pytest.mark.parametrize("change", ["removed", "changed"])
async def test_a_call_in_flight_ends_well_and_a_listening_stream_ends_at_once(fleet, upstream, other, change):
    fw = await fleet({"files": http(upstream)})
    client, resume = at(fw, "files"), asyncio.Event()
    upstream.stream(notification("notifications/subscriptions/acknowledged"), FOREVER)
    async with client.open(request("subscriptions/listen", {"notifications": {}})) as listening:
        upstream.stream(progress(), resume, result(text("done")))
        async with client.open(client.tool_call()) as call:
            assert await reload_fleet(fw, {} if change == "removed" else {"files": http(other)})
            assert (await listening.finish()).result["resultType"] == "complete"
            resume.set()
            assert (await call.finish()).result == text("done")


async def test_a_call_that_never_ends_is_cut_after_the_drain(fleet, upstream):
    fw = await fleet({"files": http(upstream)}, DRAIN_SECONDS=0.1, STREAM_KEEPALIVE_SECONDS=600)
    upstream.stream(progress(), FOREVER)
    async with at(fw, "files").open(fw.client.tool_call()) as call:
        assert await reload_fleet(fw, {}, DRAIN_SECONDS=0.1)
        assert "may have run" in (await call.finish()).error["message"]
    await eventually(lambda: upstream.last.hung_up)


async def test_a_held_call_is_not_sent_to_a_removed_server(fleet, upstream):
    fw = await fleet({"files": http(upstream)}, POLICY, APPROVAL_WAIT_SECONDS=PATIENCE_SECONDS)
    call, approval_id = await held(fw, "files")
    assert await reload_fleet(fw, {}, POLICY, APPROVAL_WAIT_SECONDS=PATIENCE_SECONDS)
    assert await decide(fw, approval_id) == 200
    assert ((await call).refusal, upstream.seen) == ((404, -31039), [])


async def test_an_approval_does_not_follow_a_name_to_another_url(fleet, upstream, other):
    fw = await fleet({"files": http(upstream)}, POLICY, APPROVAL_WAIT_SECONDS=2)
    call, approval_id = await held(fw, "files")
    assert await reload_fleet(fw, {"files": http(other)}, POLICY, APPROVAL_WAIT_SECONDS=2)
    await decide(fw, approval_id)
    assert (code(await call), upstream.seen, other.seen) == (REQUIRED, [], [])


async def test_cookies_do_not_follow_a_name_to_another_url(fleet, upstream, other):
    fw = await fleet({"files": http(upstream)})
    upstream.send(result({"protocolVersion": LEGACY}), headers={"Mcp-Session-Id": "one", "Set-Cookie": "node=7"})
    await at(fw, "files", LEGACY).request("initialize", {"protocolVersion": LEGACY})
    client = at(fw, "files", LEGACY).with_headers({"Mcp-Session-Id": "one"})
    await client.call()
    assert await reload_fleet(fw, {"files": http(other)})
    await client.call()
    assert [each.last.headers.get("Cookie") for each in (upstream, other)] == ["node=7", None]


async def test_a_silent_server_does_not_hold_up_reloads(fleet, upstream):
    async with await asyncio.start_server(lambda reader, writer: reader.read(), "127.0.0.1", 0) as silent:
        servers = {"silent": Entry({"url": f"http://127.0.0.1:{silent.sockets[0].getsockname()[1]}/mcp"})}
        fw = await fleet(servers)
        assert await reload_fleet(fw, servers | {"files": http(upstream)})
        assert fw.daemon.firewall.servers["silent"].watch.last_check is None
        assert (await at(fw, "files").call()).status == 200


async def test_a_change_of_addresses_needs_a_restart(fleet, upstream, capsys):
    fw = await fleet({"files": http(upstream)})
    environ = prepare(fw.folder, upstream.url, POLICY, [])
    assert not await fw.daemon.reloader.reload(lambda: load_settings(environ, fw.folder))
    assert "restart the firewall" in capsys.readouterr().err
