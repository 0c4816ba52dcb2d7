"""What a remembered approval covers, and what it does not."""

import asyncio

import pytest

from mcpfw.approvals import grants as stored_grants
from mcpfw.approvals.receipts import Receipts
from tests.approvals.people import DENIED, REQUIRED, code, decide, on_both_stores, waiting
from tests.approvals.remembering import (
    BOB,
    EVE,
    POLICY,
    TOOLS,
    grant,
    grants,
    held,
    passes,
    remember,
    revoke,
    status,
    until_waiting,
)
from tests.support.callers import add_key
from tests.support.firewall import AUDIT_TOKEN, ISSUER_TOKEN
from tests.support.fleet import Entry, at
from tests.support.waiting import PATIENCE_SECONDS


@pytest.fixture
def start(state_url, firewall):
    return lambda policy=POLICY, **settings: firewall(policy, TOOLS, STATE_URL=state_url, **settings)


@pytest.fixture
async def marked(fw):
    assert await passes(fw.client, "fetch")
    return fw


@pytest.fixture
def spent(monkeypatch):
    """The nonce of each receipt that is used."""
    nonces, consume = [], Receipts.consume

    async def noting(receipts, claims):
        await consume(receipts, claims)
        nonces.append(claims.nonce)

    monkeypatch.setattr(Receipts, "consume", noting)
    return nonces


@on_both_stores
async def test_twenty_edits_need_one_approval(fw, upstream, version, spent):
    client = fw.speaking(version)
    grant_id = await grant(fw, client, "edit", {"n": 0})
    assert all([await passes(client, "edit", {"n": n}) for n in range(1, 20)])
    assert len(upstream.seen) == len(set(spent)) == 20
    allowed = [event for event in await fw.audit() if event["decision"] == "allow"]
    assert [event["approved_by"] for event in allowed] == ["ana"] * 20
    assert all(event["reasons"][-2:] == ["remembered approval", f"grant {grant_id} by ana"] for event in allowed[:19])
    granted, approved = await fw.operator_audit()
    assert (approved["action"], granted["action"], granted["actor"]) == ("approve", "grant", "ana")
    assert (granted["approval_id"], granted["tool_name"]) == (approved["approval_id"], "edit")
    assert granted["reasons"][:2] == [f"grant: {grant_id}", "scope: tool"]


@on_both_stores
async def test_calls_that_already_wait_need_no_decision_of_their_own(start, upstream, spent):
    fw = await start(APPROVAL_WAIT_SECONDS=PATIENCE_SECONDS)
    edits = [asyncio.create_task(fw.client.call("edit", {"n": n})) for n in range(8)]
    entries = await until_waiting(fw, 8)
    other = asyncio.create_task(fw.client.call("edit", {"large": True}))
    await until_waiting(fw, 9)
    await remember(fw, entries[3]["id"])
    assert [code(reply) for reply in await asyncio.gather(*edits)] == [None] * 8
    assert len(upstream.seen) == len(spent) == 8
    assert [(await status(fw, entry["id"]))["status"] for entry in entries] == ["used"] * 8
    (left,) = await waiting(fw)
    await decide(fw, left["id"], "deny")
    assert code(await other) == DENIED


async def test_a_call_that_joins_the_queue_just_after_a_grant_does_not_wait(fw, monkeypatch):
    first, queue = await held(fw.client, "edit", {"n": 0}), fw.daemon.firewall.approvals.queue
    join = queue.join

    async def late(*arguments):
        await remember(fw, first)
        return await join(*arguments)

    monkeypatch.setattr(queue, "join", late)
    assert await passes(fw.client, "edit", {"n": 1})
    assert await waiting(fw) == []


async def test_a_denial_reaches_its_call_though_a_grant_covers_it(fw):
    await decide(fw, await held(fw.client, "edit", {"n": 1}), "deny")
    await grant(fw, fw.client, "edit")
    assert code(await fw.client.call("edit", {"n": 1})) == DENIED


@on_both_stores
async def test_a_tool_grant_answers_only_its_own_reasons(fw):
    await grant(fw, fw.client, "edit")
    for argument in ("large", "shared", "hook"):
        assert not await passes(fw.client, "edit", {argument: 1})
    await grant(fw, fw.client, "edit", {"large": 2})
    assert await passes(fw.client, "edit", {"large": 3})
    # Their records name only the rule `large`.
    assert not await passes(fw.client, "edit", {"large": 3, "shared": 1})
    assert not await passes(fw.client, "edit", {"large": 3, "hook": 1})
    offer = (await waiting(fw))[-2]["remember"]
    assert offer["reasons"][:2] == ["rules: large", "rules: shared"]


