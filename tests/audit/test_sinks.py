import asyncio
import json
import os
import socket
import sqlite3
import threading
from contextlib import asynccontextmanager, closing

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest

from mcpfw.audit import jsonl, sinks
from mcpfw.audit.reader import AuditReader
from mcpfw.audit.writer import AuditWriter
from mcpfw.config.settings import Settings
from mcpfw.util import log
from mcpfw.util.errors import ConfigError, Unavailable
from tests.audit.test_chain import record
from tests.support.waiting import eventually


@pytest.fixture(autouse=True)
def modes(monkeypatch):
    seen = []
    monkeypatch.setattr(log, "degraded", lambda mode, **fields: seen.append(mode))
    monkeypatch.setattr(sinks, "_PAUSE_SECONDS", 0.01)
    return seen


@asynccontextmanager
async def writing(folder, **given):
    settings = Settings.model_construct(audit_db_path=folder / "audit.db", listen_port=81, **given)
    async with AuditWriter(settings) as writer, sinks.audit_sinks(settings, writer):
        yield writer


def stored(folder):
    about = {"version": 1, "replica": f"{socket.gethostname()}:81", "kind": "request"}
    return [about | event for event in AuditReader(folder / "audit.db").matching()]


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


async def test_two_writers_share_a_file_and_flush_at_exit(tmp_path):
    path = tmp_path / "audit.jsonl"
    async with writing(tmp_path, audit_jsonl_path=path) as one, writing(tmp_path, audit_jsonl_path=path) as two:
        for writer in [one, two] * 600:
            writer.note(record("line\nbreak\u2028"))
    assert len(lines(path)) == 1200
    assert sorted(lines(path), key=lambda event: event["id"]) == stored(tmp_path)


async def test_a_rotated_file_is_begun_again(tmp_path):
    path = tmp_path / "audit.jsonl"
    async with writing(tmp_path, audit_jsonl_path=path) as writer:
        await writer.commit(record())
        await eventually(path.read_text)
        old = path.rename(tmp_path / "old")
        await writer.commit(record())
    assert [lines(old), lines(path)] == [[event] for event in stored(tmp_path)]


async def test_standard_output(tmp_path, capfd):
    async with writing(tmp_path, audit_jsonl_path=jsonl._STDOUT) as writer:
        writer.note(record())
    assert [json.loads(capfd.readouterr().out)] == stored(tmp_path)


async def test_a_path_that_cannot_be_written_stops_the_start(tmp_path):
    with pytest.raises(ConfigError, match="AUDIT_JSONL_PATH"):
        async with writing(tmp_path, audit_jsonl_path=tmp_path / "missing" / "audit.jsonl"):
            pass


async def test_otlp_logs_need_an_endpoint(tmp_path):
    with pytest.raises(ConfigError, match="needs OTEL_EXPORTER_OTLP_ENDPOINT"):
        async with writing(tmp_path, audit_otlp_enabled=True):
            pass


async def test_a_full_disk_leaves_no_half_line_and_is_caught_up_with(tmp_path, monkeypatch, modes):
    def half(descriptor, data):
        os.write(descriptor, data[:20])
        raise OSError("full")

    path = tmp_path / "audit.jsonl"
    async with writing(tmp_path, audit_jsonl_path=path) as writer:
        with monkeypatch.context() as patch:
            patch.setattr(jsonl, "_write", half)
            await writer.commit(record())
            await eventually(lambda: "audit_jsonl_unavailable" in modes)
        await writer.commit(record())
    assert lines(path) == stored(tmp_path)


async def test_a_hung_sink_holds_up_neither_commits_nor_the_exit(tmp_path, monkeypatch, modes):
    released = threading.Event()
    monkeypatch.setattr(jsonl.JsonLines, "deliver", lambda *_: released.wait(20))
    monkeypatch.setattr(sinks, "_MAX_WAITING", 5)
    monkeypatch.setattr(sinks, "_EXIT_SECONDS", 0.05)
    async with writing(tmp_path, audit_jsonl_path=tmp_path / "audit.jsonl") as writer:
        for _ in range(20):
            await writer.commit(record())
        assert set(modes) == {"audit_jsonl_records_lost"}
    released.set()
    assert len(stored(tmp_path)) == 20


async def test_otlp_logs_arrive_once_the_collector_takes_them(tmp_path, modes):
    received = []

    async def collect(request):
        if "audit_otlp_unavailable" not in modes:
            return web.Response(status=400)
        received.append((request.path, ExportLogsServiceRequest.FromString(await request.read())))
        return web.Response()

    async with RawTestServer(collect) as server:
        url = str(server.make_url("/"))
        async with writing(tmp_path, audit_otlp_enabled=True, otel_exporter_otlp_endpoint=url) as writer:
            await writer.commit(record())
            await eventually(lambda: modes)
    [(path, request)] = received
    [logs], [event] = request.resource_logs, stored(tmp_path)
    assert (path, [json.loads(each.body.string_value) for each in logs.scope_logs[0].log_records]) == (
        "/v1/logs",
        [event],
    )
    assert {each.key: each.value.string_value for each in logs.resource.attributes}["service.instance.id"] == event[
        "replica"
    ]


async def test_a_lone_surrogate_is_stored_as_its_escape(tmp_path):
    async with writing(tmp_path) as writer:
        writer.note(record("a\ud800"))
        await writer.commit(record())
    assert [event["tool_name"] for event in stored(tmp_path)] == ["a\\ud800", "search"]


@pytest.mark.parametrize("change", [{"size": 2**63}, {"size": 2**70}, {"method": None}, {"caller": ["ci"]}])
async def test_a_record_that_cannot_be_stored_fails_alone(tmp_path, modes, change):
    async with writing(tmp_path) as writer:
        bad = record()._replace(**change)
        writer.note(bad)
        refused, passed = await asyncio.gather(writer.commit(bad), writer.commit(record()), return_exceptions=True)
    assert (type(refused), passed, set(modes)) == (Unavailable, None, {"audit_records_lost"})
    assert [event["id"] for event in stored(tmp_path)] == [1]


@pytest.mark.parametrize(
    "edit",
    [
        "signals = '['",
        "reasons = '7'",
        "created_ms = 'x'",
        "created_ms = 9e18",
        "caller = x'ff'",
        "method = CAST(x'ff' AS TEXT)",
    ],
)
async def test_an_edited_row_is_named(tmp_path, edit):
    async with writing(tmp_path) as writer:
        await asyncio.gather(*(writer.commit(record()) for _ in range(3)))
    with closing(sqlite3.connect(tmp_path / "audit.db", isolation_level=None)) as connection:
        connection.execute(f"UPDATE records SET {edit} WHERE id = 2")
    for read in (AuditReader(tmp_path / "audit.db").events, lambda: stored(tmp_path)):
        with pytest.raises(ConfigError, match="audit record 2 was edited"):
            read()
