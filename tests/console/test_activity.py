"""The activity page's search, over HTTP."""

import asyncio
import re
import sqlite3
import time
from collections import Counter
from contextlib import closing
from datetime import UTC, datetime
from types import SimpleNamespace
from urllib.parse import urlencode

import pytest
from aiohttp import ClientSession

from mcpfw.admin.console import search
from tests.support.callers import AUDIENCE, bearer, serving_issuer
from tests.support.console import Visitor, plant_requests
from tests.support.credentials import github_token
from tests.support.defaults import POLICY, TOOLS
from tests.support.firewall import AUDIT_TOKEN, ISSUER_TOKEN, as_subprocess, prepare
from tests.support.messages import result, text
from tests.support.redis import redis_server
from tests.support.waiting import PATIENCE_SECONDS

MINUTE, DAY = 60_000, 86_400_000
PROGRESS = {"jsonrpc": "2.0", "method": "notifications/progress", "params": {"progressToken": 1, "progress": 1}}


async def auditor_of(fw):
    await (visitor := Visitor(fw)).sign_in(AUDIT_TOKEN)
    return visitor


@pytest.fixture
async def auditor(fw):
    now = int(time.time() * 1000)
    plant_requests(fw, [(now - 2 * DAY, "old", "deny"), (now - 5000, "rare", "deny")])
    plant_requests(fw, [(now, "search", "allow")] * 60)
    return await auditor_of(fw)


async def rows(auditor, query=""):
    """Each row's outcome and call."""
    assert (await auditor.get(f"/console/activity?{query}")).status == 200
    lines = (row.split("<td")[2:4] for row in auditor.text.split("<tr>")[2:])
    return [tuple(re.sub("^>|<.*?>", "", cell).strip() for cell in line) for line in lines]


async def listed(auditor, query):
    return [name for _, name in await rows(auditor, query)]


def totals(auditor):
    return {name: int(count) for name, count in re.findall(r"<dt>([^<]*)</dt><dd>([1-9]\d*)</dd>", auditor.text)}


def older(auditor):
    return re.search(r'\?([^"]*)">Older', auditor.text)[1].replace("&amp;", "&")


def edit(fw, statement, values=()):
    with closing(sqlite3.connect(fw.daemon.firewall.settings.audit_db_path)) as db, db:
        db.execute(statement, values)


async def test_filters_totals_and_pages(auditor):
    assert await listed(auditor, "show=deny") == ["rare"]
    assert await listed(auditor, "show=deny&period=7d") == ["rare", "old"]
    assert await listed(auditor, "tool=RAR&caller=NONYM&server=Def") == ["rare"]
    for query in ("caller=another", "server=other", "show=blocked", "tool=%27%20OR%201--"):
        assert await listed(auditor, query) == []
    assert await listed(auditor, "") == ["search"] * 50
    assert totals(auditor) == {"Allowed": 60, "Denied": 1}
    assert "cover only" not in auditor.text
    assert await listed(auditor, older(auditor)) == ["search"] * 10 + ["rare"]


async def test_a_filter_is_plain_text_in_any_case(fw, auditor):
    names = ["a%b", "a_b", "a*b", "a?b", "a[b", "a]b", "a^b", "a\\b", "aéb"]
    plant_requests(fw, [(int(time.time() * 1000), name, "deny") for name in names])
    for name in names:
        assert await listed(auditor, urlencode({"tool": name.upper()})) == [name]


async def test_a_period_and_a_date_range_are_exact(fw):
    now, march = int(time.time() * 1000), int(datetime(2025, 3, 1, tzinfo=UTC).timestamp() * 1000)
    times = {"before": march - 1, "first": march, "last": march + 2 * DAY - 1, "after": march + 2 * DAY}
    times |= {"outside": now - DAY - MINUTE, "inside": now - DAY + 5 * MINUTE}
    plant_requests(fw, [(at, name, "deny") for name, at in times.items()])
    auditor = await auditor_of(fw)
    assert await listed(auditor, "period=24h") == ["inside"]
    assert await listed(auditor, "from=2025-03-01&to=2025-03-02") == ["last", "first"]
    assert await listed(auditor, "to=2025-02-28") == ["before"]


async def test_a_search_that_is_cut_says_so_and_can_go_on(auditor, monkeypatch):
    monkeypatch.setattr(search, "ROW_BUDGET", 40)
    assert await listed(auditor, "tool=rare") == []
    assert "cover only" in auditor.text
    assert await listed(auditor, older(auditor)) == ["rare"]
    assert "Search older" not in auditor.text


async def test_a_bad_filter_is_named(auditor):
    for name in ("period", "show", "before", "upto", "from", "to", "ref"):
        assert (await auditor.get(f"/console/activity?{name}=x")).status == 400
        assert f"{name} must be" in auditor.text.lower()
    assert (await auditor.get(f"/console/activity/{'0' * 32}")).status == 404


@pytest.mark.parametrize("change", ["signals = 'x'", "created_ms = 'x'", "tool_name = CAST(x'ff' AS TEXT)"])
async def test_an_unreadable_record_points_to_verify(fw, auditor, change):
    edit(fw, f"UPDATE records SET {change} WHERE id = 60")
    assert (await auditor.get("/console/activity")).status == 503
    assert "mcpfw audit verify" in auditor.text


