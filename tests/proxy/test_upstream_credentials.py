import asyncio
import base64
import ipaddress
import ssl
from datetime import UTC, datetime, timedelta

import pytest
from aiohttp import web
from click.testing import CliRunner
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from mcpfw.cli.main import main
from mcpfw.config.envfile import read_env, update_env
from mcpfw.config.settings import UpstreamSettings, load_settings
from mcpfw.protocol.refusals import Refused
from mcpfw.upstream.http import HttpTransport
from mcpfw.upstream.oauth import client_credentials
from mcpfw.upstream.transport import Outgoing
from mcpfw.util.errors import ConfigError
from tests.support.credentials import noise
from tests.support.waiting import eventually

SECRET = noise(30)


class Issuer:
    def __init__(self):
        self.asked, self.answer, self.now = [], None, 1000.0

    async def handle(self, request):
        self.asked.append((request.headers["Authorization"], dict(await request.post())))
        granted = {"access_token": f"issued-{len(self.asked)}", "token_type": "Bearer", "expires_in": 600}
        return web.json_response(self.answer[1], status=self.answer[0]) if self.answer else web.json_response(granted)


@pytest.fixture
def serving(aiohttp_server):
    async def start(handler, **options):
        app = web.Application()
        app.router.add_route("*", "/mcp", handler)
        return str((await aiohttp_server(app, **options)).make_url("/mcp"))

    return start


@pytest.fixture
async def issuer(serving, monkeypatch):
    issuer = Issuer()
    monkeypatch.setattr(client_credentials, "monotonic", lambda: issuer.now)
    issuer.settings = {
        "UPSTREAM_OAUTH_TOKEN_URL": await serving(issuer.handle),
        "UPSTREAM_OAUTH_CLIENT_ID": "fire:wall",
        "UPSTREAM_OAUTH_CLIENT_SECRET": SECRET,
        "UPSTREAM_OAUTH_SCOPE": "read write",
    }
    return issuer


@pytest.fixture
async def oauth(firewall, issuer):
    return (await firewall(CATALOG_CHECK_INTERVAL_SECONDS=0, **issuer.settings)).client


async def test_fixed_headers_are_the_firewalls_own(firewall, upstream):
    fw = await firewall(UPSTREAM_HEADERS=f"X-Api-Key: {SECRET}\r\nX-Teams: a, b")
    await fw.client.call(headers={"X-Api-Key": "mine"})
    assert (upstream.last.headers.getall("X-Api-Key"), upstream.last.headers["X-Teams"]) == ([SECRET], "a, b")


async def test_many_calls_share_one_token(oauth, issuer, upstream):
    await asyncio.gather(*(oauth.call() for _ in range(10)))
    basic = base64.b64encode(f"fire%3Awall:{SECRET}".encode()).decode()
    form = {"grant_type": "client_credentials", "resource": upstream.url, "scope": "read write"}
    assert issuer.asked == [(f"Basic {basic}", form)]
    assert [seen.headers["Authorization"] for seen in upstream.seen] == ["Bearer issued-1"] * 10


@pytest.mark.parametrize(
    ("given", "sent"),
    [
        ({"RESOURCE": "none"}, {}),
        ({"RESOURCE": "None", "AUDIENCE": "https://api.example/"}, {"audience": "https://api.example/"}),
        ({"RESOURCE": "api://a?b=c&d"}, {"resource": "api://a?b=c&d"}),
        ({"RESOURCE": "urn:a", "AUDIENCE": "b"}, {"resource": "urn:a", "audience": "b"}),
    ],
)
async def test_the_resource_and_the_audience_can_be_chosen(firewall, issuer, given, sent):
    settings = issuer.settings | {f"UPSTREAM_OAUTH_{name}": value for name, value in given.items()}
    assert (await (await firewall(**settings)).client.call()).result
    assert [form for _, form in issuer.asked] == [{"grant_type": "client_credentials", "scope": "read write", **sent}]


async def test_a_token_is_renewed_before_it_expires(issuer, upstream, tmp_path):
    settings = load_settings({"UPSTREAM_MCP_URL": upstream.url, **issuer.settings}, tmp_path, UpstreamSettings)
    async with HttpTransport(settings) as server:
        (await server.send(Outgoing("POST", {}))).close()
        issuer.now += 550
        (await server.send(Outgoing("POST", {}))).close()
        await eventually(lambda: server.fetched_tokens == ("issued-1", "issued-2"))
        (await server.send(Outgoing("POST", {}))).close()
    assert [seen.headers["Authorization"][-1] for seen in upstream.seen] == ["1", "1", "2"]


async def test_a_good_token_outlasts_a_failing_issuer(oauth, issuer):
    await oauth.call()
    issuer.answer, issuer.now = (503, {}), issuer.now + 550
    assert [(await oauth.call()).status for _ in range(5)] == [200] * 5
    issuer.now += 50
    assert (await oauth.call()).status == 502


async def test_a_401_drops_the_token_and_the_call_is_not_sent_again(oauth, issuer, upstream):
    upstream.send(status=401)
    assert "UPSTREAM_OAUTH_" in (await oauth.call()).error["message"]
    upstream.handler, issuer.now = upstream.behave, issuer.now + 1
    assert (await oauth.call()).status == 200
    assert [seen.headers["Authorization"] for seen in upstream.seen] == ["Bearer issued-1", "Bearer issued-2"]


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        ((401, {"error": "invalid_client", "error_description": SECRET}), "401 (invalid_client)"),
        ((400, {"error": SECRET}), "400;"),
        ((200, []), "no bearer token"),
        ((200, {"access_token": "a\r\nb"}), "no bearer token"),
        ((200, {"access_token": "a" * 70_000}), "too large"),
    ],
)
async def test_a_failing_issuer_is_left_in_peace(firewall, issuer, upstream, answer, said):
    issuer.answer = answer
    client = (await firewall(CATALOG_CHECK_INTERVAL_SECONDS=0, **issuer.settings)).client
    for _ in range(4):
        message = (await client.call()).error["message"]
        assert said in message and SECRET not in message
    assert (len(issuer.asked), upstream.seen) == (1, [])
    issuer.answer, issuer.now = None, issuer.now + 1
    assert (await client.call()).status == 200


