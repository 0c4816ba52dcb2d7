"""The operator API: who may use it, and what each route answers."""

import hashlib
from datetime import UTC, datetime

import pytest

from tests.support.credentials import github_token
from tests.support.firewall import AUDIT_TOKEN, ISSUER_TOKEN, described
from tests.support.messages import INJECTION, LEGACY, encode, request, result, text, tool_call
from tests.support.waiting import eventually

EMAIL = tool_call("send_email", {"to": "a@example.com"})
ISSUE = {"request": described(EMAIL), "approver": "operator"}
ROUTES = [
    ("/v1/evaluate", described(EMAIL), {ISSUER_TOKEN, AUDIT_TOKEN}),
    ("/v1/approvals/issue", ISSUE, {ISSUER_TOKEN}),
    ("/v1/audit", None, {AUDIT_TOKEN}),
    ("/v1/audit/output", None, {AUDIT_TOKEN}),
]
TOKENS = [ISSUER_TOKEN, AUDIT_TOKEN, None, "", "é", AUDIT_TOKEN[:-1], AUDIT_TOKEN + "x"]


def sha256(value):
    return hashlib.sha256(value.encode()).hexdigest()


@pytest.mark.parametrize("path", ["/health", "/ready"])
async def test_probes_need_no_token(fw, path):
    assert (await fw.operator(path)).status == 200


@pytest.mark.parametrize("configured", ["plain", "hashed", "unset"])
async def test_each_route_takes_only_its_own_token(firewall, configured):
    settings = {} if configured == "plain" else {"APPROVAL_ISSUER_TOKEN": None, "AUDIT_READ_TOKEN": None}
    hashes = {"APPROVAL_ISSUER_TOKEN_SHA256": sha256(ISSUER_TOKEN), "AUDIT_READ_TOKEN_SHA256": sha256(AUDIT_TOKEN)}
    fw = await firewall(**settings, **(hashes if configured == "hashed" else {}))
    for path, body, accepted in ROUTES:
        for token in [*TOKENS, *hashes.values()]:
            expected = 200 if token in accepted and configured != "unset" else 403
            assert (await fw.operator(path, token, body)).status == expected, (path, token)


@pytest.mark.parametrize(
    ("message", "decision"),
    [
        (tool_call("search", {"query": "cats"}), "allow"),
        (tool_call("search", version=LEGACY), "allow"),
        (tool_call("get_report", {"region": "eu"}), "allow"),
        (request("tools/list"), "allow"),
        (EMAIL, "approval_required"),
        (tool_call("shell"), "deny"),
        (tool_call("get_unpinned"), "deny"),
        (tool_call("send_email", {"to": 7}), "deny"),
        (tool_call("read_file", {"path": "/etc/shadow"}), "deny"),
        (request("made/up"), "deny"),
        ({**tool_call(), "jsonrpc": "1.0"}, "deny"),
    ],
)
async def test_evaluate_decides_and_dispatches_nothing(fw, upstream, message, decision):
    verdict = await fw.evaluate(message)
    assert verdict["decision"] == decision
    assert verdict.keys() >= {"risk", "reasons", "signals"}
    assert verdict["reasons"] or decision == "allow"
    assert upstream.seen == []


@pytest.mark.parametrize(
    "change", [{"mcp_name": "shell"}, {"mcp_method": "tools/list"}, {"protocol_version": "1999-01-01"}, {"body": []}]
)
async def test_evaluate_denies_a_malformed_call(fw, change):
    reply = await fw.operator("/v1/evaluate", ISSUER_TOKEN, described(tool_call()) | change)
    assert (reply.status, reply.json["decision"]) == (200, "deny")


async def test_an_injection_signal_in_arguments_is_recorded_but_does_not_decide(fw):
    call = tool_call("search", {"text": INJECTION})
    verdict = await fw.evaluate(call)
    assert (verdict["decision"], verdict["signals"]) == ("allow", ["prompt_injection_signal"])
    assert "result" in (await fw.client.send(call)).json
    assert (await fw.audit())[0]["signals"] == ["prompt_injection_signal"]


