"""What an agent and an approver do."""

import asyncio

import pytest

from tests.support.firewall import ISSUER_TOKEN
from tests.support.waiting import PATIENCE_SECONDS

POLICY = "tools: {require_approval: [send]}"
TOOLS = [{"name": "send", "inputSchema": {"type": "object"}}]
DENIED, REQUIRED, USED = -31040, -31041, -31043

on_both_stores = pytest.mark.parametrize("state_url", ["sqlite", "redis"], indirect=True)


async def waiting(fw):
    return (await fw.operator("/v1/approvals", ISSUER_TOKEN)).json["approvals"]


async def ask(client, arguments=None, **params):
    """Make a call that is not held, and give its entry's id."""
    return (await client.call("send", arguments, **params)).error["data"]["approval_id"]


async def hold(fw, client, **params):
    """Start a call, and give its task and its entry's id."""
    task = asyncio.create_task(client.call("send", **params))
    async with asyncio.timeout(PATIENCE_SECONDS):
        while not (entries := await waiting(fw)):
            await asyncio.sleep(0.005)
    return task, entries[0]["id"]


async def decide(fw, approval_id, verb="approve", token=ISSUER_TOKEN, **body):
    return (await fw.operator(f"/v1/approvals/{approval_id}/{verb}", token, {"approver": "operator", **body})).status


def code(reply):
    return reply.json.get("error", {}).get("code")
