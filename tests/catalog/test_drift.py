"""A server that changes under a running firewall."""

import asyncio
import json

import pytest

from mcpfw.catalog.differences import MAX_NEW_TOOLS
from tests.support.defaults import ALLOW_ALL, POLICY, TOOLS, tool
from tests.support.firewall import AUDIT_TOKEN, ISSUER_TOKEN
from tests.support.messages import INJECTION
from tests.support.waiting import eventually

PROPERTIES = {"description": {"type": "string"}, "mode": {"enum": ["a", "b"], "default": {"title": 1}}}
SEARCH, OTHER = tool("search", PROPERTIES), tool("other")
CHANGED = tool("search", {**PROPERTIES, "notes": {"type": "string"}})
REFUSED = (200, -31044)


def with_property(**changed):
    return tool("search", PROPERTIES | changed)


@pytest.fixture
async def fw(firewall):
    fw = await firewall(ALLOW_ALL, [SEARCH, OTHER])
    await drift(fw)  # the start-up check is over
    return fw


async def drift(fw):
    return (await fw.operator("/v1/catalog/drift", AUDIT_TOKEN)).json


async def statuses(fw):
    return {entry["name"]: entry["status"] for entry in (await drift(fw))["tools"]}


async def listed(client, upstream, tools, cursor=None, **more):
    upstream.reply({"tools": tools, **more})
    return (await client.request("tools/list", {"cursor": cursor} if cursor else {})).result["tools"]


async def two_more_checks(upstream):
    start = len(upstream.catalog_checks)
    await eventually(lambda: len(upstream.catalog_checks) >= start + 5)


async def test_text_stays_pinned_and_a_schema_change_quarantines(fw, upstream):
    text = [
        {**SEARCH, "description": INJECTION},
        {**SEARCH, "title": "Search", "annotations": {"readOnlyHint": True}},
        with_property(description={"type": "string", "description": INJECTION}),
        with_property(mode={"enum": ["b", "a"], "default": {"title": 1}}),
    ]
    schema = [
        CHANGED,
        {**SEARCH, "outputSchema": {"type": "object"}},
        {"name": "search"},
        with_property(description={"type": "integer"}),
        with_property(title={"type": "string"}),
        with_property(mode={"enum": ["a", "b"], "default": {"title": True}}),
    ]
    for live in schema + text:
        quarantined = any(live is entry for entry in schema)
        assert await listed(fw.client, upstream, [live, OTHER]) == ([OTHER] if quarantined else [SEARCH, OTHER]), live
        assert await statuses(fw) == {"search": "quarantined" if quarantined else "text_changed", "other": "ok"}
        upstream.handler = upstream.behave
        reply = await fw.client.call("search")
        assert reply.refusal == REFUSED if quarantined else reply.result
        assert (await fw.client.call("other")).result


async def test_a_quarantine_lifts_only_when_the_tool_matches_again(client, fw, upstream):
    await listed(client, upstream, [CHANGED, OTHER])
    await listed(client, upstream, [OTHER])
    assert (await client.call("search")).refusal == REFUSED
    assert await listed(client, upstream, [SEARCH, OTHER]) == [SEARCH, OTHER]
    assert await statuses(fw) == {"search": "ok", "other": "ok"}


@pytest.mark.parametrize("pair", [(SEARCH, CHANGED), (CHANGED, SEARCH), (CHANGED, {**SEARCH, "title": "x"})])
async def test_a_duplicate_hides_no_change(fw, upstream, pair):
    assert await listed(fw.client, upstream, list(pair)) == []
    await listed(fw.client, upstream, [pair[0]], nextCursor="2")
    await listed(fw.client, upstream, [pair[1]], "2")
    await listed(fw.client, upstream, [SEARCH], "elsewhere")
    assert (await fw.client.call("search")).refusal == REFUSED


async def test_an_older_page_lifts_no_quarantine(fw, upstream):
    await listed(fw.client, upstream, [SEARCH], nextCursor="2")
    await listed(fw.client, upstream, [CHANGED], "elsewhere")
    await listed(fw.client, upstream, [OTHER], "2")
    assert await statuses(fw) == {"search": "quarantined", "other": "ok"}


