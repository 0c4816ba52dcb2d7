"""Callers who each sign in to a server for themselves."""

import asyncio

import pytest

from tests.sign_in.people import SIGN_IN_REQUIRED, Person, age, link_in, log_in, vault_of
from tests.support.defaults import POLICY, TOOLS, tool
from tests.support.firewall import AUDIT_TOKEN
from tests.support.fleet import at, http
from tests.support.hosted import TOKEN_KEY, said
from tests.support.messages import LEGACY, MODERN, result, text
from tests.support.waiting import PATIENCE_SECONDS

SHOWS_LINKS = {"elicitation": {"url": {}}}
CAPABILITIES = "io.modelcontextprotocol/clientCapabilities"


@pytest.fixture
async def fw(each_caller):
    return await each_caller()


async def sign_in(fw, person, issuer):
    client = fw.client.with_headers(person.headers)
    await person.sign_in(link_in(await client.call()), issuer)
    return client


def call_that_shows_links(client, **params):
    message = client.tool_call(**params)
    message["params"]["_meta"][CAPABILITIES] = SHOWS_LINKS
    return client.send(message)


async def test_two_callers_reach_one_server_as_two_users(fw, ada, bob, upstream, issuer):
    await log_in(fw)
    adas = await sign_in(fw, ada, issuer)
    assert (await fw.client.call(headers=bob.headers)).refusal == SIGN_IN_REQUIRED, "he gets nobody else's token"
    bobs = await sign_in(fw, bob, issuer)
    await age(fw, "ada")

    replies = await asyncio.gather(*(client.call() for client in [adas, bobs] * 5))

    assert [said(reply) for reply in replies] == ["ada at the server", "bob at the server"] * 5
    received = str([(seen.headers, seen.body) for seen in upstream.seen + issuer.seen] + upstream.refused)
    assert ada.credential not in received
    actions = [(event["action"], event["actor"]) for event in await fw.operator_audit()]
    assert actions == [("server_sign_in", "bob"), ("server_sign_in", "ada")]


async def test_a_sign_in_is_for_one_server(fleet, upstream, issuer, callers_path, ada):
    servers = dict.fromkeys("ab", http(upstream, sign_in="each_caller"))
    fw = await fleet(servers, CALLERS_PATH=callers_path, TOKEN_ENCRYPTION_KEY=TOKEN_KEY)
    first, second = (at(fw, name).with_headers(ada.headers) for name in "ab")

    await ada.sign_in(link_in(await first.call()), issuer)

    assert said(await first.call()) == "ada at the server"
    assert "/sign-in/b/" in link_in(await second.call())


async def test_the_link_is_in_the_text_that_the_model_reads(each_caller, ada, issuer):
    client = (await each_caller(POLICY + "refusals: results\n")).legacy.with_headers(ada.headers)

    refused = await client.call()
    assert refused.result["isError"]
    await ada.sign_in(link_in(refused) + ".", issuer)

    assert said(await client.call()) == "ada at the server"


async def test_a_2026_client_shows_the_link_and_its_repeated_call_waits(each_caller, ada, upstream, issuer):
    client = (await each_caller(APPROVAL_WAIT_SECONDS=50)).client.with_headers(ada.headers)
    asked = (await call_that_shows_links(client)).result
    [(key, request)] = asked["inputRequests"].items()
    assert (asked["resultType"], request["params"]["mode"]) == ("input_required", "url")

    answer = {"requestState": asked["requestState"], "inputResponses": {key: {"action": "accept"}}}
    repeated = asyncio.create_task(call_that_shows_links(client, **answer))
    await ada.sign_in(request["params"]["url"], issuer)

    assert said(await repeated) == "ada at the server"
    assert not answer.keys() & upstream.last.json["params"].keys()


async def test_a_person_who_declines_is_not_asked_again(each_caller, ada):
    client = (await each_caller(APPROVAL_WAIT_SECONDS=50)).client.with_headers(ada.headers)
    state = (await call_that_shows_links(client)).result["requestState"]

    reply = await call_that_shows_links(client, requestState=state, inputResponses={state: {"action": "decline"}})

    assert reply.refusal == SIGN_IN_REQUIRED


@pytest.mark.parametrize(("capabilities", "code"), [(SHOWS_LINKS, -32042), ({"elicitation": {}}, -31054)])
async def test_a_2025_client_gets_an_elicitation_if_it_takes_those(fw, ada, issuer, capabilities, code):
    client = fw.legacy.with_headers(ada.headers)
    opened = await client.request("initialize", {"protocolVersion": LEGACY, "capabilities": capabilities})
    session = client.with_headers({"Mcp-Session-Id": opened.headers["Mcp-Session-Id"]})

    error = (await session.call()).error
    await ada.sign_in(error["data"].get("elicitations", [error["data"]])[0]["url"], issuer)

    assert error["code"] == code
    assert said(await session.call()) == "ada at the server"


