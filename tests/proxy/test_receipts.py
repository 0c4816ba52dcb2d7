"""A receipt opens the one call that was approved."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.credentials import noise
from tests.support.defaults import POLICY, TOOLS, tool
from tests.support.firewall import SIGNING_KEY
from tests.support.messages import tool_call

ARGUMENTS = {"to": "a@example.com", "body": "Hello", "order": 2**70}
EMAIL = tool_call("send_email", ARGUMENTS)
INVALID, USED = (200, -31041), (200, -31043)


async def test_a_receipt_opens_one_call(fw, client, upstream):
    call = client.tool_call("send_email", ARGUMENTS)
    receipt = await fw.approve(call)
    assert "result" in (await client.send(call, receipt)).json
    assert (await client.send(call, receipt)).refusal == USED
    assert [seen.json for seen in upstream.seen] == [call]


async def test_the_id_the_meta_and_the_order_of_keys_may_change(fw):
    retry = tool_call("send_email", dict(reversed(ARGUMENTS.items())), id="retry", _meta={"progressToken": 9})
    assert "result" in (await fw.client.send(retry, await fw.approve(EMAIL))).json


@pytest.mark.parametrize(
    "other",
    [
        tool_call("delete_file", ARGUMENTS),
        tool_call("send_email", {**ARGUMENTS, "to": "b@example.com"}),
        tool_call("send_email", {**ARGUMENTS, "cc": None}),
        tool_call("send_email", {**ARGUMENTS, "order": 2**70 + 1}),
    ],
    ids=["tool", "value", "extra argument", "big integer"],
)
async def test_another_call_neither_passes_nor_spends_the_receipt(fw, upstream, other):
    receipt = await fw.approve(EMAIL)
    assert (await fw.client.send(other, receipt)).refusal == INVALID
    assert upstream.seen == []
    assert "result" in (await fw.client.send(EMAIL, receipt)).json


async def test_a_receipt_is_bound_to_its_caller(fw):
    assert (await fw.client.send(EMAIL, await fw.approve(EMAIL, caller="another-agent"))).refusal == INVALID
    assert "result" in (await fw.client.send(EMAIL, await fw.approve(EMAIL, caller="anonymous"))).json


@pytest.mark.parametrize("change", ["nothing", "policy", "catalog", "upstream", "key"])
async def test_a_receipt_is_bound_to_the_configuration(fw, firewall, upstream, change):
    changes = {
        "policy": {"policy": POLICY.replace("[shell]", "[shell, exec]")},
        "catalog": {"tools": [*TOOLS, tool("get_more")]},
        "upstream": {"UPSTREAM_MCP_URL": f"{upstream.url}/other"},
        "key": {"APPROVAL_SIGNING_KEY": noise(65)},
    }
    changed = await firewall(folder=fw.folder, **changes.get(change, {}))
    reply = await changed.client.send(EMAIL, await fw.approve(EMAIL))
    assert "result" in reply.json if change == "nothing" else reply.refusal == INVALID


@pytest.mark.parametrize("hours_left", [1, -1])
async def test_the_previous_key_works_until_it_expires(fw, firewall, upstream, hours_left):
    rotated = await firewall(
        folder=fw.folder,
        APPROVAL_SIGNING_KEY=noise(65),
        APPROVAL_PREVIOUS_SIGNING_KEY=SIGNING_KEY,
        APPROVAL_PREVIOUS_KEY_EXPIRES_AT=(datetime.now(UTC) + timedelta(hours=hours_left)).isoformat(),
    )
    await rotated.client.send(EMAIL, await fw.approve(EMAIL))
    assert len(upstream.seen) == (hours_left > 0)


async def test_a_receipt_expires(fw):
    receipt = await fw.approve(EMAIL, ttl_seconds=1)
    await asyncio.sleep(2.05)  # Expiry is kept in whole seconds.
    assert (await fw.client.send(EMAIL, receipt)).refusal == INVALID


async def test_no_altered_receipt_passes(firewall, upstream):
    fw = await firewall(MAX_REQUESTS_PER_MINUTE=0)
    (receipt,) = (await fw.approve(EMAIL)).values()
    flipped = [receipt[:at] + ("B" if letter == "A" else "A") + receipt[at + 1 :] for at, letter in enumerate(receipt)]
    for altered in ["", "é", "...", receipt[:-4], *flipped[:-1:7]]:
        assert (await fw.client.send(EMAIL, {"X-Human-Approval": altered})).refusal == INVALID
    assert upstream.seen == []


async def test_respelling_a_spent_receipt_does_not_revive_it(fw, upstream):
    (receipt,) = (await fw.approve(EMAIL)).values()
    for spelling in (receipt, receipt + "=", receipt[:-1] + chr(ord(receipt[-1]) + 1), receipt.upper()):
        await fw.client.send(EMAIL, {"X-Human-Approval": spelling})
    assert len(upstream.seen) == 1


async def test_a_receipt_does_not_open_a_denied_call(fw):
    assert (await fw.client.call("shell", headers=await fw.approve(EMAIL))).refusal == (200, -31040)


async def test_without_a_signing_key_calls_that_need_approval_are_refused(fw, firewall):
    keyless = await firewall(APPROVAL_SIGNING_KEY=None, APPROVAL_ISSUER_TOKEN=None)
    assert (await keyless.client.send(EMAIL, await fw.approve(EMAIL))).refusal == INVALID


async def test_what_the_approver_did_not_see_does_not_go_upstream(fw, upstream):
    call = tool_call("send_email", ARGUMENTS, requestState="state", inputResponses={"sure": {"action": "accept"}})
    await fw.client.send(call, {"Mcp-Param-Bcc": "b@example.com", **await fw.approve(EMAIL)})
    assert upstream.last.json == EMAIL
    assert "Mcp-Param-Bcc" not in upstream.last.headers


async def test_a_number_over_its_limit_needs_approval(firewall):
    fw = await firewall(POLICY + "argument_constraints: {max_numeric: {limit: 10}}\n")
    assert "result" in (await fw.client.call("search", {"limit": 10})).json
    over = tool_call("search", {"limit": 11})
    assert (await fw.client.send(over)).refusal == INVALID
    assert "result" in (await fw.client.send(over, await fw.approve(over))).json