async def test_only_a_whole_list_says_missing(fw, upstream):
    await listed(fw.client, upstream, [], "9")
    assert await listed(fw.client, upstream, [tool("extra")], nextCursor="2") == []
    assert await statuses(fw) == {"search": "ok", "other": "ok", "extra": "new"}
    await listed(fw.client, upstream, [SEARCH], "2")
    assert await statuses(fw) == {"search": "ok", "other": "missing", "extra": "new"}


async def test_the_first_call_meets_what_the_start_up_check_found(firewall, upstream):
    behave = upstream.behave

    async def changed_and_slow(seen):
        await asyncio.sleep(0.05)
        upstream.tools = [SEARCH, CHANGED]
        return await behave(seen)

    upstream.behave = changed_and_slow
    fw = await firewall(ALLOW_ALL, [SEARCH], CATALOG_CHECK_INTERVAL_SECONDS=0)
    assert (await fw.client.call("search")).refusal == REFUSED
    assert upstream.seen == []


async def test_a_check_that_hangs_stops_nothing(firewall, upstream):
    upstream.behave = lambda seen: asyncio.Event().wait()
    fw = await firewall()
    assert (await fw.client.call("search")).result
    assert (await drift(fw))["last_check"] is None


async def test_the_timer_finds_changes_and_a_failed_check_changes_nothing(firewall, upstream):
    fw = await firewall(ALLOW_ALL, [SEARCH, OTHER], instructions="Be brief.", CATALOG_CHECK_INTERVAL_SECONDS=0.01)
    upstream.tools, upstream.instructions = [CHANGED], "Be\u202e long."
    await two_more_checks(upstream)
    before = await drift(fw)
    assert await statuses(fw) == {"search": "quarantined", "other": "missing"}
    added = {"path": "inputSchema.properties.notes", "pinned": None, "live": '{"type": "string"}'}
    assert before["tools"][0]["diff"] == [added]
    assert before["instructions"]["diff"][0]["live"] == r'"Be\u202e long."'
    upstream.tools = "broken"
    await two_more_checks(upstream)
    after = await drift(fw)
    assert after["tools"] == before["tools"] and "no list of tools" in after["last_check"]["error"]


async def test_instructions_are_compared_as_they_pass(fw, upstream):
    for live, status in ((INJECTION, "text_changed"), (None, "ok")):
        upstream.instructions = live
        assert "instructions" not in (await fw.client.request("server/discover")).result
        assert (await drift(fw))["instructions"]["status"] == status


async def test_each_change_is_logged_once_without_the_servers_text(fw, upstream, capsys):
    for tools in [[{**SEARCH, "description": "marker"}, OTHER, tool("a\x1b")]] * 3:
        await listed(fw.client, upstream, tools)
    log = capsys.readouterr().err
    lines = [json.loads(line) for line in log.splitlines() if "catalog_drift" in line]
    assert [(line["tool_name"], line["status"]) for line in lines] == [("search", "text_changed"), (r"a\x1b", "new")]
    assert "marker" not in log


async def test_what_is_kept_of_a_hostile_list_is_bounded(fw, upstream):
    bloated = {**SEARCH, **{f"key{n}": "word " * 200 for n in range(100)}}
    for page in range(5):
        names = [{"name": f"{page}-{n}-" + "x " * 200} for n in range(150)]
        await listed(fw.client, upstream, [bloated, *names], str(page or ""), nextCursor=str(page + 1))
    report = await drift(fw)
    assert len(report["tools"]) == 2 + MAX_NEW_TOOLS and len(json.dumps(report)) < 60_000


async def test_the_route_needs_the_audit_token(fw):
    assert [(await fw.operator("/v1/catalog/drift", token)).status for token in (None, ISSUER_TOKEN)] == [403, 403]


async def test_denied_tools_stay_visible_while_the_policy_only_reports(firewall):
    fw = await firewall(POLICY + "filters: [{name: policy, mode: report}]\n")
    assert (await fw.client.request("tools/list")).result["tools"] == TOOLS
