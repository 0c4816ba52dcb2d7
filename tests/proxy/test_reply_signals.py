"""Each signal of a reply, as JSON, as the first event of a stream and as a later one."""

import json

import pytest

from tests.support.credentials import BY_SIGNAL, github_token, noise
from tests.support.messages import INJECTION, INSPECTION_KEY, encode, error, event, progress, result, text
from tests.support.upstream import FOREVER
from tests.support.waiting import eventually


def nested(depth):
    return {"inner": nested(depth - 1)} if depth else {}


def structured(value):
    return result({"content": [], "structuredContent": value})


BLOCKED = {
    **{signal: (signal, result(text(f"Found: {build()} (end)"))) for signal, build in BY_SIGNAL.items()},
    "secret as a key": ("github_token", structured({github_token(): 1})),
    "secret in an error": ("github_token", error(f"Bad credential {github_token()}")),
    "secret in escapes": ("github_token", encode(result(text(github_token()))).replace(b"p_", rb"\u0070\u005f")),
    "secret as a cursor": ("github_token", result({"nextCursor": github_token()})),
    "secret as request state": ("github_token", result({"requestState": github_token()})),
    "access_token": ("sensitive_key", structured({"access_token": noise(20)})),
    "camel case key": ("sensitive_key", structured({"users": [{"refreshToken": noise(20)}]})),
    "header style key": ("sensitive_key", structured({"API-KEY": noise(20)})),
    "key in JSON in a string": ("sensitive_key", result(text(json.dumps({"password": noise(20)})))),
    "too large": ("response_too_large", result(text("x " * 140_000))),
    "cut JSON": ("invalid_json_response", b'{"jsonrpc":"2.0","id":1,"result":{'),
    "duplicate key": ("invalid_json_response", b'{"jsonrpc":"2.0","id":1,"result":{"a":1,"a":2}}'),
    "case-folded member": ("invalid_json_response", b'{"jsonrpc":"2.0","id":1,"result":{},"Result":{}}'),
    "not UTF-8": ("uninspectable_binary", b'{"jsonrpc":"2.0","id":1,"result":{"a":"\xff\xfe"}}'),
    "too deep": ("inspection_limit_exceeded", structured(nested(40))),
    "too many nodes": ("inspection_limit_exceeded", structured({"rows": [0] * 10_001})),
}

NOT_SECRETS = {
    "name with sk-": text("disk-usage-report-for-last-quarter"),
    "paging tokens": {"next_page_token": noise(24), "progressToken": noise(12), "max_tokens": 100},
    "author": {"authorName": "Anonymous"},
    "dotted name": text("billing.invoice.created"),
    "schema property": {"properties": {"password": {"type": "string", "description": "The user's password"}}},
    "placeholders": {"a": {"password": None}, "b": {"password": "***"}, "c": {"password": "${DB_PASSWORD}"}},
    "prose": text("Please admit the bearer of this letter."),
    "digests": text(f"{noise(40, '0123456789abcdef')} 123e4567-e89b-12d3-a456-426614174000 sha512-{noise(86)}=="),
    "opaque protocol values": {"requestState": BY_SIGNAL["jwt_credential"](), "nextCursor": noise(80)},
}


@pytest.fixture(params=["json", "first event", "later event"])
def form(request):
    return request.param


@pytest.fixture
def deliver(fw, upstream, form):
    async def call_answered_by(message):
        if form == "json":
            upstream.send(message)
        else:
            upstream.stream(*([progress()] if form == "later event" else []), event(message))
        return await fw.client.call()

    return call_answered_by


@pytest.mark.parametrize("case", BLOCKED)
async def test_blocked(deliver, form, case):
    signal, message = BLOCKED[case]
    reply = await deliver(message)
    assert signal in reply.blocked_for
    assert reply.headers["Mcp-Firewall-Untrusted-Content"] == "true"
    if form == "later event":
        assert (reply.status, reply.inspection, reply.messages[0]) == (200, "streaming", progress())
    else:
        assert (reply.status, reply.inspection, reply.signals) == (502, "blocked", reply.blocked_for)


