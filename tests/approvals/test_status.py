import asyncio
from dataclasses import replace

from tests.approvals.people import TOOLS, ask, decide, hold, on_both_stores, waiting
from tests.approvals.remembering import remember, status, until_waiting
from tests.support.firewall import ISSUER_TOKEN
from tests.support.waiting import PATIENCE_SECONDS
from tests.test_reload import reload

OTHER_POLICY = "tools: {require_approval: [send], deny: [other]}"


@on_both_stores
async def test_an_approved_call_is_used_by_its_retry(fw):
    entry = await ask(fw.client)
    assert await status(fw, entry) == {"status": "waiting", "decided_by": None, "decided_at": None}
    await decide(fw, entry)
    approved = await status(fw, entry)
    assert (approved["status"], approved["decided_by"], approved["decided_at"][-1]) == ("approved", "operator", "Z")
    await fw.client.call("send")
    assert await status(fw, entry) == approved | {"status": "used"}


@on_both_stores
async def test_a_denied_call_stays_denied(fw):
    await decide(fw, entry := await ask(fw.client), "deny")
    await fw.client.call("send")
    await decide(fw, await ask(fw.client))
    assert (await status(fw, entry))["status"] == "denied"


@on_both_stores
async def test_an_entry_that_nobody_decides_expires(start):
    fw = await start(APPROVAL_QUEUE_SECONDS=0.05)
    entry = await ask(fw.client)
    await until_waiting(fw, 0)
    assert await status(fw, entry) == {"status": "expired", "decided_by": None, "decided_at": None}


async def test_an_approval_that_nobody_uses_expires(start):
    fw = await start(APPROVAL_DEFAULT_TTL_SECONDS=1)
    await decide(fw, entry := await ask(fw.client))
    async with asyncio.timeout(PATIENCE_SECONDS):
        while (found := await status(fw, entry))["status"] == "approved":
            await asyncio.sleep(0.05)
    assert (found["status"], found["decided_by"]) == ("expired", "operator")


async def test_a_change_of_policy_makes_entries_void(fw, upstream):
    entries = [await ask(fw.client, {"n": n}) for n in range(3)]
    await decide(fw, entries[1])
    await decide(fw, entries[2], "deny")
    assert await reload(fw, upstream, OTHER_POLICY, TOOLS)
    assert [(await status(fw, entry))["status"] for entry in entries] == ["void", "void", "denied"]


@on_both_stores
async def test_a_void_entry_is_not_listed_cannot_be_decided_and_makes_room(start, upstream, state_url):
    fw = await start(APPROVAL_QUEUE_SIZE_PER_CALLER=1)
    entry = await ask(fw.client)
    assert await reload(fw, upstream, OTHER_POLICY, TOOLS, STATE_URL=state_url)
    assert (await waiting(fw), await decide(fw, entry), await decide(fw, entry, "deny")) == ([], 404, 404)
    assert await ask(fw.client) != entry
    assert (await status(fw, entry))["status"] == "void"


async def test_a_listing_decrypts_each_entry_once(fw, monkeypatch):
    entry, approvals = await ask(fw.client), fw.daemon.firewall.approvals
    await approvals.queue.listed()
    monkeypatch.setattr(approvals.sealer, "open", None)
    assert [each.asked.id for each in await approvals.queue.listed()] == [entry]


async def test_a_call_that_is_still_held_goes_on_waiting_after_a_change_of_policy(holding, upstream):
    call, entry = await hold(holding, holding.client)
    assert await reload(holding, upstream, OTHER_POLICY, TOOLS)
    await until_waiting(holding, 1)
    assert (await status(holding, entry))["status"] == "waiting"
    assert "has changed" in (await remember(holding, entry)).json["error"]
    await decide(holding, entry)
    assert (await call).result
    assert (await status(holding, entry))["status"] == "used"


async def test_a_decision_with_no_record_is_read_from_its_answer(fw):
    await decide(fw, entry := await ask(fw.client))
    await fw.daemon.firewall.store.delete(f"approval:1:decided:{entry}")
    assert await status(fw, entry) == {"status": "approved", "decided_by": "operator", "decided_at": None}


async def test_an_unknown_id_is_not_found(fw):
    for unknown in ("0" * 24, "%ff%00", "f" * 2000):
        assert (await fw.operator(f"/v1/approvals/{unknown}", ISSUER_TOKEN)).status == 404


async def test_listings_that_run_together_decrypt_each_entry_once(fw, monkeypatch):
    """Each call that finds the queue full lists it."""
    for n in range(3):
        await ask(fw.client, {"n": n})
    approvals = fw.daemon.firewall.approvals
    opened = opened_keys(approvals, monkeypatch)
    listings = await asyncio.gather(*(approvals.queue.listed() for _ in range(10)))
    assert [len(listing) for listing in listings] == [3] * 10
    assert sum(key.startswith("waiting:") for key in opened) == 3


async def test_the_status_of_a_covered_call_reads_only_its_callers_grants(fw, monkeypatch):
    first, covered = await ask(fw.client, {"n": 1}), await ask(fw.client, {"n": 2})
    await remember(fw, first)
    approvals = fw.daemon.firewall.approvals
    (grant,) = await approvals.grants.live()
    await approvals.grants.add(replace(grant, id="other", caller="other"))
    opened = opened_keys(approvals, monkeypatch)
    assert (await status(fw, covered))["status"] == "approved"
    assert sum(key.startswith("grant:") for key in opened) == 1


def opened_keys(approvals, monkeypatch):
    """A list that gets the key of each value that is decrypted from now on."""
    keys, open_sealed = [], approvals.sealer.open

    def noting(key, stored):
        keys.append(key)
        return open_sealed(key, stored)

    monkeypatch.setattr(approvals.sealer, "open", noting)
    return keys
