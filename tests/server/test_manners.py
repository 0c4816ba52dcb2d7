"""Probes, draining and TLS."""

import asyncio
import contextlib
import sqlite3
import ssl

import aiohttp
import pytest

from mcpfw.util.errors import ConfigError, Unavailable
from tests.proxy.test_upstream_credentials import certify
from tests.support.firewall import ISSUER_TOKEN
from tests.support.messages import event, progress, request, result, text
from tests.support.upstream import ABORT, FOREVER
from tests.support.waiting import PATIENCE_SECONDS, eventually


@pytest.fixture(autouse=True)
def quick_probes(monkeypatch):
    monkeypatch.setattr("mcpfw.admin.probes._PATIENCE_SECONDS", 0.05)
    monkeypatch.setattr("mcpfw.admin.probes._FRESH_SECONDS", 0)


async def readiness(fw):
    reply = await fw.operator("/ready")
    return reply.status, reply.json["status"]


async def down(*_):
    raise Unavailable("the store is down")


async def test_not_ready_before_the_first_check_or_while_the_audit_is_locked(fw):
    checked = fw.server.watch.ready
    await checked.wait()
    checked.clear()
    assert await readiness(fw) == (503, "starting")
    checked.set()
    with contextlib.closing(sqlite3.connect(fw.folder / "data/audit.db", isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert await readiness(fw) == (503, "audit_unavailable")
        assert (await fw.operator("/health")).status == 200
    assert await readiness(fw) == (200, "ok")


async def test_a_store_that_is_down_is_reported_and_costs_a_stream_only_its_resumption(fw, upstream, monkeypatch):
    for name in ("ping", "get", "put"):
        monkeypatch.setattr(fw.daemon.firewall.store, name, down)
    upstream.stream(event(progress(), id="1"), 0.05, event(progress(), id="2"), 0.05, result(text("done")))
    assert (await fw.legacy.call()).result["content"][0]["text"] == "done"
    assert (await fw.operator("/ready")).json == {"status": "ok", "state": "unavailable"}
    upstream.stream(event(progress(), id="1"), 0.05, ABORT)
    assert (await fw.legacy.call()).error["code"] == -31050


async def test_a_drain_finishes_calls_and_ends_what_would_wait(firewall, upstream):
    fw, go = await firewall(APPROVAL_WAIT_SECONDS=PATIENCE_SECONDS, OPERATOR_PORT=0), asyncio.Event()
    upstream.stream(progress(), FOREVER)
    listen = request("subscriptions/listen", {"notifications": {"toolsListChanged": True}}, id=7)
    async with fw.legacy.open(method="GET") as old, fw.client.open(listen) as modern:
        upstream.stream(go, result(text("done")))
        call, held = asyncio.create_task(fw.client.call()), asyncio.create_task(fw.client.call("send_email"))
        await eventually(lambda: len(upstream.seen) == 3 and fw.daemon.firewall.load.calls == 2)
        drained = asyncio.create_task(fw.daemon.drain())
        assert (await old.finish()).messages == [progress()]
        assert (await modern.finish()).result["_meta"] == {"io.modelcontextprotocol/subscriptionId": 7}
    assert (await held).refusal == (200, -31041)
    assert (await fw.client.call()).refusal == (503, -31053)  # on a connection that was already open
    async with aiohttp.ClientSession() as fresh:
        with pytest.raises(aiohttp.ClientConnectorError):
            await fresh.get(f"{fw.url}/health")
    fw.url = fw.daemon.operator_url
    assert await readiness(fw) == (503, "draining")
    assert b"send_email" in (await fw.operator("/v1/approvals", ISSUER_TOKEN)).body
    assert not drained.done()
    go.set()
    assert (await call).result
    await drained


async def test_a_drain_has_an_end(firewall, upstream, capsys):
    fw = await firewall(DRAIN_SECONDS=0.05)
    upstream.stream(progress(), FOREVER)
    async with fw.client.open(fw.client.tool_call()):
        await fw.daemon.drain()
    assert "drain_cut_short" in capsys.readouterr().err


async def test_tls_on_both_ports(firewall, tmp_path):
    certify(tmp_path, "fw", certify(tmp_path, "ca"))
    fw = await firewall(folder=tmp_path, TLS_CERT_PATH="fw.pem", TLS_KEY_PATH="fw.key", OPERATOR_PORT=0)
    trust = ssl.create_default_context(cafile=tmp_path / "ca.pem")
    trust.verify_flags &= ~ssl.VERIFY_X509_STRICT
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(ssl=trust)) as fw.client.http:
        assert (await fw.client.call()).result
        assert (await fw.client.call("send_email")).error["data"]["url"].startswith("https://")
        async with fw.client.http.get(f"{fw.daemon.operator_url}/ready") as response:
            assert (response.url.scheme, response.status) == ("https", 200)


@pytest.mark.parametrize(
    ("certificate", "key", "said"),
    [
        (None, "fw.key", "needs TLS_CERT_PATH"),
        ("gone.pem", "fw.key", "cannot be read"),
        ("fw.pem", "ca.key", "its own private key"),
        ("fw.pem", "fw.locked", "passphrase"),
    ],
)
async def test_bad_tls_files_are_named(firewall, tmp_path, certificate, key, said):
    certify(tmp_path, "fw", certify(tmp_path, "ca"))
    with pytest.raises(ConfigError, match=said):
        await firewall(folder=tmp_path, TLS_CERT_PATH=certificate, TLS_KEY_PATH=key)
