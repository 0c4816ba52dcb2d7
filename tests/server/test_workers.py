"""`mcpfw serve --workers`, with real processes."""

import asyncio
import contextlib
import os
import signal
import socket
import sqlite3
import subprocess
import sys
from pathlib import Path

import aiohttp
import pytest
from click.testing import CliRunner
from yarl import URL

from mcpfw.cli.main import main
from tests.support.defaults import POLICY, TOOLS
from tests.support.firewall import ISSUER_TOKEN, as_subprocess, prepare
from tests.support.messages import result, text
from tests.support.waiting import eventually


@pytest.fixture
async def fw(upstream, tmp_path):
    async with (
        aiohttp.ClientSession(connector=aiohttp.TCPConnector(force_close=True)) as http,
        as_subprocess(http, tmp_path, prepare(tmp_path, upstream.url, POLICY, TOOLS), "--workers", "2") as started,
    ):
        yield started


def workers_of(fw):
    return [int(pid) for pid in Path(f"/proc/{fw.process.pid}/task/{fw.process.pid}/children").read_text().split()]


@contextlib.contextmanager
def paused(fw, pid):
    """So that the other worker takes each connection."""
    with contextlib.ExitStack() as stack:
        # With the write locks taken here, the worker cannot be stopped while it holds one.
        for name in ("audit.db", "audit.state.db"):
            database = stack.enter_context(contextlib.closing(sqlite3.connect(fw.folder / "data" / name)))
            database.execute("BEGIN IMMEDIATE")
        os.kill(pid, signal.SIGSTOP)
        while Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "T":
            os.sched_yield()
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def is_served(url):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", URL(url).port)) == 0


async def test_workers_share_the_queue_receipts_and_chain_and_drain_together(fw, upstream, monkeypatch):
    first, second = workers_of(fw)
    with paused(fw, first):
        waiting = (await fw.client.call("send_email")).error["data"]["approval_id"]
    with paused(fw, second):
        assert (
            await fw.operator(f"/v1/approvals/{waiting}/approve", ISSUER_TOKEN, {"approver": "on-call"})
        ).status == 200
        assert (await fw.client.call("send_email")).result
    message = fw.client.tool_call("delete_file")
    receipt = await fw.approve(message)
    replies = await asyncio.gather(*(fw.client.send(message, receipt) for _ in range(40)))
    assert (sum("result" in reply.json for reply in replies), len(upstream.seen)) == (1, 2)

    go = asyncio.Event()
    upstream.stream(go, result(text("done")))
    call = asyncio.create_task(fw.client.call())
    await eventually(lambda: len(upstream.seen) == 3)
    fw.process.terminate()
    await eventually(lambda: len(fw.logs("draining")) == 2 and not is_served(fw.url))
    go.set()
    assert (await call).result
    assert await fw.process.wait() == 0
    assert len(fw.logs("listening")) == len(fw.logs("stopped")) == 1
    monkeypatch.chdir(fw.folder)
    verified = CliRunner().invoke(main, ["audit", "verify"])
    assert verified.exit_code == 0, verified.output
    assert "verified: 48." in verified.output  # 43 requests, 3 replies and 2 approvals


async def test_workers_reload_are_replaced_and_end_with_the_supervisor(fw):
    first, second = workers_of(fw)
    (fw.folder / "policy.yaml").write_text('version: "1"\ntools: {deny: ["*"]}\n')
    fw.process.send_signal(signal.SIGHUP)
    await eventually(lambda: len(fw.logs("reloaded")) == 2)
    os.kill(first, signal.SIGKILL)
    await eventually(lambda: fw.logs("worker_replaced"))
    with paused(fw, second):
        assert (await fw.client.call()).error["code"] == -31040
    fw.process.kill()
    await eventually(lambda: len(fw.logs("draining")) == 2 and not is_served(fw.url))


async def test_a_bad_configuration_is_one_line(upstream, tmp_path):
    environ = prepare(tmp_path, upstream.url, "tools: [", TOOLS, MAX_CONNECTIONS=10)
    command = [sys.executable, "-m", "mcpfw", "serve", "--workers", "3"]
    ran = await asyncio.to_thread(
        subprocess.run, command, cwd=tmp_path, env=environ, capture_output=True, text=True, check=False
    )
    assert (ran.returncode, len(ran.stderr.splitlines())) == (1, 1)
    assert "policy.yaml" in ran.stderr


@pytest.mark.parametrize("edit", ['tools: {deny: ["*"]}', "tools: ["])
async def test_a_replacement_enforces_what_was_last_reloaded_and_not_a_later_edit(fw, edit):
    first, second = workers_of(fw)
    (fw.folder / "policy.yaml").write_text("tools: {allow: [read_file]}")
    fw.process.send_signal(signal.SIGHUP)
    await eventually(lambda: len(fw.logs("reloaded")) == 2)
    (fw.folder / "policy.yaml").write_text(edit)
    (fw.folder / "catalog.json").unlink()
    os.kill(first, signal.SIGKILL)
    await eventually(lambda: fw.logs("worker_replaced"))
    with paused(fw, second):
        assert (await fw.client.call("read_file")).result
        assert (await fw.client.call("search")).error["code"] == -31040


async def test_a_worker_that_is_replaced_during_a_reload_gets_that_reload(fw):
    first, second = workers_of(fw)
    (fw.folder / "policy.yaml").write_text('tools: {deny: ["*"]}')
    with paused(fw, second):
        os.kill(first, signal.SIGSTOP)
        fw.process.send_signal(signal.SIGHUP)
        os.kill(first, signal.SIGKILL)
        await eventually(lambda: fw.logs("worker_replaced"))
    await eventually(lambda: len(fw.logs("reloaded")) >= 2)
    with paused(fw, second):
        assert (await fw.client.call()).error["code"] == -31040
