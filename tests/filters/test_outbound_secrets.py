"""The scanner guards all that goes out."""

import base64

import pytest

from tests.support.client import base64_header
from tests.support.credentials import github_token, jwt_credential, noise
from tests.support.defaults import POLICY
from tests.support.messages import error, notification, result

TOKEN = github_token()


@pytest.mark.parametrize(
    ("method", "params"),
    [
        ("tools/call", {"name": "search", "arguments": {"query": f"see {TOKEN}"}}),
        ("tools/call", {"name": "search", "arguments": {"query": base64.b64encode(TOKEN.encode()).decode()}}),
        ("tools/call", {"name": "search", "_meta": {"note": TOKEN}}),
        ("tools/call", {"name": "search", "inputResponses": {"a": {"content": {"key": TOKEN}}}}),
        ("tools/call", {"name": "search", "requestState": TOKEN}),
        ("prompts/get", {"name": "greet", "arguments": {"who": TOKEN}}),
        ("resources/read", {"uri": f"https://example.com/?k={TOKEN}"}),
        ("completion/complete", {"argument": {"name": "a", "value": TOKEN}}),
    ],
)
async def test_a_credential_in_a_request(client, upstream, method, params):
    reply = await client.request(method, params)
    assert (reply.refusal, upstream.seen) == ((200, -31040), [])
    assert TOKEN.encode() not in reply.body


@pytest.mark.parametrize(
    "message", [result({"text": TOKEN}), error(TOKEN), notification("notifications/cancelled", {"reason": TOKEN})]
)
async def test_a_credential_in_a_reply_or_notification(fw, upstream, message):
    assert ((await fw.legacy.send(message)).refusal, upstream.seen) == ((400, -31040), [])


@pytest.mark.parametrize("name", ["Mcp-Param-Other", "Mcp-Session-Id", "Last-Event-ID", "Accept"])
@pytest.mark.parametrize("value", [TOKEN, base64_header(TOKEN)], ids=["plain", "base64"])
async def test_a_credential_in_a_forwarded_header(fw, upstream, name, value):
    assert (await fw.legacy.call(headers={name: value})).refusal == (200, -31040)
    assert (await fw.legacy.send(headers={name: value}, method="GET")).refusal == (400, -31040)
    assert upstream.seen == []


async def test_the_protocols_opaque_values_pass(fw):
    jwt = jwt_credential()
    assert "result" in (await fw.legacy.call(headers={"Mcp-Session-Id": jwt}, requestState=jwt)).json


async def test_an_exemption_covers_an_argument_and_its_mirror(firewall):
    fw = await firewall(POLICY + "exemptions: [{side: request, paths: [params.arguments.region]}]\n")
    assert "error" in (await fw.client.call("search", {"query": TOKEN})).json
    reply = await fw.client.call("get_report", {"region": TOKEN}, headers={"Mcp-Param-Region": TOKEN})
    assert reply.blocked_for == ["github_token"]  # it was sent, and the upstream echoed it


async def test_the_firewalls_own_secrets_cross_in_neither_direction(firewall, upstream):
    own = noise(23)
    fw = await firewall(UPSTREAM_BEARER_TOKEN=own)
    assert (await fw.client.call("search", {"query": own})).refusal == (200, -31040)
    upstream.reply({"note": f"you sent {own}"})
    assert (await fw.client.call()).blocked_for == ["firewall_secret"]
