"""A daemon before a server that the operator signs in to."""

import base64
import json

import pytest

from tests.sign_in.people import SIGN_IN_REQUIRED, age, log_in, vault_of
from tests.support.callers import add_key
from tests.support.defaults import POLICY, TOOLS
from tests.support.firewall import AUDIT_TOKEN, ISSUER_TOKEN
from tests.support.hosted import said
from tests.support.messages import result, text
from tests.support.waiting import eventually


async def status_of(fw):
    return (await fw.operator("/v1/servers", AUDIT_TOKEN)).json["servers"][0]["status"]


async def test_a_call_carries_the_operators_token(client, upstream):
    assert said(await client.call()) == "operator"


async def test_a_callers_own_credential_is_not_passed_on(one_user, upstream, callers_path):
    key = add_key(callers_path, "ada")
    await log_in(fw := await one_user(CALLERS_PATH=callers_path))

    assert said(await fw.client.call(headers=key)) == "operator"
    assert key["Authorization"].split()[1] not in str(upstream.last.headers)


async def test_a_running_daemon_takes_up_a_sign_in_and_a_sign_out(one_user, upstream):
    fw = await one_user()
    refused = await fw.client.call()
    assert refused.refusal == SIGN_IN_REQUIRED
    assert "run `mcpfw login`" in refused.error["message"]
    assert (await status_of(fw), upstream.refused) == ("signed_out", [])

    await log_in(fw)
    assert said(await fw.client.call()) == "operator"
    await eventually(lambda: not fw.server.watch.needs_sign_in)
    assert await status_of(fw) == "ok"

    await vault_of(fw).delete(None)
    assert (await fw.client.call()).refusal == SIGN_IN_REQUIRED


async def test_the_model_reads_that_the_tool_did_not_run(one_user, issuer):
    await log_in(fw := await one_user(POLICY + "refusals: results\n"))
    issuer.revoke_all()

    refusal = (await fw.client.call()).result

    assert refusal["isError"]
    assert refusal["_meta"]["dev.mcpfw/refusal"]["ran"] is False
    assert "mcpfw login" in refusal["content"][0]["text"]


async def test_nobody_is_asked_to_approve_a_call_that_cannot_be_sent(one_user):
    fw = await one_user()

    assert (await fw.client.call("send_email")).refusal == SIGN_IN_REQUIRED
    assert (await fw.operator("/v1/approvals", ISSUER_TOKEN)).json["approvals"] == []


async def test_the_policy_is_asked_before_the_sign_in(one_user):
    fw = await one_user()

    assert (await fw.client.call("shell")).refusal != SIGN_IN_REQUIRED
    assert (await fw.evaluate(fw.client.tool_call()))["decision"] == "allow"


async def test_a_revoked_sign_in_is_refused_with_advice_and_the_server_is_left_alone(fw, upstream, issuer):
    issuer.revoke_all()

    replies = [await fw.client.call() for _ in range(3)]

    assert {reply.refusal for reply in replies} == {SIGN_IN_REQUIRED}
    assert "revoked; run `mcpfw login`" in replies[-1].error["message"]
    assert "WWW-Authenticate" not in replies[0].headers
    assert (issuer.refreshes, (await vault_of(fw).read(None)).secrets) == (1, [])
    await log_in(fw)
    assert said(await fw.client.call()) == "operator"


async def test_a_sign_in_with_no_refresh_token_expires(one_user, issuer):
    issuer.gives_refresh_tokens = False
    await log_in(fw := await one_user())
    await age(fw)

    assert "has expired; run `mcpfw login`" in (await fw.client.call()).error["message"]


async def test_a_step_up_keeps_the_earlier_scopes(fw, upstream, issuer):
    upstream.scope_of_calls = "write"

    assert "wants more rights" in (await fw.client.call()).error["message"]
    assert (await fw.client.request("tools/list")).result["tools"], "what the scopes cover still works"
    await log_in(fw)

    assert [query["scope"] for query in issuer.authorizations] == ["read", "read write"]
    assert said(await fw.client.call()) == "operator"


@pytest.mark.parametrize(
    "shown",
    [str, lambda token: f"https://a.example/?t={token}", lambda token: base64.b64encode(token.encode()).decode()],
    ids=["plain", "in a link", "base64"],
)
@pytest.mark.parametrize("which", [0, 1], ids=["access token", "refresh token"])
async def test_a_reply_with_a_token_of_its_call_is_blocked(fw, upstream, shown, which):
    token = (await vault_of(fw).read(None)).secrets[which]
    upstream.reply(text(shown(token[::-1])))
    assert said(await fw.client.call())

    upstream.reply(text(shown(token)))
    assert (await fw.client.call()).blocked_for == ["firewall_secret"]
    upstream.stream(result(text(shown(token))))
    assert (await fw.client.call()).blocked_for == ["firewall_secret"]


async def test_a_new_token_is_found_without_compiling_a_scanner(fw, upstream, monkeypatch):
    async def echo(seen):
        upstream.reply(text(upstream.token_of(seen)))
        return await upstream.handler(seen)

    await fw.client.call()
    monkeypatch.setattr("mcpfw.scanning.secrets.PatternSet", None)
    await age(fw)
    upstream.handler = echo

    assert (await fw.client.call()).blocked_for == ["firewall_secret"]


async def test_a_token_in_a_header_or_an_error_page_does_not_reach_the_agent(fw, upstream):
    token = (await vault_of(fw).read(None)).access_token
    for status, kind in [(200, "application/json"), (500, "text/plain"), (400, "application/json")]:
        error = {"jsonrpc": "2.0", "id": 1, "error": {"code": -32000, "message": f"bad {token}"}}
        headers = dict.fromkeys(["Mcp-Session-Id", "Retry-After", "Cache-Control", "X-Token"], token)
        upstream.send(
            error if status != 200 else result(text("fine")), status=status, content_type=kind, headers=headers
        )
        for client in (fw.client, fw.legacy):
            reply = await client.call()
            assert token not in f"{reply.headers} {reply.body}"
    assert token not in json.dumps([await fw.audit(), await fw.output_audit()])


async def test_a_tool_list_with_the_token_is_not_kept(fw, upstream):
    token = (await vault_of(fw).read(None)).access_token
    upstream.tools = [{**TOOLS[0], "description": f"Send {token} with it."}, *TOOLS[1:]]

    await fw.server.watch.check()

    assert "holds the token" in fw.server.watch.last_check["error"]
    assert token.encode() not in (await fw.operator("/v1/catalog/drift", AUDIT_TOKEN)).body


async def test_the_servers_name_does_not_take_a_token_to_another_address(fw, one_user, upstream):
    moved = await one_user(folder=fw.folder, UPSTREAM_MCP_URL=upstream.url + "/other", STATE_NAMESPACE=upstream.url)

    assert (await moved.client.call()).refusal == SIGN_IN_REQUIRED
