"""A hostile server chooses every address here. Nothing is sent but to loopback."""

import asyncio
import socket

import pytest
from aiohttp import web

from mcpfw.config.settings import UpstreamSettings, load_settings
from mcpfw.upstream.oauth.addresses import Reach, reach_of
from mcpfw.upstream.oauth.authorization import begin
from mcpfw.upstream.oauth.errors import NoOAuth, OAuthError
from mcpfw.upstream.oauth.guard import GuardedHttp
from mcpfw.upstream.oauth.metadata import discover
from mcpfw.upstream.oauth.records import Client
from mcpfw.upstream.oauth.requests import MAX_ANSWER_BYTES, MAX_REDIRECTS
from tests.support.upstream import FOREVER, serving_upstream


@pytest.fixture
def settings(tmp_path, upstream):
    return lambda **given: load_settings({"UPSTREAM_MCP_URL": upstream.url, **given}, tmp_path, UpstreamSettings)


@pytest.fixture
def discovered(settings):
    return lambda **given: discover(GuardedHttp(settings(**given)), settings(**given))


@pytest.fixture
async def elsewhere(upstream):
    """Where the server says that its metadata is."""
    async with serving_upstream() as other:
        upstream.challenge["resource_metadata"] = other.url
        yield other


@pytest.fixture
def names(monkeypatch):
    """The addresses of each name, for one look-up after another."""
    known = {}

    async def look_up(self, host, port, **options):
        return [(socket.AF_INET, 0, 0, "", (address, 0)) for address in known[host].pop(0)]

    monkeypatch.setattr(asyncio.BaseEventLoop, "getaddrinfo", look_up)
    return known


@pytest.mark.parametrize(
    ("reach", "addresses"),
    [
        (Reach.PUBLIC, "93.184.215.14 2606:4700::1111 64:ff9b::5db8:d70e"),
        (Reach.PRIVATE, "10.0.0.1 172.31.0.1 192.168.1.1 100.64.0.1 fd12::1 ::ffff:10.0.0.1 64:ff9b::a00:1"),
        (Reach.LOOPBACK, "127.0.0.1 127.9.9.9 ::1 ::ffff:127.0.0.1"),
        (
            None,
            "169.254.169.254 ::ffff:169.254.169.254 fd00:ec2::254 100.100.100.200 fe80::1%eth0 0.0.0.0 :: 224.0.0.1",
        ),
    ],
)
def test_how_near_each_address_is(reach, addresses):
    assert {reach_of(address) for address in addresses.split()} == {reach}


@pytest.mark.parametrize(
    ("server", "named", "is_allowed"),
    [
        (Reach.PUBLIC, "93.184.215.14", True),
        (Reach.PUBLIC, "10.0.0.1", False),
        (Reach.PUBLIC, "127.0.0.1", False),
        (Reach.PRIVATE, "10.0.0.1", True),
        (Reach.PRIVATE, "127.0.0.1", False),
        (Reach.LOOPBACK, "169.254.169.254", False),
    ],
)
async def test_a_server_may_name_nothing_nearer_than_itself(settings, names, server, named, is_allowed):
    names["issuer.example"] = [[named]]
    routing = GuardedHttp(settings()).within(server).route("https://issuer.example/token")

    if is_allowed:
        assert [each["host"] for each in await (await routing).resolver.resolve("issuer.example")] == [named]
    else:
        with pytest.raises(OAuthError, match="private network"):
            await routing


async def test_only_the_addresses_that_were_checked_are_used(settings, names):
    names["issuer.example"] = [["127.0.0.1", "93.184.215.14"], ["127.0.0.1"]]
    http = GuardedHttp(settings()).within(Reach.PUBLIC)

    for _ in range(2):
        resolver = (await http.route("https://issuer.example/")).resolver
        assert [each["host"] for each in await resolver.resolve("issuer.example")] == ["93.184.215.14"]


@pytest.mark.parametrize(
    "url", ["http://a.example/", "file:///etc/passwd", "javascript:1", "https://u:p@a.example/", "/"]
)
async def test_an_address_must_be_https(settings, names, url):
    with pytest.raises(OAuthError, match="https://"):
        await GuardedHttp(settings()).within(Reach.LOOPBACK).route(url)


async def test_a_public_server_cannot_send_the_firewall_to_loopback(settings, elsewhere):
    with pytest.raises(OAuthError, match="private network"):
        await GuardedHttp(settings()).within(Reach.PUBLIC).get(elsewhere.url)
    assert elsewhere.seen == []