def certify(folder, name, signer=None):
    key, subject = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string(f"CN={name}")
    signing_key, signer_name = signer or (key, subject)
    now, day = datetime.now(UTC), timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(signer_name, subject, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.BasicConstraints(ca=not signer, path_length=None), critical=True)
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), False)
        .sign(signing_key, hashes.SHA256())
    )
    pem, form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    (folder / f"{name}.pem").write_bytes(certificate.public_bytes(pem))
    (folder / f"{name}.key").write_bytes(key.private_bytes(pem, form, serialization.NoEncryption()))
    locked = key.private_bytes(pem, form, serialization.BestAvailableEncryption(SECRET.encode()))
    (folder / f"{name}.locked").write_bytes(locked)
    return key, subject


MUTUAL = {"UPSTREAM_CA_PATH": "ca.pem", "UPSTREAM_CLIENT_CERT_PATH": "fw.pem", "UPSTREAM_CLIENT_KEY_PATH": "fw.key"}


@pytest.fixture
async def private_url(serving, upstream, tmp_path):
    """The upstream, behind a private CA and asking for a client certificate."""
    authority = certify(tmp_path, "ca")
    certify(tmp_path, "server", authority)
    certify(tmp_path, "fw", authority)
    certify(tmp_path, "other")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "server.pem", tmp_path / "server.key")
    context.load_verify_locations(tmp_path / "ca.pem")
    context.verify_mode = ssl.CERT_REQUIRED
    return await serving(upstream._handle, ssl=context)


@pytest.mark.parametrize(
    "change",
    [
        {"UPSTREAM_CA_PATH": ""},
        {"UPSTREAM_CA_PATH": "other.pem"},
        {"UPSTREAM_CLIENT_CERT_PATH": "", "UPSTREAM_CLIENT_KEY_PATH": ""},
    ],
)
async def test_nothing_is_sent_unless_each_side_trusts_the_other(private_url, upstream, tmp_path, change):
    settings = load_settings({"UPSTREAM_MCP_URL": private_url, **MUTUAL, **change}, tmp_path, UpstreamSettings)
    async with HttpTransport(settings) as server:
        with pytest.raises(Refused):
            await server.send(Outgoing("POST", {}))
    assert upstream.seen == []


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"UPSTREAM_CA_PATH": "absent"}, "UPSTREAM_CA_PATH.*cannot be read"),
        ({"UPSTREAM_CA_PATH": "ca.key"}, "UPSTREAM_CA_PATH.*PEM"),
        ({"UPSTREAM_CLIENT_KEY_PATH": ""}, "its own private key"),
        ({"UPSTREAM_CLIENT_KEY_PATH": "other.key"}, "its own private key"),
        ({"UPSTREAM_CLIENT_KEY_PATH": "fw.locked"}, "passphrase"),
    ],
)
async def test_a_bad_certificate_file_stops_start_up(private_url, firewall, tmp_path, change, said):
    with pytest.raises(ConfigError, match=said):
        await firewall(folder=tmp_path, UPSTREAM_MCP_URL=private_url, **MUTUAL | change)


async def test_the_commands_use_and_keep_every_credential(private_url, issuer, upstream, tmp_path, monkeypatch):
    async def run(*arguments, **environ):
        return await asyncio.to_thread(CliRunner().invoke, main, arguments, None, environ, catch_exceptions=False)

    monkeypatch.chdir(tmp_path)
    authority = tmp_path / "ca.pem"
    authority.write_bytes(b"\xef\xbb\xbf" + authority.read_bytes().replace(b"\n", b"\r\n"))
    (tmp_path / "secret").write_text(f"{SECRET}\n")
    given = {
        **MUTUAL,
        **issuer.settings,
        "UPSTREAM_HEADERS": "A: 1\nB: 2",
        "UPSTREAM_OAUTH_AUDIENCE": "tools",
        "UPSTREAM_OAUTH_RESOURCE": "none",
        "UPSTREAM_OAUTH_CLIENT_SECRET_FILE": "secret",
    }
    del given["UPSTREAM_OAUTH_CLIENT_SECRET"]
    assert (await run("init", private_url, **given)).exit_code == 0
    env = tmp_path / ".env"
    assert given.items() <= {name: entry.value for name, entry in read_env(env).items()}.items()
    assert SECRET not in env.read_text()
    assert (await run("catalog", "diff")).exit_code == 0
    headers = (upstream.seen + upstream.catalog_checks)[-1].headers
    assert (headers["Authorization"], headers["B"]) == ("Bearer issued-2", "2")
    assert [(form["audience"], form.get("resource")) for _, form in issuer.asked] == [("tools", None)] * 2

    update_env(env, {"APPROVAL_SIGNING_KEY": "", "APPROVAL_SIGNING_KEY_FILE": "secret"})
    before, rotated = env.read_bytes(), await run("keys", "rotate")
    assert (rotated.exit_code, env.read_bytes()) == (1, before)
    assert "APPROVAL_PREVIOUS_SIGNING_KEY_FILE" in rotated.stderr