async def test_each_call_is_one_row_with_its_final_outcome(fw, upstream):
    await fw.client.call("search")
    await fw.client.call("shell")
    await fw.legacy.send({"jsonrpc": "2.0", "method": "notifications/initialized"})
    upstream.stream(PROGRESS, result(text(github_token())))
    await fw.client.call("read_file")
    upstream.stream(PROGRESS)  # it ends with no result, after a clean message
    await fw.client.call("get_report")
    upstream.reply(text("fine"))
    await fw.client.call("search")
    await fw.output_audit()
    edit(fw, "DELETE FROM records WHERE id = (SELECT max(id) FROM records)")
    auditor = await auditor_of(fw)
    assert (found := await rows(auditor)) == [
        ("No reply", "search"),
        ("Failed", "get_report"),
        ("Reply blocked", "read_file"),
        ("Allowed", "notifications/initialized"),
        ("Denied", "shell"),
        ("Allowed", "search"),
    ]
    assert totals(auditor) == Counter(outcome for outcome, _ in found)
    assert await listed(auditor, "show=blocked&caller=anon") == ["read_file"]


async def test_a_call_is_counted_once_when_its_reply_is_past_the_end_of_a_range(fw, upstream):
    upstream.reply(text(github_token()))
    await fw.client.call("search")
    assert await rows(await auditor_of(fw), "upto=2") == [("Reply blocked", "search")]


async def test_records_of_format_1_show_apart(fw, upstream):
    await fw.client.call("read_file")
    upstream.reply(text(github_token()))
    await fw.client.call("search")
    await fw.output_audit()
    edit(fw, "UPDATE records SET ref = NULL, server = NULL, caller = iif(kind = 'output', NULL, caller)")
    auditor = await auditor_of(fw)
    assert await rows(auditor) == [("Reply blocked", "search"), ("Allowed", "search"), ("Allowed", "read_file")]
    assert "from an earlier release" in auditor.text


async def test_a_decision_shows_at_once_and_its_id_finds_its_calls(fw):
    asked = [await fw.client.call(name) for name in ("send_email", "delete_file")]
    first, second = (reply.error["data"]["approval_id"] for reply in asked)
    await fw.operator(f"/v1/approvals/{first}/approve", ISSUER_TOKEN, {"approver": "on-call"})
    await (approver := Visitor(fw)).sign_in(ISSUER_TOKEN, name="lead")
    await approver.post(f"/console/approvals/{second}/deny")
    auditor = await auditor_of(fw)
    assert await rows(auditor, "show=approver") == [
        ("Denied by lead", "delete_file"),
        ("Approved by on-call", "send_email"),
    ]
    await fw.client.call("send_email")
    found = await rows(auditor, f"ref={first}")
    assert [outcome for outcome, _ in found] == ["Allowed", "Approved by on-call", "Needs approval"]
    assert await rows(auditor, f"ref={first[:8].upper()}") == found
    assert await listed(auditor, f"ref=(ref {asked[1].ref}).") == ["delete_file"]
    await auditor.get(f"/console/activity/{asked[1].ref}")
    assert "Denied by <bdi>lead" in auditor.text


async def test_a_call_that_a_grant_covers_shows_the_grant(fw):
    approval_id = (await fw.client.call("send_email")).error["data"]["approval_id"]
    body = {"approver": "on-call", "remember": {"scope": "tool", "minutes": 5}}
    await fw.operator(f"/v1/approvals/{approval_id}/approve", ISSUER_TOKEN, body)
    await fw.client.call("send_email", {"body": "another"})
    await (auditor := await auditor_of(fw)).get(f"/console/activity/{(await fw.audit())[0]['ref']}")
    assert "Covered by a grant" in auditor.text
    assert "Remembered by <bdi>on-call" in auditor.text


async def test_a_burst_is_counted_in_full_across_workers(upstream, tmp_path):
    environ = prepare(tmp_path, upstream.url, POLICY, TOOLS)
    async with ClientSession() as http, as_subprocess(http, tmp_path, environ, "--workers", "2") as fw:
        for _ in range(14):
            await asyncio.gather(*(fw.client.call(headers={"Origin": "https://other.example"}) for _ in range(100)))
        fw.daemon = SimpleNamespace(operator_url=fw.url)
        auditor = await auditor_of(fw)
        async with asyncio.timeout(PATIENCE_SECONDS):
            while "<dt>Denied</dt><dd>1,400<" not in auditor.text:
                await asyncio.sleep(0.2)
                await rows(auditor)


async def test_with_a_shared_store_the_pages_name_their_replica(firewall):
    async with redis_server() as redis:
        fw = await firewall(STATE_URL=redis.url)
        ref, auditor = (await fw.client.call("shell")).ref, await auditor_of(fw)
        for path in ("", f"/{ref}", f"/{'0' * 32}"):
            await auditor.get(f"/console/activity{path}")
            assert re.search("the audit of (one )?replica", auditor.text)


async def test_the_caller_filter_matches_a_label(firewall):
    async with serving_issuer() as issuer, asyncio.timeout(PATIENCE_SECONDS):
        fw = await firewall(JWT_ISSUER=issuer.url, JWT_AUDIENCE=AUDIENCE, JWT_LABEL_CLAIM="email")
        await fw.client.call("search", headers=bearer(issuer.token(sub="00u1", email="carol@example.com")))
        await fw.client.call("shell", headers=bearer(issuer.token(sub="00u2", email="dana@example.com")))
        while len(await fw.daemon.firewall.labels.of(["jwt:00u1", "jwt:00u2"])) < 2:
            await asyncio.sleep(0.01)
    auditor = await auditor_of(fw)
    assert [await listed(auditor, f"caller={part}") for part in ("CAROL", "00u2", "eli")] == [["search"], ["shell"], []]