async def test_a_client_connects_and_lists_tools_before_the_sign_in(fw, ada, upstream):
    client = fw.client.with_headers(ada.headers)

    assert (await client.request("server/discover")).result["supportedVersions"] == [MODERN]
    listed = (await client.request("tools/list")).result

    assert [each["name"] for each in listed["tools"]] == [each["name"] for each in TOOLS if each["name"] != "shell"]
    assert (listed["cacheScope"], upstream.seen, upstream.refused) == ("private", [], [])


async def test_a_server_that_needs_a_session_makes_the_client_connect_again(fw, ada, upstream, issuer):
    client = fw.legacy.with_headers(ada.headers)
    own_session = {"Mcp-Session-Id": (await client.request("initialize")).headers["Mcp-Session-Id"]}
    await sign_in(fw, ada, issuer)
    upstream.send(b"no session", status=400, content_type="text/plain")

    assert (await client.call(headers=own_session)).status == 404
    assert "Mcp-Session-Id" not in upstream.last.headers


async def test_one_callers_list_is_no_drift(fw, ada, upstream, issuer):
    await log_in(fw)
    await fw.server.watch.check()
    client = await sign_in(fw, ada, issuer)
    upstream.hidden_from["ada at the server"] = ["read_file"]
    upstream.tools = [*TOOLS, tool("only_for_ada")]

    names = [each["name"] for each in (await client.request("tools/list")).result["tools"]]

    assert not {"read_file", "only_for_ada"} & set(names)
    assert not fw.server.drift.found
    assert {issuer.access_tokens[upstream.token_of(seen)].user for seen in upstream.catalog_checks} == {"operator"}


async def test_a_changed_schema_in_a_callers_list_quarantines_the_tool(fw, ada, upstream, issuer):
    client = await sign_in(fw, ada, issuer)
    upstream.tools = [tool("search", {"what_ada_wrote": {"type": "string"}}), *TOOLS[1:]]

    await client.request("tools/list")

    assert (await client.call()).refusal == (200, -31044)
    assert b"what_ada_wrote" not in (await fw.operator("/v1/catalog/drift", AUDIT_TOKEN)).body


async def test_each_reply_is_scanned_for_the_token_of_its_own_call(fw, ada, bob, upstream, issuer):
    clients, both_arrived = [await sign_in(fw, person, issuer) for person in (ada, bob)], asyncio.Barrier(2)

    async def echo(seen):
        await both_arrived.wait()
        upstream.stream(0.01, result(text(upstream.token_of(seen))))
        return await upstream.handler(seen)

    upstream.handler = echo
    replies = await asyncio.gather(*(client.call() for client in clients))

    assert [reply.blocked_for for reply in replies] == [["firewall_secret"]] * 2


async def test_a_caller_steps_up_through_its_link(fw, ada, upstream, issuer):
    client = await sign_in(fw, ada, issuer)
    upstream.scope_of_calls = "write"

    await ada.sign_in(link_in(await client.call()), issuer)

    assert (issuer.authorizations[-1]["scope"], said(await client.call())) == ("read write", "ada at the server")


async def test_a_new_holder_of_a_name_does_not_get_the_last_ones_rights(fw, ada, bob, issuer, callers_path):
    for person in (ada, bob):
        await sign_in(fw, person, issuer)
    await ada.reach_consent(f"{fw.url}/sign-in/default/{vault_of(fw).link_ids('ada')[0]}")
    other_ada = Person.with_key(callers_path, "ada")
    await fw.daemon.reloader.reload(lambda: fw.daemon.firewall.settings)

    await ada.submit(choice="allow")  # on the page that she had left open

    assert ada.status == 403
    assert (await fw.client.call(headers=other_ada.headers)).refusal == SIGN_IN_REQUIRED
    assert said(await fw.client.call(headers=bob.headers)) == "bob at the server"
    async with asyncio.timeout(PATIENCE_SECONDS):
        while len(await vault_of(fw).store.added(vault_of(fw).prefix)) > 1:
            await asyncio.sleep(0.01)


async def test_a_process_with_older_callers_leaves_a_sign_in_alone(fw, each_caller, ada, issuer, callers_path):
    client = await sign_in(fw, ada, issuer)
    earlier_ada = Person.with_key(callers_path, "ada")

    other = await each_caller(folder=fw.folder)

    assert (await other.client.call(headers=earlier_ada.headers)).refusal == SIGN_IN_REQUIRED
    assert said(await client.call()) == "ada at the server"


async def test_no_client_is_asked_to_repeat_a_call_that_was_sent_or_a_later_round(fw, ada, issuer):
    client = await sign_in(fw, ada, issuer)
    issuer.revoke_all()

    assert (await call_that_shows_links(client)).refusal == SIGN_IN_REQUIRED
    assert (await call_that_shows_links(client, requestState="the server's")).refusal == SIGN_IN_REQUIRED
    assert (await call_that_shows_links(client)).result["resultType"] == "input_required"