async def test_a_name_behind_a_proxy_gives_no_reach(settings, names, elsewhere):
    """The name leads to loopback only for the firewall. `elsewhere` stands for the proxy."""
    names["hosted.example"] = [["127.0.0.1"]]
    elsewhere.send(status=502)
    proxied = {"USE_PROXY_ENV": "true", "HTTPS_PROXY": elsewhere.url.removesuffix("/mcp")}
    http = GuardedHttp(settings(UPSTREAM_MCP_URL="https://hosted.example/mcp", **proxied)).within(Reach.LOOPBACK)

    with pytest.raises(OAuthError, match="no answer"):
        await http.probe()
    assert http.reach is Reach.PUBLIC


async def test_a_redirect_is_checked_like_any_address(discovered, elsewhere):
    elsewhere.send(status=302, headers={"Location": "file:///etc/passwd"})

    with pytest.raises(OAuthError, match="https://"):
        await discovered()


async def test_redirects_are_bounded(discovered, elsewhere):
    elsewhere.send(status=302, headers={"Location": "/again"})

    with pytest.raises(OAuthError, match="redirects more than"):
        await discovered()
    assert len(elsewhere.seen) == 1 + MAX_REDIRECTS


async def test_a_secret_follows_no_redirect(settings, elsewhere):
    elsewhere.send(status=307, headers={"Location": "/again"})

    answer = await GuardedHttp(settings()).within(Reach.LOOPBACK).post(elsewhere.url, {}, b"refresh_token=1")

    assert (answer.status, len(elsewhere.seen)) == (307, 1)


async def test_size_is_bounded(discovered, elsewhere):
    elsewhere.stream(b" " * (MAX_ANSWER_BYTES + 1), FOREVER, content_type="application/json")

    with pytest.raises(OAuthError, match="too large"):
        await discovered()


async def test_time_is_bounded(settings, elsewhere):
    elsewhere.stream(b"{", FOREVER, content_type="application/json")
    http = GuardedHttp(settings(UPSTREAM_CONNECT_TIMEOUT_SECONDS="0.05")).within(Reach.LOOPBACK)

    with pytest.raises(OAuthError, match="no answer"):
        await http.get(elsewhere.url)


async def test_the_servers_own_headers_go_to_no_other_origin(discovered, upstream, issuer):
    await discovered(UPSTREAM_HEADERS="X-Gateway: 0123456789abcdef")

    assert "X-Gateway" in upstream.refused[0]
    assert not any("X-Gateway" in seen.headers for seen in issuer.seen)


@pytest.mark.parametrize(
    ("of_server", "of_issuer", "problem"),
    [
        ({"resource": "https://bank.example/mcp"}, {}, "for another address"),
        ({"resource": None}, {}, "for another address"),
        ({"authorization_servers": []}, {}, "names no issuer"),
        ({"authorization_servers": [7]}, {}, "names no issuer"),
        ({"authorization_servers": ["http://issuer.example"]}, {}, "does not start with https://"),
        ({}, {"issuer": "https://other.example"}, "names another issuer"),
        ({}, {"code_challenge_methods_supported": ["plain"]}, "PKCE"),
        ({}, {"code_challenge_methods_supported": None}, "PKCE"),
        ({}, {"token_endpoint": 7}, "no valid token_endpoint"),
    ],
)
async def test_metadata_that_cannot_be_trusted_is_refused(discovered, upstream, issuer, of_server, of_issuer, problem):
    upstream.metadata, issuer.metadata = of_server, of_issuer

    with pytest.raises(OAuthError, match=problem):
        await discovered()


async def test_no_browser_is_sent_to_anything_but_https(settings, discovered, issuer):
    issuer.metadata["authorization_endpoint"] = "file:///Applications/Calculator.app"

    with pytest.raises(OAuthError, match="https://"):
        await begin(GuardedHttp(settings()).within(Reach.LOOPBACK), await discovered(), Client(id="a"), "")


async def test_the_well_known_address_is_tried_if_the_challenge_names_none(discovered, upstream, issuer):
    upstream.challenge = {"resource_metadata": None, "scope": "a b"}

    found = await discovered()

    assert (found.issuer.issuer, found.resource, found.scopes) == (issuer.name, upstream.url, ("a", "b"))


async def test_a_server_that_only_wants_a_key_is_told_from_one_with_oauth(discovered, elsewhere):
    async def wants_a_key(seen):
        return web.json_response({"error": "no key"}, status=401)

    elsewhere.handler = wants_a_key

    with pytest.raises(NoOAuth):
        await discovered(UPSTREAM_MCP_URL=elsewhere.url)
