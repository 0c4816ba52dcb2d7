import asyncio
import ssl

import aiohttp
import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from mcp import Client
from mcp.client.auth.extensions.client_credentials import ClientCredentialsOAuthProvider
from mcp.client.oauth import ClientCredentialsAuth

from mcpfw.callers import jwks
from mcpfw.util.errors import ConfigError
from tests.proxy.test_upstream_credentials import certify
from tests.support.callers import AUDIENCE, CLIENT_SECRET, bearer
from tests.support.credentials import noise
from tests.support.defaults import POLICY

METADATA = "/.well-known/oauth-protected-resource/mcp"


@pytest.fixture
def start(firewall, issuer):
    return lambda *files, **more: firewall(*files, **{"JWT_ISSUER": issuer.url, "JWT_AUDIENCE": AUDIENCE, **more})


async def status(fw, token):
    return (await fw.client.call(headers=bearer(token))).status


@pytest.mark.filterwarnings("ignore:.*ClientCredentialsOAuthProvider")
@pytest.mark.parametrize("discovers", [False, True])
async def test_the_official_client_signs_in(start, issuer, upstream, discovers):
    fw = await start(JWT_REQUIRED_SCOPES="mcp:use")
    url, own = f"{fw.url}/mcp", {"issuer": issuer.url, "client_id": "build-bot", "client_secret": CLIENT_SECRET}

    class Forgetful:
        async def get_tokens(self, *_):
            return None

        get_client_info = set_tokens = set_client_info = get_tokens

    if discovers:  # it learns the scope from the firewall's challenge
        auth = ClientCredentialsOAuthProvider(url, Forgetful(), **own)
    else:
        auth = ClientCredentialsAuth(url, scopes=["mcp:use"], **own)
    async with Client(url, auth=auth, mode="legacy") as client:
        assert "kites" in (await client.call_tool("search", {"query": "kites"})).content[0].text
    assert issuer.resources == [url]
    assert (await fw.audit())[0]["caller"] == "jwt:build-bot"
    assert not any("Authorization" in seen.headers for seen in upstream.seen)


async def test_bad_tokens_are_refused(start, issuer, upstream):
    fw = await start()
    for token, why in [
        (issuer.token(exp=1000), "expired"),
        (issuer.token(exp=None), "lacks"),
        (issuer.token(sub=None), "lacks"),
        (issuer.token(sub="a\nb"), "subject"),
        (issuer.token(aud="other"), "audience"),
        (issuer.token(iss=issuer.url + "/other"), "another issuer"),
        (issuer.token(algorithm="none"), "algorithm"),
        (issuer.token(algorithm="HS256", key=noise(40)), "algorithm"),
        (issuer.token(algorithm="ES384", key=ec.generate_private_key(ec.SECP384R1())), "algorithm"),
        (issuer.token(key=ec.generate_private_key(ec.SECP256R1())), "signature"),
        (issuer.token(groups=[1]), "groups"),
        (issuer.token(_claim_names={"groups": "elsewhere"}), "groups"),
        ("é.b.c", "malformed"),
    ]:
        reply = await fw.client.call(headers=bearer(token))
        assert reply.refusal == (401, -31031)
        assert why in reply.error["message"]
        assert 'error="invalid_token"' in reply.headers["WWW-Authenticate"]
    assert not upstream.seen
    assert await status(fw, issuer.token()) == 200


async def test_the_challenges_lead_to_the_metadata(start, issuer):
    base = "https://mcp.example.com"
    fw = await start(JWT_AUDIENCE=None, PUBLIC_URL=base, JWT_REQUIRED_SCOPES="a,b")
    hints = f'realm="mcpfw", resource_metadata="{base}{METADATA}", scope="a b"'
    reply = await fw.client.call(headers={"Host": "mcp.example.com"})
    assert (reply.status, reply.headers["WWW-Authenticate"]) == (401, f"Bearer {hints}")
    reply = await fw.client.call(headers=bearer(issuer.token(aud=f"{base}/mcp", scope="a bb")))
    assert (reply.status, reply.headers["WWW-Authenticate"]) == (403, f'Bearer error="insufficient_scope", {hints}')
    assert await status(fw, issuer.token(aud=f"{base}/mcp", scp=["b", "a"])) == 200
    metadata = (await fw.operator(METADATA)).json
    assert (metadata["resource"], metadata["authorization_servers"]) == (f"{base}/mcp", [issuer.url])


async def test_a_part_of_the_issuer_is_another_issuer(start, issuer):
    fw = await start()
    for part in (issuer.url[:-1], issuer.url[1:], "http", ""):
        reply = await fw.client.call(headers=bearer(issuer.token(iss=part)))
        assert (reply.status, "another issuer" in reply.error["message"]) == (401, True)


async def test_clients_are_told_the_advertised_scopes_and_need_the_required_ones(start, issuer):
    asked = ["api://app/use", "offline_access"]
    fw = await start(JWT_REQUIRED_SCOPES="use", JWT_ADVERTISED_SCOPES=",".join(asked))
    assert (await fw.operator(METADATA)).json["scopes_supported"] == asked
    for headers, refused in (({}, 401), (bearer(issuer.token(scp=asked)), 403)):
        reply = await fw.client.call(headers=headers)
        assert reply.status == refused
        assert reply.headers["WWW-Authenticate"].endswith('scope="api://app/use offline_access"')
    assert await status(fw, issuer.token(scp="other use")) == 200


