import json
import os

import aiohttp
import pytest
from yarl import URL

from bench.processes import reserved_port
from mcpfw.config.envfile import read_env, update_env
from mcpfw.config.files import YamlFile
from mcpfw.config.settings import load_settings
from tests.sign_in.people import SIGN_IN_REQUIRED, Person, age, link_in
from tests.support.credentials import noise
from tests.support.fleet import at
from tests.support.hosted import Issuer, files_that_hold, follow, said
from tests.support.upstream import serving_upstream

SECRET = noise(33)
DOCUMENT = "https://example.com/mcpfw.json"


@pytest.fixture
def run(quick, desktop):
    async def succeed(*arguments, **environ):
        ran = await quick(*arguments, **environ)
        assert ran.status == 0, ran
        return ran

    return succeed


def entry(folder, name):
    return YamlFile.read(folder / "servers.yaml").value["servers"][name]


async def test_init_signs_in_and_a_running_daemon_follows_logout_and_login(run, served, upstream, issuer, tmp_path):
    outputs = [await run("init", upstream.url)]
    fw = await served()
    assert said(await fw.client.call()) == "operator"

    outputs.append(await run("logout"))
    assert "Its issuer has revoked the tokens" in outputs[-1].out
    refused = await fw.client.call()
    assert refused.refusal == SIGN_IN_REQUIRED
    assert "mcpfw login" in (await run("why", refused.ref)).out
    assert "signed out" in (await run("servers", "list")).out

    issuer.user = "another"
    outputs.append(await run("login"))
    assert "settings have changed" not in outputs[-1].out
    assert said(await fw.client.call()) == "another"
    assert files_that_hold([*issuer.issued, *issuer.clients.values()], tmp_path) == []
    assert not [token for token in issuer.issued if token in str(outputs)]


@pytest.mark.parametrize("command", [("init",), ("servers", "add", "one")])
async def test_with_no_terminal_it_fails_at_once_and_says_what_to_run(quick, upstream, issuer, tmp_path, command):
    ran = await quick(*command, upstream.url)

    assert (ran.status, issuer.registrations, list(tmp_path.iterdir())) == (1, [], [])
    assert "run this command again with --no-browser" in ran.err


async def test_at_a_terminal_the_last_address_can_be_pasted(cli, upstream, issuer, tmp_path):
    keyboard, terminal = os.openpty()
    try:
        process = await cli.start("init", upstream.url, "--no-browser", stdin=terminal)
        lines = (line.decode().strip() async for line in process.stdout)
        link = await anext(line async for line in lines if line.startswith("http"))
        os.write(keyboard, b"http://127.0.0.1/callback?code=1&state=another\n")
        await anext(line async for line in lines if "not the right address" in line)
        async with aiohttp.ClientSession() as http, http.get(link, allow_redirects=False) as answer:
            os.write(keyboard, f" {answer.headers['Location']}\n".encode())
        out, err = await process.communicate()
    finally:
        os.close(keyboard)
        os.close(terminal)

    assert process.returncode == 0, err
    assert b"Signed in to the server" in out


async def test_a_stray_request_does_not_end_the_wait(run, upstream, monkeypatch):
    def stray_first(link):
        with pytest.raises(OSError, match="400"):
            follow(URL(link).query["redirect_uri"] + "?error=access_denied&state=guess")
        follow(link)

    monkeypatch.setattr("webbrowser.open", stray_first)

    assert "Signed in" in (await run("init", upstream.url)).out


async def test_a_sign_in_that_is_denied_writes_nothing(quick, desktop, upstream, issuer, tmp_path):
    issuer.answer = {"error": "access_denied", "code": None}

    ran = await quick("init", upstream.url)

    assert (ran.status, list(tmp_path.iterdir())) == (1, [])
    assert "did not allow it (access_denied)" in ran.err


async def test_servers_are_added_listed_and_removed_with_their_sign_ins(run, quick, served, upstream, issuer, tmp_path):
    for issuer.user in ("default", "two"):
        await run("servers", "add", issuer.user, upstream.url)
    fw = await served()
    assert [said(await at(fw, name).call()) for name in ("default", "two")] == ["default", "two"]
    assert "default, two" in (await quick("logout")).one_line

    issuer.revoke_all()
    assert "run `mcpfw login two`" in (await run("servers", "list")).out
    await run("login", "two")
    await run("catalog", "diff", "--server", "two")

    assert "Deleted 1 sign-in" in (await run("servers", "remove", "two")).out
    assert "not signed in" in said(await at(fw, "two").call())


