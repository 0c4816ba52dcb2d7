"""The current code on a folder that the first release (3b862dc) wrote. Never change that folder to make this pass."""

import base64
import csv
import json
import shutil
import sqlite3
import sys
from contextlib import AsyncExitStack, closing
from pathlib import Path

import pytest

from tests.compat import scenario
from tests.compat.scenario import APPROVER_TOKEN, AUDIT_TOKEN, signed_in
from tests.support.defaults import TOOLS
from tests.support.redis import redis_server

RELEASE = Path(__file__).parent / "release_1"
RECORDED = json.loads((RELEASE / "recorded.json").read_text())
OLD_EVENTS = [json.loads(line) for line in (RELEASE / "audit.jsonl").read_text().splitlines()]
MCPFW = (sys.executable, "-m", "mcpfw")


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(RELEASE, tmp_path / "firewall")


@pytest.fixture
async def upstream():
    async with scenario.scripted_upstream() as server:
        server.tools = TOOLS  # it no longer lists the changed tool, so only the store can know of the quarantine
        yield server


async def exported(folder):
    return [json.loads(line) for line in (await scenario.run(folder, *MCPFW, "audit", "export")).splitlines()]


def with_keys_of(old, new):
    return [{key: now[key] for key in before} for before, now in zip(old, new, strict=True)]


def sql(folder, statement):
    with closing(sqlite3.connect(folder / "data" / "audit.db")) as db, db:
        return db.execute(statement).fetchall()


async def test_its_commands_and_its_plugins_test_give_the_same_output(folder):
    checked, *others = RECORDED["outputs"]
    warned = checked.replace("0 warnings", "1 warning")  # its mail rule compares an address as text
    assert await scenario.outputs(folder, sys.executable) == [warned, *others]


async def test_its_audit_is_read_and_verified_without_being_changed(folder):
    assert await scenario.run(folder, *MCPFW, "audit", "verify") == RECORDED["verify"]
    assert with_keys_of(OLD_EVENTS, await exported(folder)) == OLD_EVENTS
    old_rows = list(csv.reader((RELEASE / "audit.csv").read_text().splitlines()))
    new_rows = csv.reader((await scenario.run(folder, *MCPFW, "audit", "export", "--format", "csv")).splitlines())
    for old, new in zip(old_rows, new_rows, strict=True):  # each old column is in its place
        assert [now if before else "" for before, now in zip(old, new, strict=False)] == old
    assert (folder / "data" / "audit.db").read_bytes() == (RELEASE / "data" / "audit.db").read_bytes()


async def test_its_verdicts_hold_and_its_chain_goes_on_in_format_2(folder, upstream):
    assert sql(folder, "PRAGMA user_version") == [(1,)]
    async with scenario.serving(folder, *MCPFW, "serve") as fw:
        assert await scenario.verdicts(fw) == RECORDED["verdicts"]
    assert sql(folder, "PRAGMA user_version") == [(2,)]

    events = await exported(folder)
    old, new = events[: len(OLD_EVENTS)], events[len(OLD_EVENTS) :]
    assert with_keys_of(OLD_EVENTS, old) == OLD_EVENTS
    assert {event["server"] for event in events} == {"default"}
    assert {event["caller"] for event in new if "outcome" in event} == {"agent"}
    # The same calls gave the same records.
    varying = ("id", "created_at", "link", "trace_id")
    expected = [{key: value for key, value in event.items() if key not in varying} for event in OLD_EVENTS[: len(new)]]
    for event in expected:
        if "house edit" in event.get("reasons", ()):  # that release also respelt what the plugin had not changed
            event.pop("request_sha256", None)
    assert with_keys_of(expected, new) == expected

    old_head = RECORDED["verify"].split()[-1]
    assert f"verified: {len(events)}." in await scenario.run(folder, *MCPFW, "audit", "verify", "--head", old_head)
    last = events[-1]["id"]
    sql(folder, "UPDATE records SET server = 'other' WHERE id = 2")
    sql(folder, f"UPDATE records SET server = NULL WHERE id = {last}")
    with pytest.raises(AssertionError, match=f"record 2 was edited or moved\\s+record {last} was edited"):
        await scenario.run(folder, *MCPFW, "audit", "verify")


async def test_a_start_with_the_wrong_chain_key_leaves_its_audit_in_format_1(folder):
    (folder / ".env").write_text((folder / ".env").read_text().replace("made-up-chain-key", "another-chain-key"))
    with pytest.raises(AssertionError, match="AUDIT_CHAIN_KEY is another key"):
        await scenario.run(folder, *MCPFW, "serve", "--port", "0")
    assert sql(folder, "PRAGMA user_version") == [(1,)]


async def restore(redis):
    for key, value in RECORDED["redis keys"].items():
        if isinstance(value, list):
            await redis.command("ZADD", key, *(part for member in value for part in (0, member)))
        else:
            await redis.command("SET", key, base64.b64decode(value))


@pytest.mark.parametrize("store", ["sqlite", "redis"])
async def test_its_state_still_holds(folder, upstream, store):
    left, settings = RECORDED[store], {}
    async with AsyncExitStack() as stack:
        if store == "redis":
            await restore(redis := await stack.enter_async_context(redis_server()))
            settings = {"STATE_URL": redis.url}
        fw = await stack.enter_async_context(scenario.serving(folder, *MCPFW, "serve", **settings))
        agent, guest = signed_in(fw.client), signed_in(fw.client, "guest")

        queue = (await fw.operator("/v1/approvals", APPROVER_TOKEN)).json["approvals"]
        assert with_keys_of(left["queue"], queue) == left["queue"]
        assert (await agent.call(*scenario.WAITING)).error["data"]["approval_id"] == left["waiting"]
        await fw.operator(f"/v1/approvals/{left['waiting']}/approve", APPROVER_TOKEN, {"approver": "on-call"})
        assert (await agent.call(*scenario.WAITING)).result
        assert (await agent.call(*scenario.APPROVED)).result

        spent, unspent = ({"X-Human-Approval": left[name]} for name in ("spent", "unspent"))
        assert (await agent.call(*scenario.SPENT, headers=spent)).refusal == (200, -31043)
        assert (await agent.call(*scenario.UNSPENT, headers=unspent)).result
        assert (await agent.call(*scenario.UNSPENT, headers=unspent)).refusal == (200, -31043)

        in_session = {"Mcp-Session-Id": scenario.SESSION}
        assert (await signed_in(fw.legacy).request("ping", headers=in_session)).result == {}
        assert (await signed_in(fw.legacy, "guest").request("ping", headers=in_session)).refusal == (404, -31037)
        assert (await agent.request("tasks/get", {"taskId": scenario.TASK})).result
        assert (await guest.request("tasks/get", {"taskId": scenario.TASK})).refusal == (200, -32602)

        assert (await agent.call("changing")).refusal == (200, -31044)
        assert (await fw.operator("/v1/catalog/drift", AUDIT_TOKEN)).json["tools"][-1] == left["drift"]