@pytest.mark.parametrize(
    ("settings", "advertised"),
    [({}, None), ({"JWT_REQUIRED_SCOPES": "a"}, ["a"]), ({"JWT_ADVERTISED_SCOPES": "b"}, ["b"])],
)
async def test_each_scope_setting_works_without_the_other(start, issuer, settings, advertised):
    fw = await start(**settings)
    assert (await fw.operator(METADATA)).json.get("scopes_supported") == advertised
    assert await status(fw, issuer.token(scope="a")) == 200


async def test_roles_count_as_scopes_for_an_application_only(start, issuer):
    fw, both = await start(JWT_REQUIRED_SCOPES="read,write"), ["write", "read"]
    for claims, expected in [
        ({"roles": both}, 200),
        ({"roles": both, "oid": "build-bot"}, 200),
        ({"roles": both, "idtyp": "app", "oid": "other"}, 200),
        ({"roles": ["other"], "scp": "read write", "idtyp": "user"}, 200),
        ({}, 403),
        ({"roles": ["read"]}, 403),
        ({"roles": ["read write"]}, 403),
        ({"roles": "read write"}, 403),
        ({"roles": {"read": False, "write": False}}, 403),
        ({"roles": both, "scp": "other"}, 403),
        ({"roles": ["write"], "scp": "read"}, 403),
        ({"roles": both, "scope": ""}, 403),
        ({"roles": both, "scp": []}, 403),
        ({"roles": both, "idtyp": "user"}, 403),
        ({"roles": both, "oid": "a-user"}, 403),  # as in an ID token
        ({"roles": both, "auth_time": 1}, 403),  # as in another provider's
        ({"roles": both, "amr": ["pwd"]}, 403),
        ({"roles": both, "nonce": "n"}, 403),
        ({"roles": both, "at_hash": "h"}, 403),
        ({"scope": "read write", "auth_time": 1}, 200),
    ]:
        assert await status(fw, issuer.token(**claims)) == expected, claims


@pytest.mark.parametrize("scheme", ["http", "https"])
async def test_the_metadata_has_the_scheme_of_its_port(start, tmp_path, scheme):
    certify(tmp_path, "fw", certify(tmp_path, "ca"))
    tls = {"TLS_CERT_PATH": "fw.pem", "TLS_KEY_PATH": "fw.key"} if scheme == "https" else {}
    fw = await start(folder=tmp_path, **tls)
    trust = ssl.create_default_context(cafile=tmp_path / "ca.pem")
    trust.verify_flags &= ~ssl.VERIFY_X509_STRICT
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(ssl=trust)) as fw.http:
        fw.client.http = fw.http
        assert fw.url.startswith(f"{scheme}://")
        assert f'resource_metadata="{fw.url}{METADATA}"' in (await fw.client.call()).headers["WWW-Authenticate"]
        assert (await fw.operator(METADATA)).json["resource"] == f"{fw.url}/mcp"


async def test_keys_are_fetched_once_and_follow_a_rotation(start, issuer, monkeypatch):
    fw, old = await start(), issuer.token()
    assert await asyncio.gather(*(status(fw, old) for _ in range(5))) == [200] * 5
    issuer.rotate()
    assert ([await status(fw, issuer.token()) for _ in range(3)], issuer.fetches) == ([401] * 3, 1)
    monkeypatch.setattr(jwks, "_PAUSE_SECONDS", 0)
    assert (await status(fw, issuer.token()), issuer.fetches, await status(fw, old)) == (200, 2, 401)


async def test_known_keys_outlast_an_outage_for_a_while(start, issuer, monkeypatch):
    fw = await start()
    assert await status(fw, issuer.token()) == 200
    issuer.down = True
    monkeypatch.setattr(jwks, "_PAUSE_SECONDS", 0)
    monkeypatch.setattr(jwks, "_FRESH_SECONDS", 0)
    assert await status(fw, issuer.token()) == 200
    monkeypatch.setattr(jwks, "_USABLE_SECONDS", 0)
    assert await status(fw, issuer.token()) == 503


async def test_rules_see_a_tokens_groups(start, issuer):
    rules = """rules: [{id: staff-only, when: '!("staff" in caller.groups)', decision: deny}]"""
    fw = await start(POLICY + rules, JWT_GROUPS_CLAIM="realm.roles")
    replies = [await fw.client.call(headers=bearer(issuer.token(realm={"roles": [role]}))) for role in ("staff", "x")]
    assert ["result" in reply.json for reply in replies] == [True, False]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("JWT_ALGORITHMS", "none"),
        ("JWT_ALGORITHMS", "RS256,HS256"),
        ("JWT_AUDIENCE", None),
        ("JWT_ISSUER", None),
        ("JWT_REQUIRED_SCOPES", "a b"),
        ("JWT_ADVERTISED_SCOPES", 'a"b'),
    ],
)
async def test_unsafe_settings_stop_start_up(start, name, value):
    with pytest.raises(ConfigError, match=name):
        await start(**{name: value})


async def test_advertised_scopes_need_an_issuer(firewall):
    with pytest.raises(ConfigError, match="JWT_ISSUER is not set"):
        await firewall(JWT_ADVERTISED_SCOPES="a")
