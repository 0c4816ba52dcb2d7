"""A daemon before a server that the operator signs in to."""

import asyncio
import base64

import pytest
from aiohttp import web

from tests.sign_in.people import SIGN_IN_REQUIRED, age, log_in, vault_of
from tests.support.callers import add_key
from tests.support.defaults import POLICY, TOOLS
from tests.support.firewall import AUDIT_TOKEN, ISSUER_TOKEN
from tests.support.hosted import said
from tests.support.messages import notification, result, text
from tests.support.upstream import FOREVER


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
    assert (issuer.refreshes, (await vault_of(fw).read(None)).tokens) == (1, [])
    await log_in(fw)
    assert said(await fw.client.call()) == "operator"


async def test_a_client_connects_though_the_server_is_the_first_to_say_so(fw, issuer):
    issuer.revoke_all()

    assert (await fw.client.request("server/discover")).result["supportedVersions"]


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
    token = (await vault_of(fw).read(None)).tokens[which]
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


@pytest.mark.parametrize("header", ["Mcp-Session-Id", "Retry-After", "Cache-Control", "Location"])
async def test_a_token_in_a_header_does_not_reach_the_agent(fw, upstream, header):
    token = (await vault_of(fw).read(None)).access_token
    upstream.send(result(text("fine")), headers={header: token})

    reply = await fw.legacy.call()

    assert token not in f"{reply.headers} {reply.body} {await fw.audit()} {await fw.output_audit()}"


async def test_an_error_page_with_the_clients_secret_is_blocked(fw, upstream, issuer):
    [secret] = issuer.clients.values()
    upstream.send(f"bad {secret}".encode(), status=500, content_type="text/plain")

    assert (await fw.client.call()).blocked_for == ["firewall_secret"]


async def test_the_token_before_a_refresh_is_still_a_secret(fw, upstream):
    upstream.reply(text((await vault_of(fw).read(None)).access_token))
    await age(fw)

    assert (await fw.client.call()).blocked_for == ["firewall_secret"]


async def test_a_listening_stream_is_scanned_for_newer_tokens(fw, upstream):
    is_ready, message = asyncio.Event(), notification("notifications/message", {})
    upstream.stream(message, is_ready, message)
    async with fw.legacy.open(method="GET") as stream:
        await stream.read_until(b"notifications/message")
        await age(fw)
        message["params"]["data"] = (await fw.server.transport.sign_ins.current(None)).access_token
        is_ready.set()
        assert (await stream.finish()).blocked_for == ["firewall_secret"]


@pytest.mark.parametrize("is_silent", [False, True])
async def test_a_sign_out_ends_listening_streams(one_user, upstream, is_silent):
    await log_in(fw := await one_user(STREAM_KEEPALIVE_SECONDS=0.02 if is_silent else 100))
    is_signed_out, message = asyncio.Event(), notification("notifications/message", {})
    upstream.stream(message, is_signed_out, FOREVER if is_silent else message, FOREVER)
    async with fw.legacy.open(method="GET") as stream:
        await stream.read_until(b"notifications/message")
        await vault_of(fw).delete(None)
        is_signed_out.set()
        assert (await stream.finish()).messages == [message]


@pytest.mark.parametrize("shown", [str, lambda token: base64.b64encode(f"a {token}".encode()).decode()])
async def test_a_tool_list_with_the_token_is_not_kept(fw, upstream, shown):
    token = shown((await vault_of(fw).read(None)).access_token)
    upstream.tools = [{**TOOLS[0], "description": f"Send {token} with it."}, *TOOLS[1:]]

    await fw.server.watch.check()

    assert "holds the token" in fw.server.watch.last_check["error"]
    assert token.encode() not in (await fw.operator("/v1/catalog/drift", AUDIT_TOKEN)).body


async def test_a_redirect_of_the_check_is_not_quoted(fw, upstream):
    token = (await vault_of(fw).read(None)).access_token
    upstream.send(status=302, headers={"Location": f"/elsewhere/{token}"})
    upstream.behave = upstream.handler

    await fw.server.watch.check()

    assert "redirect" in fw.server.watch.last_check["error"]
    assert token not in fw.server.watch.last_check["error"]


async def test_one_tool_that_answers_401_does_not_end_a_sign_in_with_no_refresh_token(one_user, upstream, issuer):
    async def refuse_calls(seen):
        return web.Response(status=401) if seen.json["method"] == "tools/call" else await upstream.behave(seen)

    issuer.gives_refresh_tokens, upstream.handler = False, refuse_calls
    await log_in(fw := await one_user())
    assert (await fw.client.call()).refusal == (502, -31050)
    upstream.handler = upstream.behave
    assert said(await fw.client.call()) == "operator"

    issuer.revoke_all()
    assert (await fw.client.call()).refusal == SIGN_IN_REQUIRED


async def test_the_servers_name_does_not_take_a_token_to_another_address(fw, one_user, upstream):
    moved = await one_user(folder=fw.folder, UPSTREAM_MCP_URL=upstream.url + "/other", STATE_NAMESPACE=upstream.url)

    assert (await moved.client.call()).refusal == SIGN_IN_REQUIRED