@pytest.mark.parametrize(("fields", "lifetime"), [({}, 300), ({"ttl_seconds": 900}, 900)])
async def test_a_receipt_says_when_it_expires(fw, fields, lifetime):
    before = datetime.now(UTC).timestamp()
    issued = (await fw.operator("/v1/approvals/issue", ISSUER_TOKEN, ISSUE | fields)).json
    after = datetime.now(UTC).timestamp()
    assert before - 1 <= datetime.fromisoformat(issued["expires_at"]).timestamp() - lifetime <= after + 1


@pytest.mark.parametrize(
    "change",
    [
        {"ttl_seconds": 901},
        {"ttl_seconds": 0},
        {"approver": ""},
        {"request": described(tool_call("shell"))},
        {"request": described(tool_call("send_unpinned"))},
        {"request": described(tool_call("send_email", {"to": 7}))},
    ],
    ids=["too long", "no lifetime", "no approver", "denied", "unpinned", "fails the schema"],
)
async def test_no_receipt_is_issued(fw, change):
    reply = await fw.operator("/v1/approvals/issue", ISSUER_TOKEN, ISSUE | change)
    assert 400 <= reply.status < 500
    assert "receipt" not in reply.json


async def test_request_records(fw):
    await fw.client.call("search", headers={"traceparent": f"00-{'1a' * 16}-{'2b' * 8}-01"})
    await fw.client.call("shell")
    await fw.client.send(EMAIL)
    await fw.client.send(EMAIL, await fw.approve(EMAIL, approver="on-call"))
    approved, *others = await fw.audit()
    assert [(record["tool_name"], record["decision"]) for record in others] == [
        ("send_email", "approval_required"),
        ("shell", "deny"),
        ("search", "allow"),
    ]
    assert approved.keys() >= {"id", "created_at", "risk", "reasons", "signals"}
    assert (approved["caller"], approved["method"], approved["decision"]) == ("anonymous", "tools/call", "allow")
    assert "on-call" in approved.values()
    assert "1a" * 16 in others[-1].values()


async def test_output_records(fw, upstream):
    clean = encode(result(text("fine")))
    for body in (clean, result(text(INJECTION)), result(text(github_token()))):
        upstream.send(body)
        await fw.client.call()
    records = await fw.output_audit()
    assert [(record["outcome"], record["signals"]) for record in records] == [
        ("blocked", ["github_token"]),
        ("flagged", ["prompt_injection_signal"]),
        ("clean", []),
    ]
    expected = {"method": "tools/call", "tool_name": "search"}
    expected |= {"response_sha256": hashlib.sha256(clean).hexdigest(), "response_bytes": len(clean)}
    assert expected.items() <= records[-1].items()


@pytest.mark.parametrize("route", ["audit", "output_audit"])
async def test_records_are_paged_newest_first(fw, route):
    for _ in range(5):
        await fw.client.call()
    read = getattr(fw, route)
    records = await read("?limit=1000")
    assert [record["id"] for record in records] == sorted({record["id"] for record in records}, reverse=True)
    assert len(records) == 5
    assert await read("?limit=2") == records[:2]
    assert await read(f"?limit=2&before={records[1]['id']}") == records[2:4]


@pytest.mark.parametrize("query", ["limit=x", "limit=-1", "limit=1001", "limit=²", "before=x", f"before={'9' * 30}"])
async def test_a_bad_page_is_refused(fw, query):
    assert (await fw.operator(f"/v1/audit?{query}", AUDIT_TOKEN)).status == 400


async def test_each_decision_is_one_log_line(firewall):
    fw = await firewall(subprocess=True)
    for name in ("search", "shell", "send_email"):
        await fw.client.call(name)
    await fw.legacy.call('x\n{"event": "decision", "decision": "allow"}\n')
    await eventually(lambda: len(fw.logs("decision")) >= 4)  # a line may be written just after its reply
    assert [line["decision"] for line in fw.logs("decision")] == ["allow", "deny", "approval_required", "deny"]
