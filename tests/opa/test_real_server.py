"""The example policy on the real OPA."""

import asyncio
from collections import Counter

from mcpfw.policy.opa import breaker
from tests.support.waiting import eventually

DENIED, NEEDS_APPROVAL = (200, -31040), (200, -31041)


async def test_the_stricter_answer_wins(firewall, upstream, opa):
    fw = await firewall(OPA_URL=opa.url, OPA_TIMEOUT_SECONDS=10, OPA_ON_FAILURE="deny")
    for client in (fw.client, fw.legacy):
        assert (await client.call("search", {"limit": 100})).result
        assert (await client.call("search", {"limit": 101})).refusal == NEEDS_APPROVAL
        assert (await client.call("shell")).refusal == DENIED
        assert (await client.call("send_email", {"to": "a@example.com"})).refusal == NEEDS_APPROVAL
        assert (await client.call("send_email", {"to": "a@example.org,b@example.com"})).refusal == DENIED
        assert (await client.call("send_email", {})).refusal == DENIED
        assert "only the group admins" in (await client.call("delete_file")).error["message"]
    assert len(upstream.seen) == 2
    assert "admins" not in str(await fw.audit())
    assert (await fw.evaluate(fw.client.tool_call("delete_file")))["reasons"] == ["opa: deny"]
    large = fw.client.tool_call("search", {"limit": 101})
    assert (await fw.client.send(large, await fw.approve(large))).result

    misnamed = await firewall(OPA_URL=opa.url + "s", OPA_TIMEOUT_SECONDS=10)
    assert "opa: undefined" in (await misnamed.evaluate(large))["reasons"]


async def test_killed_under_load_it_changes_no_local_denial_and_recovers(firewall, upstream, opa, monkeypatch):
    monkeypatch.setattr(breaker, "REST_SECONDS", 0.05)
    fw = await firewall(OPA_URL=opa.url, OPA_TIMEOUT_SECONDS=10, MAX_REQUESTS_PER_MINUTE=0)
    done, seen = asyncio.Event(), Counter()

    async def call_on(tool):
        while not done.is_set():
            seen[tool, (await fw.client.call(tool)).json.get("error", {}).get("code")] += 1
            await asyncio.sleep(0.005)

    callers = [asyncio.create_task(call_on(tool)) for tool in ("shell", "search", "delete_file") * 2]
    try:
        await eventually(lambda: seen["delete_file", DENIED[1]] >= 10)
        await opa.kill()
        await eventually(lambda: seen["delete_file", NEEDS_APPROVAL[1]] >= 10)
        assert "opa: circuit_open" in str(await fw.audit())
        denied = seen["delete_file", DENIED[1]]
        await opa.start()
        await eventually(lambda: seen["delete_file", DENIED[1]] >= denied + 10)
    finally:
        done.set()
        await asyncio.gather(*callers)
    assert set(seen) == {("shell", -31040), ("search", None), ("delete_file", -31040), ("delete_file", -31041)}
    assert len(upstream.seen) == seen["search", None]