@on_both_stores
async def test_a_tool_grant_never_lifts_flow_control(fw):
    await grant(fw, fw.client, "send", BOB)
    await grant(fw, fw.client, "wipe")
    await fw.client.call("fetch")
    assert await passes(fw.client, "send", {"to": "ops@example.com"})
    assert not await passes(fw.client, "send", BOB)
    assert not await passes(fw.client, "wipe")
    assert (await waiting(fw))[-1]["remember"]["scopes"] == []


@on_both_stores
async def test_grants_keep_to_their_caller_and_a_tool_grant_to_its_server_and_tool(
    fleet, upstream, state_url, tmp_path
):
    upstream.tools, callers = TOOLS, tmp_path / "callers.yaml"
    keys = {name: add_key(callers, name) for name in ("mine", "other")}
    servers = {name: Entry({"url": upstream.url}, TOOLS) for name in "ab"}
    fw = await fleet(servers, POLICY, CALLERS_PATH=callers, STATE_URL=state_url)
    a, b, other = (
        at(fw, server).with_headers(keys[name]) for server, name in zip("aba", [*["mine"] * 2, "other"], strict=True)
    )
    await grant(fw, a, "edit")
    assert [await passes(client, "edit", {"n": 1}) for client in (a, b, other)] == [True, False, False]
    assert not await passes(a, "Write")
    assert await passes(a, "fetch") and await passes(other, "fetch")
    await grant(fw, a, "post", BOB, scope="destination")
    assert [await passes(client, "post", BOB | {"n": 1}) for client in (a, b, other)] == [True, True, False]


@on_both_stores
async def test_a_held_call_shows_why_and_where(marked):
    await held(marked.client, "post", {"to": ["ops@example.com", "Bob <bob@partner.example>"]})
    await held(marked.client, "edit")
    post, edit = await waiting(marked)
    assert "read outside text with fetch" in post["explanation"]
    assert post["destinations"] == ["bob@partner.example"]
    assert post["remember"] == {"scopes": ["destination"], "max_minutes": 480, "reasons": [], "note": ""}
    assert (edit["explanation"], edit["destinations"], edit["remember"]["scopes"]) == ("", [], ["tool"])


@on_both_stores
async def test_every_destination_must_be_remembered(marked):
    fw, both = marked, {"to": [BOB["to"], EVE["to"]]}
    await grant(fw, fw.client, "post", BOB, scope="destination")
    assert await passes(fw.client, "post", BOB | {"body": "again"})
    for arguments in (both, BOB | {"body": "see https://outside.example/x"}, {"to": [BOB["to"], {}]}, {}):
        assert not await passes(fw.client, "post", arguments)
    await grant(fw, fw.client, "post", EVE, scope="destination", approver="bo")
    assert await passes(fw.client, "post", both)
    assert [reason.split()[-1] for reason in (await fw.audit())[0]["reasons"][-2:]] == ["ana", "bo"]
    assert [each["destinations"] for each in await grants(fw)] == [[BOB["to"]], [EVE["to"]]]


@on_both_stores
@pytest.mark.parametrize("scope", ["tool", "destination", ["tool", "destination"]], ids=str)
async def test_a_call_that_the_policy_and_flow_control_hold_needs_both_grants(marked, scope):
    await held(marked.client, "send", BOB)
    offer = (await waiting(marked))[0]["remember"]
    assert offer["scopes"] == ["tool", "destination"] and "unless you remember both" in offer["note"]
    await grant(marked, marked.client, "send", BOB, scope=scope)
    assert await passes(marked.client, "send", BOB | {"n": 1}) == isinstance(scope, list)
    assert not await passes(marked.client, "send", EVE)


@pytest.mark.parametrize(
    ("limits", "tool", "arguments", "terms", "why"),
    [
        ("{}", "edit", {"hook": 1}, {}, "always asks (rules: hooks"),
        ("{}", "edit", {}, {"scope": "destination"}, "not held for an unknown destination"),
        ("{}", "edit", {}, {"scope": ["tool", "destination"]}, "not held for an unknown destination"),
        ("{}", "post", BOB, {}, "use the scope destination"),
        ("{}", "post", {}, {"scope": "destination"}, "always asks (flow: no destination)"),
        ("{}", "edit", {}, {"minutes": 481}, "remember.max_minutes (480)"),
        ("{max_minutes: 10}", "edit", {}, {}, "remember.max_minutes (10)"),
        ("{max_minutes: 0}", "edit", {}, {}, "remember.max_minutes is 0"),
        ("{never: [write]}", "Write", {}, {}, "remember.never"),
        ("{never: [post]}", "post", BOB, {"scope": "destination"}, "remember.never"),
    ],
)
async def test_what_cannot_be_remembered_is_not_approved(start, limits, tool, arguments, terms, why):
    fw = await start(f"{POLICY}remember: {limits}")
    await fw.client.call("fetch")
    entry = await held(fw.client, tool, arguments)
    reply = await remember(fw, entry, **terms)
    assert reply.status == 400 and why in reply.json["error"]
    assert (await held(fw.client, tool, arguments), await grants(fw), await fw.operator_audit()) == (entry, [], [])


