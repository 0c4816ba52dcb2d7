"""The six invariants, seen from outside."""

import asyncio
import gzip
import sqlite3
from collections import Counter
from contextlib import closing, contextmanager

import pytest
from aiohttp import web

from tests.support.credentials import github_token, noise
from tests.support.firewall import AUDIT_TOKEN, ISSUER_TOKEN, SIGNING_KEY
from tests.support.messages import INJECTION, encode, error, event, progress, result, text, tool_call
from tests.support.upstream import ABORT, FOREVER
from tests.support.waiting import eventually

EMAIL = tool_call("send_email", {"to": "a@example.com"})
DONE = encode(result(text("a complete reply")))


@contextmanager
def audit_store_broken(fw):
    """Make every insert fail, whatever the tables are called."""
    with closing(sqlite3.connect(fw.folder / "data/audit.db", isolation_level=None)) as db:
        tables = [row[0] for row in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        tables = [table for table in tables if not table.startswith("sqlite_")]
        for table in tables:
            db.execute(f"CREATE TRIGGER no_{table} BEFORE INSERT ON {table} BEGIN SELECT RAISE(ABORT, 'full'); END")
        yield
        for table in tables:
            db.execute(f"DROP TRIGGER no_{table}")


class TestFailClosed:
    async def test_a_call_that_cannot_be_audited_is_refused(self, fw, upstream):
        with audit_store_broken(fw):
            assert (await fw.client.call()).refusal == (503, -31052)
        assert upstream.seen == []
        assert "result" in (await fw.client.call()).json

    @pytest.mark.parametrize(
        ("steps", "headers"),
        [
            ([DONE, 0.05, ABORT], {}),
            ([DONE, 0.05, ABORT], {"Content-Length": "9999"}),
            ([DONE], {"Content-Encoding": "gzip"}),
            ([gzip.compress(DONE, mtime=0)[:-12]], {"Content-Encoding": "gzip"}),
            ([DONE], {"Content-Encoding": "made-up"}),
        ],
        ids=["cut off", "short of its length", "not gzip", "cut gzip", "unknown encoding"],
    )
    async def test_a_body_that_cannot_be_read_is_not_passed(self, fw, upstream, steps, headers):
        upstream.stream(*steps, content_type="application/json", headers=headers)
        reply = await fw.client.call()
        assert reply.refusal in [(502, -32046), (502, -31050)]
        assert b"complete" not in reply.body

    async def test_the_end_of_a_long_reply_is_inspected(self, fw, upstream):
        upstream.reply(text("lorem ipsum " * 21_000 + github_token()))
        assert (await fw.client.call()).blocked_for == ["github_token"]


class TestWhatWasCheckedIsWhatIsSent:
    async def test_a_request_goes_up_as_its_original_bytes(self, client, upstream):
        call = client.tool_call("search", {"query": "é", "n": 2**70 + 1, "price": 1.5})
        body = b" " + encode(call).replace(b"1.5", b"1.50e0").replace(b", ", b" ,\r\n\t") + b"\n"
        await client.send(call, body=body)
        assert upstream.last.body == body

    async def test_a_reply_comes_down_as_its_original_bytes(self, client, upstream):
        body = rb'{ "result":{"b":1.0E2, "a":"\u00e9\/"} , "id":1,"jsonrpc":"2.0" }'
        upstream.send(body)
        assert (await client.call()).body == body
        stream = event(progress()) + b"id:e-1\nevent:message\ndata:" + body + b"\n\n"
        upstream.stream(stream)
        assert (await client.call()).body == stream

    async def test_a_charset_cannot_make_either_side_read_other_text(self, fw, upstream):
        upstream.send(DONE, content_type="application/json; charset=utf-7")
        assert "utf-7" not in (await fw.client.call()).headers["Content-Type"]
        await fw.client.call(headers={"Content-Type": "application/json; charset=utf-7"})
        assert not any("utf-7" in seen.headers["Content-Type"] for seen in upstream.seen)

    async def test_a_compressed_request_is_not_sent_unchecked(self, fw, upstream):
        body = gzip.compress(encode(fw.legacy.tool_call("shell")))
        assert "error" in (await fw.legacy.send(headers={"Content-Encoding": "gzip"}, body=body)).json
        assert upstream.seen == []

    @pytest.mark.parametrize("method", ["GET", "DELETE"])
    async def test_an_unchecked_body_does_not_ride_along(self, fw, upstream, method):
        await fw.legacy.send(fw.legacy.tool_call("shell"), {"Mcp-Session-Id": "session-1"}, method=method)
        assert not any(seen.body for seen in upstream.seen)


class TestNoByteBeforeItsVerdict:
    @pytest.mark.parametrize("as_stream", [False, True])
    async def test_the_clean_start_of_a_blocked_message_never_leaves(self, fw, upstream, as_stream):
        leak = result(text("harmless " * 1000 + github_token()))
        body = event(progress()) + event(leak) if as_stream else encode(leak)
        content_type = "text/event-stream" if as_stream else "application/json"
        upstream.stream(body[:-30], 0.1, body[-30:], content_type=content_type)
        reply = await fw.client.call()
        assert reply.blocked_for == ["github_token"]
        assert b"harmless" not in reply.body

    async def test_an_unfinished_event_never_leaves(self, fw, upstream):
        upstream.stream(progress(), event(result(text(github_token())))[:-2])
        assert github_token().encode() not in (await fw.client.call()).body

    @pytest.mark.parametrize("content_type", ["application/json", "text/event-stream"])
    async def test_the_limit_does_not_wait_for_the_end_of_the_message(self, firewall, upstream, content_type):
        fw = await firewall(MAX_RESPONSE_BYTES=1024)
        upstream.stream(b"data: " + b"x" * 1100, FOREVER, content_type=content_type)
        assert (await fw.client.call()).blocked_for == ["response_too_large"]
        await eventually(lambda: upstream.last.hung_up)


class TestAtMostOnce:
    async def test_thirty_concurrent_uses_of_a_receipt_give_one_call(self, fw, upstream):
        receipt = await fw.approve(EMAIL)
        replies = await asyncio.gather(*(fw.client.send(EMAIL, receipt) for _ in range(30)))
        assert Counter(reply.json.get("error", {}).get("code") for reply in replies) == {None: 1, -31043: 29}
        assert len(upstream.seen) == 1

    async def test_a_call_is_not_resent_when_a_pooled_connection_drops(self, fw, upstream):
        async def drop(seen):
            seen.request.transport.close()
            return web.Response()

        await fw.client.call()
        upstream.handler = drop
        receipt = await fw.approve(EMAIL)
        assert (await fw.client.send(EMAIL, receipt)).refusal == (502, -31050)
        assert (await fw.client.send(EMAIL, receipt)).refusal == (200, -31043)
        assert [seen.json["params"]["name"] for seen in upstream.seen] == ["search", "send_email"]


async def test_a_dispatched_call_is_audited_and_its_receipt_spent_even_after_kill_9(firewall, upstream):
    async def kill_the_firewall(seen):
        killed.process.kill()
        await killed.process.wait()
        return web.Response()

    killed = await firewall(subprocess=True)
    upstream.handler = kill_the_firewall
    receipt = await killed.approve(EMAIL)
    await asyncio.gather(killed.client.send(EMAIL, receipt), return_exceptions=True)
    await killed.process.wait()

    restarted = await firewall(folder=killed.folder)
    record = (await restarted.audit())[0]
    assert (record["method"], record["tool_name"]) == ("tools/call", "send_email")
    assert (await restarted.client.send(EMAIL, receipt)).refusal == (200, -31043)
    assert len(upstream.seen) == 1


async def test_no_payload_is_in_any_file_log_or_audit_record(firewall, upstream):
    marker, upstream_token = "payload-marker", noise(30)
    fw = await firewall(subprocess=True, UPSTREAM_BEARER_TOKEN=upstream_token)
    client = fw.client.with_headers({"Authorization": f"Bearer {marker}"})
    email = tool_call("send_email", {"body": f"{INJECTION} {marker}"})
    receipt = await fw.approve(email)
    await client.send(email, receipt)
    await client.send(email, receipt)
    await client.call("search", {"query": marker}, id=marker)
    await client.call("search", {"limit": marker})
    await client.call("search", {marker: {"password": marker}})
    await client.call("read_file", {"path": f"/etc/{marker}"})
    await client.call("get_report", {"region": marker}, headers={"Mcp-Param-Region": f"{marker}-2"})
    await client.request("resources/read", {"uri": f"note://{marker}"})
    await client.request("resources/read", {"uri": f"file:///etc/{marker}"})
    await client.send(body=f'{{"{marker}": 1, "{marker}": 2}}'.encode())
    await client.send(body=marker.encode())
    for body in (result(text(f"{marker} {github_token()}")), error(marker), f"{{{marker}".encode()):
        upstream.send(body)
        await client.call()

    records = await fw.audit() + await fw.output_audit()
    assert len(records) >= 15
    await eventually(lambda: len(fw.logs("decision")) >= 12)
    kept = str(records).encode() + b"".join(path.read_bytes() for path in fw.folder.rglob("*") if path.is_file())
    private = [marker, github_token(), *receipt.values(), upstream_token, ISSUER_TOKEN, AUDIT_TOKEN, SIGNING_KEY]
    assert [value for value in private if value.encode() in kept] == []
