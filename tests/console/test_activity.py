import re
import sqlite3
import time
from contextlib import closing

import pytest

from mcpfw.admin.console import search
from tests.support.console import Visitor, plant_requests
from tests.support.firewall import AUDIT_TOKEN


@pytest.fixture
async def auditor(fw):
    now = int(time.time() * 1000)
    plant_requests(fw, [(now - 2 * 86_400_000, "old", "deny"), (now - 5000, "rare", "deny")])
    plant_requests(fw, [(now, "search", "allow")] * 60)
    visitor = Visitor(fw)
    await visitor.sign_in(AUDIT_TOKEN)
    return visitor


async def listed(auditor, query):
    assert (await auditor.get(f"/console/activity?{query}")).status == 200
    return re.findall(r"<td><code>(\w+)</code>", auditor.text)


def older(auditor):
    return re.search(r"before=\d+", auditor.text)[0]


async def test_filters_totals_and_pages(auditor):
    assert await listed(auditor, "show=deny") == ["rare"]
    assert await listed(auditor, "show=deny&period=7d") == ["rare", "old"]
    assert await listed(auditor, "tool=rare&caller=anonymous") == ["rare"]
    for query in ("caller=another", "show=output", "tool=%27%20OR%201--"):
        assert await listed(auditor, query) == []
    assert await listed(auditor, "") == ["search"] * 50
    assert re.findall(r"<dd>(\d+)</dd>", auditor.text) == ["60", "0", "1"]
    assert "cover only" not in auditor.text
    assert await listed(auditor, older(auditor)) == ["search"] * 10 + ["rare"]


async def test_a_search_that_is_cut_says_so_and_can_go_on(auditor, monkeypatch):
    monkeypatch.setattr(search, "ROW_BUDGET", 40)
    assert await listed(auditor, "tool=rare") == []
    assert "The search stopped" in auditor.text
    assert "cover only" in auditor.text
    assert await listed(auditor, f"tool=rare&{older(auditor)}") == ["rare"]
    assert "The search stopped" not in auditor.text


async def test_a_bad_filter_is_named(auditor):
    for name in ("period", "show", "before"):
        assert (await auditor.get(f"/console/activity?{name}=x")).status == 400
        assert f"{name} must be" in auditor.text


@pytest.mark.parametrize("edit", ["signals = 'x'", "created_ms = 'x'", "tool_name = CAST(x'ff' AS TEXT)"])
async def test_an_unreadable_record_points_to_verify(fw, auditor, edit):
    with closing(sqlite3.connect(fw.daemon.firewall.settings.audit_db_path)) as db, db:
        db.execute(f"UPDATE records SET {edit} WHERE id = 60")
    assert (await auditor.get("/console/activity")).status == 503
    assert "mcpfw audit verify" in auditor.text
