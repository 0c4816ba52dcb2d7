"""Each server has its own address, catalog, credentials and state, behind one policy, queue and audit."""

import asyncio
import re

import pytest

from tests.approvals.people import REQUIRED, code, decide, waiting
from tests.support.callers import add_key, bearer, serving_issuer
from tests.support.client import Client
from tests.support.console import Visitor
from tests.support.credentials import noise
from tests.support.defaults import POLICY, TOOLS, tool
from tests.support.firewall import AUDIT_TOKEN, ISSUER_TOKEN, described
from tests.support.fleet import Entry, at, http
from tests.support.messages import LEGACY, result, text, tool_call
from tests.support.upstream import FOREVER
from tests.support.waiting import eventually

UNKNOWN_SERVER = (404, -31039)


async def test_a_call_reaches_only_its_own_server_and_the_audit_names_it(fleet, two, upstream, other, version):
    fw = await fleet(two)
    assert "kites" in str((await at(fw, "mail", version).call("search", {"query": "kites"})).result)
    assert (len(upstream.seen), len(other.seen)) == (0, 1)
    await at(fw, "files/", version).call()
    assert [event["server"] for event in await fw.audit()] == ["files", "mail"]
    assert [event["server"] for event in await fw.output_audit("?server=mail")] == ["mail"]


@pytest.mark.parametrize("path", ["/mcp", "/mcp/", "/mcp/nobody", "/mcp/files/more", "/mcp/FILES", "/mcp/files%2F%2F"])
async def test_any_other_address_is_refused_and_gives_no_name_away(fleet, two, upstream, path):
    fw = await fleet(two)
    reply = await Client(fw.http, fw.url + path).call()
    assert (reply.refusal, upstream.seen) == (UNKNOWN_SERVER, [])
    assert "/mcp/NAME" in reply.error["message"] and "mail" not in reply.error["message"]


async def test_without_a_servers_file_no_name_is_served(fw):
    assert (await at(fw, "default").call()).status == 404


async def test_each_server_has_its_own_catalog_and_quarantines(fleet, upstream, other):
    servers = {"files": http(upstream), "mail": Entry({"url": other.url}, TOOLS[:1])}
    upstream.tools = [tool("search", {"other": {"type": "string"}}), *TOOLS[1:]]
    fw = await fleet(servers)
    calls = [(server, name) for server in servers for name in ("search", "read_file")]
    assert [code(await at(fw, server).call(name)) for server, name in calls] == [-31044, None, None, -31044]
    drift = (await fw.operator("/v1/catalog/drift?server=files", AUDIT_TOKEN)).json
    assert (drift["server"], drift["tools"][0]["status"]) == ("files", "quarantined")


async def test_each_server_gets_its_own_credential_and_none_can_cross(fleet, upstream, other):
    mine, theirs = noise(30), noise(31)
    servers = {
        "files": http(upstream, headers={"Authorization": "Bearer ${FILES_LOGIN}", "X-Version": "2026-01-01"}),
        "mail": http(other, bearer_token="${MAIL}"),
    }
    fw = await fleet(servers, FILES_LOGIN=mine, MAIL=theirs)
    assert "result" in (await at(fw, "files").call("search", {"query": "2026-01-01"})).json
    await at(fw, "mail").call()
    assert [each.last.headers["Authorization"] for each in (upstream, other)] == [f"Bearer {mine}", f"Bearer {theirs}"]
    assert "X-Version" not in other.last.headers

    assert code(await at(fw, "mail").call("search", {"query": mine})) == -31040
    upstream.reply(text(theirs))
    assert (await at(fw, "files").call()).blocked_for == ["firewall_secret"]


async def test_each_server_has_its_own_timeout_and_an_error_names_its_key(fleet, upstream):
    fw = await fleet({"quick": http(upstream, idle_timeout_seconds=0.1), "patient": http(upstream)})
    resume = asyncio.Event()
    upstream.stream(resume, result(text("done")))
    patient = asyncio.create_task(at(fw, "patient").call())
    message = (await at(fw, "quick").call()).error["message"]
    assert "idle_timeout_seconds" in message and "UPSTREAM_" not in message
    resume.set()
    assert (await patient).result == text("done")


async def test_an_approval_opens_a_call_on_its_own_server_alone(fleet, upstream):
    fw = await fleet({"staging": http(upstream), "live": http(upstream)}, POLICY)
    receipt = await fw.approve(tool_call("send_email"), server="staging")
    assert code(await at(fw, "live").call("send_email", headers=receipt)) == REQUIRED
    assert code(await at(fw, "staging").call("send_email", headers=receipt)) is None

    for name in ("staging", "live"):
        await at(fw, name).call("send_email")
    first, second = await waiting(fw)
    assert (first["server"], second["server"]) == ("staging", "live")
    await decide(fw, first["id"])
    assert [code(await at(fw, name).call("send_email")) for name in ("live", "staging")] == [REQUIRED, None]


async def test_a_session_and_a_rate_limit_belong_to_one_server(fleet, two, upstream, tmp_path):
    key = add_key(tmp_path / "callers.yaml", "agent")
    fw = await fleet(two, CALLERS_PATH=tmp_path / "callers.yaml", MAX_REQUESTS_PER_MINUTE=2)
    files, mail = (at(fw, name, LEGACY).with_headers(key) for name in two)
    upstream.send(result({"protocolVersion": LEGACY}), headers={"Mcp-Session-Id": "one"})
    await files.request("initialize", {"protocolVersion": LEGACY})
    session = {"Mcp-Session-Id": "one"}
    assert [(await each.call(headers=session)).status for each in (files, mail)] == [200, 404]
    assert [(await each.call()).status for each in (files, mail)] == [429, 200]


