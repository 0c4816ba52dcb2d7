"""No record is dropped under load, and no call goes on while its record would be lost."""

import asyncio
import shutil
import sqlite3
from contextlib import closing

import pytest

from mcpfw.audit import writer
from tests.support.credentials import github_token
from tests.support.messages import event, progress, result, text
from tests.support.waiting import PATIENCE_SECONDS, eventually


def outputs(fw):
    with closing(sqlite3.connect(fw.folder / "data/audit.db")) as db:
        return dict(db.execute("SELECT verdict, count(*) FROM records WHERE kind = 'output' GROUP BY 1"))


async def test_a_burst_of_events_loses_no_record_and_no_copy(firewall, upstream):
    fw = await firewall(subprocess=True, AUDIT_JSONL_PATH="copies.jsonl")
    go = asyncio.Event()
    upstream.stream(go, event(progress()) * 499 + event(result(text(github_token()))))
    calls = asyncio.gather(*(fw.client.call() for _ in range(60)))
    await eventually(lambda: len(upstream.seen) == 60)
    go.set()
    assert [reply.blocked_for for reply in await calls] == [["github_token"]] * 60
    fw.process.terminate()
    await fw.process.wait()
    assert outputs(fw) == {"clean": 60 * 499, "blocked": 60}
    assert (fw.folder / "copies.jsonl").read_bytes().count(b"\n") == 60 * 501


@pytest.mark.parametrize("comes_back", [True, False])
async def test_a_stream_waits_for_an_audit_that_is_behind(fw, upstream, monkeypatch, comes_back):
    monkeypatch.setattr(writer, "_BEHIND", 10)
    monkeypatch.setattr(writer, "_LOCK_PATIENCE_SECONDS", PATIENCE_SECONDS if comes_back else 0)
    go = asyncio.Event()
    upstream.stream(progress("first"), go, event(progress()) * 100, result(text("done")))
    async with fw.client.open(fw.client.tool_call()) as reply:
        await reply.read_until(b"first")
        await eventually(lambda: outputs(fw))
        with closing(sqlite3.connect(fw.folder / "data/audit.db", isolation_level=None)) as other:
            other.execute("BEGIN IMMEDIATE")
            go.set()
            finishing = asyncio.create_task(reply.finish())
            await asyncio.wait([finishing], timeout=0.3 if comes_back else None)
            assert finishing.done() is not comes_back
        await finishing
    assert reply.result == text("done") if comes_back else reply.error["code"] == -31052
    await eventually(lambda: outputs(fw) == {"clean": 102 if comes_back else 11})


def replace_with_copy(path):
    shutil.copy(path, path.with_name("copy")).replace(path)


@pytest.mark.parametrize(
    "harm",
    [
        lambda path: path.unlink(),
        lambda path: path.rename(path.with_name("rotated.db")),
        lambda path: path.with_name("audit.db-wal").unlink(),
        lambda path: shutil.rmtree(path.parent),
        lambda path: path.write_bytes(b""),
        replace_with_copy,
    ],
    ids=["deleted", "moved", "its log deleted", "its folder deleted", "emptied", "replaced"],
)
async def test_calls_stop_when_the_file_is_taken_away(firewall, upstream, harm):
    fw = await firewall(subprocess=True)
    assert (await fw.client.call()).result
    harm(fw.folder / "data/audit.db")
    assert (await fw.client.call()).refusal == (503, -31052)
    assert len(upstream.seen) == 1
    assert (await fw.operator("/ready")).json["status"] == "audit_unavailable"
    assert "restart" in fw.logs("audit_unavailable")[0]["error"]