async def test_init_from_signs_in_to_each_server_that_wants_it(run, served, upstream, tmp_path_factory):
    source = tmp_path_factory.mktemp("project") / ".mcp.json"
    source.write_text(json.dumps({"mcpServers": {"hosted": {"type": "http", "url": upstream.url}}}))

    await run("init", "--from", str(source))

    assert said(await at(await served(), "hosted").call()) == "operator"


async def test_a_client_of_ones_own_keeps_its_secret_in_env_and_to_its_issuer(run, quick, upstream, issuer, tmp_path):
    issuer.clients["mine"] = SECRET
    with reserved_port() as port:
        redirect = f"http://127.0.0.1:{port}/done"
        options = ("--client-id", "mine", "--client-secret-from", "S", "--redirect-url", redirect, "--scope", "a b")
        await run("servers", "add", "one", upstream.url, *options, S=SECRET)

    [query] = issuer.authorizations
    assert (query["client_id"], query["redirect_uri"], query["scope"]) == ("mine", redirect, "a b")
    assert (issuer.registrations, files_that_hold([SECRET], tmp_path)) == ([], [".env"])
    async with serving_upstream(upstream=Issuer()) as upstream.issuer:
        assert "not that of" in (await quick("login")).one_line
        assert upstream.issuer.seen == []


@pytest.mark.parametrize("is_supported", [True, False])
async def test_a_metadata_document_is_the_client_where_the_issuer_takes_one(run, upstream, issuer, is_supported):
    issuer.metadata["client_id_metadata_document_supported"] = is_supported

    await run("init", upstream.url, "--client-id", DOCUMENT)

    assert (issuer.authorizations[0]["client_id"] == DOCUMENT) == is_supported


async def test_login_switches_a_server_to_each_caller(run, quick, served, upstream, issuer, tmp_path):
    await run("servers", "add", "one", upstream.url)
    assert "mcpfw callers add" in (await run("login", "--each-caller")).err
    assert entry(tmp_path, "one")["sign_in"] == "each_caller"
    ada = Person.with_key(tmp_path / "callers.yaml", "ada")
    update_env(tmp_path / ".env", {"CALLERS_PATH": "callers.yaml"})
    client = at(await served(), "one").with_headers(ada.headers)
    await ada.sign_in(link_in(await client.call()), issuer)
    assert "ada  signed in" in (await run("servers", "list")).out

    await run("logout", "--caller", "ada")

    assert "you have not signed in" in said(await client.call())
    assert "ada is not signed in" in (await quick("logout", "--caller", "ada")).one_line


@pytest.mark.parametrize("steps", [[()], [("--stage",), ("--swap",)]], ids=["at once", "staged"])
async def test_rotating_the_token_key_signs_nobody_out(run, served, upstream, tmp_path, steps):
    await run("init", upstream.url)
    fw, first = await served(), read_env(tmp_path / ".env")
    for options in steps * 2:
        await run("keys", "rotate", "--tokens", *options)
        environ = {"LISTEN_PORT": "0", "APPROVAL_WAIT_SECONDS": "0"}
        await fw.daemon.reloader.reload(lambda environ=environ: load_settings(environ, tmp_path))
        assert said(await fw.client.call()) == "operator"

    last = read_env(tmp_path / ".env")
    assert first["TOKEN_ENCRYPTION_KEY"] not in last.values()
    assert first["APPROVAL_SIGNING_KEY"] == last["APPROVAL_SIGNING_KEY"]


async def test_tokens_do_not_open_under_another_key(run, served, upstream, tmp_path):
    await run("init", upstream.url)
    update_env(tmp_path / ".env", {"TOKEN_ENCRYPTION_KEY": noise(50)})

    assert "another TOKEN_ENCRYPTION_KEY" in (await (await served()).client.call()).error["message"]


async def test_a_client_may_be_registered_to_send_its_secret_in_the_form(run, served, upstream, issuer):
    issuer.clients["mine"], issuer.takes_basic = SECRET, False
    await run("init", upstream.url, "--client-id", "mine", "--client-secret-from", "S", S=SECRET)
    await age(fw := await served())

    assert (said(await fw.client.call()), issuer.refreshes) == ("operator", 1)


async def test_init_warns_when_it_drops_the_callers(run, upstream):
    await run("init", upstream.url, "--each-caller")
    await run("callers", "add", "ada")

    assert "any client may call" in (await run("init", upstream.url, "--force")).err