async def test_a_server_that_hangs_cannot_take_all_the_slots(fleet, two, upstream):
    fw = await fleet(two, MAX_CALLS_IN_FLIGHT=6)
    upstream.stream(FOREVER, content_type="application/json")
    hanging = [asyncio.create_task(at(fw, "files").call()) for _ in range(6)]
    await eventually(lambda: sum(call.done() for call in hanging) == 3 == len(upstream.seen))
    assert {call.result().refusal for call in hanging if call.done()} == {(503, -31053)}
    assert "result" in (await at(fw, "mail").call()).json
    for call in hanging:
        call.cancel()


async def test_a_server_that_is_down_or_silent_at_start_up_holds_up_no_other(fleet, upstream):
    silent = await asyncio.start_server(lambda reader, writer: reader.read(), "127.0.0.1", 0)
    async with silent:
        url = f"http://127.0.0.1:{silent.sockets[0].getsockname()[1]}/mcp"
        gone = Entry({"url": upstream.url, "oauth_token_url": url, "oauth_client_id": "a", "oauth_client_secret": "b"})
        gone.keys["connect_timeout_seconds"] = 0.05
        fw = await fleet({"silent": Entry({"url": url}), "gone": gone, "files": http(upstream)})
        assert "result" in (await at(fw, "files").call()).json
        await eventually(lambda: fw.daemon.firewall.servers["gone"].watch.last_check)
        listed = (await fw.operator("/v1/servers", AUDIT_TOKEN)).json["servers"]
        assert {each["path"]: each["status"] for each in listed} == {
            "/mcp/silent": "starting",
            "/mcp/gone": "down",
            "/mcp/files": "ok",
        }
        assert (await fw.operator("/v1/servers")).status == 403


async def test_the_operator_api_asks_which_server_is_meant(fleet, two):
    fw = await fleet(two, "tools: {allow: [files/search]}")
    assert [(await fw.evaluate(tool_call(), server=name))["decision"] for name in two] == ["allow", "deny"]
    for fields in ({}, {"server": "fils"}):
        reply = await fw.operator("/v1/evaluate", AUDIT_TOKEN, described(tool_call()) | fields)
        assert (reply.status, "files" in reply.json["error"]) == (400, True)
    assert (await fw.operator("/v1/catalog/drift", AUDIT_TOKEN)).status == 400


async def test_sign_in_metadata_and_audiences_are_for_one_server(fleet, two):
    async with serving_issuer() as issuer:
        base = "https://firewall.example.com"
        fw = await fleet(two, JWT_ISSUER=issuer.url, PUBLIC_URL=base)
        path = "/.well-known/oauth-protected-resource/mcp/"
        challenge = (await at(fw, "mail").call()).headers["WWW-Authenticate"]
        assert f'resource_metadata="{base}{path}mail"' in challenge
        assert (await fw.operator(path + "mail")).json["resource"] == f"{base}/mcp/mail"
        assert (await fw.operator(path + "nobody")).status == 404
        for audience, statuses in (("/mcp/mail", [401, 200]), ("/mcp", [200, 200])):
            token = bearer(issuer.token(aud=base + audience))
            assert [(await at(fw, name).call(headers=token)).status for name in two] == statuses


async def test_metrics_and_the_log_name_the_server(fleet, two, other):
    fw = await fleet(two, subprocess=True, METRICS_ENABLED="true")
    other.send(b"", status=401)
    for name in two:
        await at(fw, name).call()
    metrics = (await fw.operator("/metrics")).body.decode()
    for series in ("policy_decisions_total", "upstream_duration_seconds_count", "catalog_drift_total"):
        assert set(re.findall(rf'mcp_firewall_{series}{{.*server="(\w+)"', metrics)) == set(two)
    assert [line["server"] for line in fw.logs("upstream_refused_credential")] == ["mail"]
    assert fw.logs("listening")[0]["servers"] == ["/mcp/files", "/mcp/mail"]


async def test_the_console_shows_every_server(fleet, upstream, other):
    other.tools = [tool("send_fax")]
    fw = await fleet({"files": http(upstream), "mail": http(other)}, POLICY)
    await at(fw, "files").call()
    await at(fw, "mail").call("send_fax")
    visitor = Visitor(fw)
    await visitor.sign_in(ISSUER_TOKEN, name="approver")
    await visitor.get("/console")
    assert "<bdi>mail/send_fax</bdi>" in visitor.text

    await visitor.sign_in(AUDIT_TOKEN)
    for page, shown, hidden in (
        ("tools", "<code>read_file", "send_fax"),
        ("tools?server=mail", "<code>send_fax", "read_file"),
        ("activity?server=files", "files/search", "mail/send_fax"),
    ):
        await visitor.get(f"/console/{page}")
        assert shown in visitor.text and hidden not in visitor.text


async def test_a_password_that_is_an_ordinary_word_blocks_nothing(fleet, upstream):
    fw = await fleet({"files": http(upstream, headers={"X-Password": "postgres", "X-Api-Key": "postgres-7"})})
    assert "postgres" in str((await at(fw, "files").call("search", {"query": "is postgres up?"})).result)
    assert (await at(fw, "files").call("search", {"query": "postgres-7"})).error