async def test_the_error_for_a_blocked_reply_echoes_nothing(deliver):
    blocked = (await deliver(structured({"password": noise(20)}))).json
    blocked["error"]["data"].pop("hint", None)
    data = {"action": "block", "signals": ["sensitive_key"], "untrusted": True}
    assert blocked == error("Upstream MCP response blocked by output containment", -32046, data=data)


@pytest.mark.parametrize("case", NOT_SECRETS)
async def test_not_secrets(fw, upstream, case):
    upstream.reply(NOT_SECRETS[case])
    reply = await fw.client.call()
    assert (reply.result, reply.inspection, reply.signals) == (NOT_SECRETS[case], "clean", [])


async def test_injected_text_is_flagged_and_delivered(deliver, form):
    sent = text(INJECTION, structuredContent={"n": 2**70 + 1, "cut": "ok \ud83d"}, _meta={"kept": 1})
    reply = await deliver(result(sent))
    delivered = reply.result
    assert "prompt_injection_signal" in str(delivered["_meta"].pop(INSPECTION_KEY))
    assert (reply.status, delivered) == (200, sent)
    if form != "later event":
        assert (reply.inspection, reply.signals) == ("flagged", ["prompt_injection_signal"])


async def test_the_upstream_cannot_label_its_own_flagged_reply(deliver):
    reply = await deliver(result(text(INJECTION, _meta={INSPECTION_KEY: {"outcome": "all fine"}})))
    assert "prompt_injection_signal" in str(reply.result["_meta"][INSPECTION_KEY])
    assert b"all fine" not in reply.body


@pytest.mark.parametrize("status", [200, 400, 500])
async def test_the_upstreams_errors_are_labelled(fw, upstream, status):
    upstream.send(error("It broke"), status=status)
    reply = await fw.client.call()
    assert (reply.status, reply.json, reply.inspection) == (status, error("It broke"), "clean")
    assert reply.headers["Mcp-Firewall-Untrusted-Content"] == "true"


@pytest.mark.parametrize(
    ("status", "content_type", "body", "signal"),
    [
        (500, "text/html", f"<p>{github_token()}</p>".encode(), "github_token"),
        (200, "text/plain", encode(structured({"password": noise(20)})), "sensitive_key"),
        (200, "text/plain", b' {"a": NaN}', "invalid_json_response"),
        (200, "application/json", b"hello", "invalid_json_response"),
        (200, "image/png", b"\x89PNG\r\n\x1a\n\xff", "uninspectable_binary"),
    ],
    ids=["error page", "JSON as text", "bad JSON as text", "text as JSON", "image"],
)
async def test_the_declared_type_hides_nothing(fw, upstream, status, content_type, body, signal):
    upstream.send(body, status=status, content_type=content_type)
    assert (await fw.client.call()).blocked_for == [signal]


async def test_the_content_type_allowlist(firewall, upstream):
    fw = await firewall(ALLOWED_RESPONSE_CONTENT_TYPES="application/json")
    upstream.send(result({}), content_type="Application/JSON; charset=utf-8")
    assert (await fw.client.call()).result == {}
    for content_type in ("text/plain", "text/event-stream"):
        upstream.stream(result({}), content_type=content_type)
        assert (await fw.client.call()).blocked_for == ["content_type_not_allowed"]


async def test_the_size_limit_is_exact(firewall, upstream):
    fw = await firewall(MAX_RESPONSE_BYTES=1024)
    upstream.send(encode(result({})).ljust(1024))
    assert (await fw.client.call()).result == {}
    upstream.send(encode(result({})).ljust(1025))
    assert (await fw.client.call()).blocked_for == ["response_too_large"]


async def test_an_oversized_content_length_is_refused_unread(fw, upstream):
    upstream.stream(b"{", FOREVER, content_type="application/json", headers={"Content-Length": "10000000"})
    assert (await fw.client.call()).blocked_for == ["response_too_large"]
    await eventually(lambda: upstream.last.hung_up)