async def test_bad_requests_to_remember_decide_nothing(fw):
    entry, good = await held(fw.client, "edit"), {"scope": "tool", "minutes": 5}
    scopes = [{"scope": scope} for scope in ("all", [], [{}], None)]
    lengths = [{"minutes": minutes} for minutes in (0, -1, "5", True, None, 10**30)]
    for bad in (True, {}, {"scope": "tool"}, *(good | change for change in [*scopes, *lengths, {"more": 1}])):
        assert await decide(fw, entry, remember=bad) == 400, bad
    assert await decide(fw, entry, "deny", remember=good) == 400
    assert await decide(fw, entry, token=AUDIT_TOKEN, remember=good) == 403
    assert await decide(fw, entry, "deny") == 200
    assert await decide(fw, entry, remember=good) == 404
    assert await grants(fw) == []


async def test_a_remembered_destination_does_not_cover_a_tool_that_always_asks(start):
    fw = await start(
        POLICY.replace("[fetch, post]", "[fetch, post, send]").replace(" send, wipe", " wipe")
        + "remember: {never: [send]}"
    )
    await fw.client.call("fetch")
    await grant(fw, fw.client, "post", BOB, scope="destination")
    assert not await passes(fw.client, "send", BOB)
    assert (await waiting(fw))[0]["remember"]["scopes"] == []


async def test_only_a_tools_call_has_the_scope_tool(start):
    fw = await start("rules: [{id: lists, methods: [tools/list], decision: require_approval}]")
    entry = (await fw.client.request("tools/list")).error["data"]["approval_id"]
    assert (await remember(fw, entry)).status == 400


@on_both_stores
@pytest.mark.parametrize("cap", ["MAX_GRANTS", "MAX_GRANTS_PER_CALLER"])
async def test_grants_are_bounded(fw, monkeypatch, cap):
    monkeypatch.setattr(stored_grants, cap, 1)
    await grant(fw, fw.client, "edit")
    reply = await remember(fw, await held(fw.client, "Write"))
    assert reply.status == 400 and "too many" in reply.json["error"]
    assert len(await waiting(fw)) == 1


async def test_a_dry_run_and_an_allowed_call_do_not_read_grants(fw, monkeypatch, spent):
    await grant(fw, fw.client, "edit")
    monkeypatch.setattr(stored_grants.Grants, "covering", None)
    assert (await fw.evaluate(fw.client.tool_call("edit", {})))["decision"] == "approval_required"
    assert await passes(fw.client, "post")
    assert len(spent) == 1


async def test_only_approvers_see_grants_and_statuses(fw):
    for path in ("/v1/grants", f"/v1/approvals/{await held(fw.client, 'edit')}"):
        assert [(await fw.operator(path, token)).status for token in (None, AUDIT_TOKEN, ISSUER_TOKEN)] == [
            403,
            403,
            200,
        ]


async def test_the_approver_is_offered_only_what_no_grant_answers(start):
    fw = await start()
    assert await passes(fw.client, "fetch")
    await held(fw.client, "wipe")
    assert "will ask again (flow: guarded tool)" in (await waiting(fw))[-1]["remember"]["note"]
    await grant(fw, fw.client, "send", BOB, scope=["tool", "destination"])
    await held(fw.client, "send", {"to": [BOB["to"], EVE["to"]]})
    entry = (await waiting(fw))[-1]
    assert (entry["destinations"], entry["remember"]["scopes"]) == ([EVE["to"]], ["destination"])


async def test_a_later_round_of_a_covered_call_needs_the_grant_too(start, upstream):
    fw, answer = await start(), {"q": {"action": "accept"}}
    grant_id = await grant(fw, fw.client, "edit", {"path": "a"})
    upstream.reply({"resultType": "input_required", "inputRequests": {"q": {}}, "requestState": "s"})
    assert await passes(fw.client, "edit")
    assert code(await fw.client.call("edit", requestState="s", inputResponses=answer)) is None
    assert upstream.last.json["params"]["inputResponses"] == answer
    await revoke(fw, grant_id)
    assert code(await fw.client.call("edit", requestState="s", inputResponses=answer)) == REQUIRED


async def test_a_grant_does_not_lift_a_default_that_applies_because_of_a_mark(start):
    fw = await start("""
default_decision: require_approval
tools: {allow: [fetch]}
rules: [{id: clean, tools: [edit], when: "!flow.untrusted", decision: allow}]
flow: {untrusted: [fetch]}
""")
    assert await passes(fw.client, "edit") and await passes(fw.client, "fetch")
    assert (await remember(fw, await held(fw.client, "edit"))).status == 400
