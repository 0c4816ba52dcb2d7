"""A firewall whose calls are held for every kind of reason, and what an approver does with grants."""

import asyncio

from tests.approvals.people import REQUIRED, code, waiting
from tests.support.client import Reply
from tests.support.firewall import ISSUER_TOKEN
from tests.support.waiting import PATIENCE_SECONDS

NAMES = ["fetch", "edit", "Write", "send", "post", "wipe"]
TOOLS = [{"name": name, "inputSchema": {"type": "object"}} for name in NAMES]
POLICY = """
tools: {allow: [fetch, post], require_approval: [edit, Write, send, wipe]}
rules:
  - {id: large, tools: [edit], when: "has(args.large)", decision: require_approval}
  - {id: shared, tools: [edit], when: "has(args.shared)", decision: require_approval}
  - {id: hooks, tools: [edit], when: "has(args.hook)", decision: require_approval, remember: false}
flow:
  untrusted: [fetch]
  guard:
    - {tools: [send, post], to: [to], known: ["*@example.com"]}
    - {tools: [wipe]}
"""
BOB, EVE = {"to": "bob@partner.example"}, {"to": "eve@outside.example"}


async def held(client, tool, arguments=None):
    """Make a call that must join the queue, and give its entry's id."""
    reply = await client.call(tool, arguments or {})
    assert code(reply) == REQUIRED, reply.json
    return reply.error["data"]["approval_id"]


async def passes(client, tool, arguments=None):
    ended = code(await client.call(tool, arguments or {}))
    assert ended in (None, REQUIRED)
    return ended is None


async def remember(fw, approval_id, scope="tool", minutes=30, approver="ana"):
    body = {"approver": approver, "remember": {"scope": scope, "minutes": minutes}}
    return await fw.operator(f"/v1/approvals/{approval_id}/approve", ISSUER_TOKEN, body)


async def grant(fw, client, tool, arguments=None, **terms):
    """Have a call approved and remembered, use its own approval up, and give the first grant's id."""
    reply = await remember(fw, await held(client, tool, arguments), **terms)
    assert reply.status == 200, reply.json
    assert await passes(client, tool, arguments)
    return reply.json["grants"][0]["id"]


async def grants(fw):
    return (await fw.operator("/v1/grants", ISSUER_TOKEN)).json["grants"]


async def revoke(fw, grant_id, token=ISSUER_TOKEN, body=None):
    url, headers = f"{fw.url}/v1/grants/{grant_id}", {"X-Operator-Token": token}
    async with fw.http.delete(url, headers=headers, json=body) as response:
        return (await Reply(response).finish()).status


async def status(fw, approval_id):
    return (await fw.operator(f"/v1/approvals/{approval_id}", ISSUER_TOKEN)).json


async def until_waiting(fw, count):
    async with asyncio.timeout(PATIENCE_SECONDS):
        while len(entries := await waiting(fw)) != count:
            await asyncio.sleep(0.005)
    return entries


async def with_untrusted_caller(firewall):
    """A firewall that remembers for at most 45 minutes."""
    fw = await firewall(f"{POLICY}remember: {{max_minutes: 45}}", TOOLS)
    await fw.client.call("fetch")
    return fw
