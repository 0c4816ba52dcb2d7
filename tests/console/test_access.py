"""Signing in, and what each token may see and do."""

import asyncio

import pytest

from mcpfw.admin.console import app, sessions
from mcpfw.admin.tokens import token_hash
from tests.support.console import Visitor
from tests.support.credentials import noise
from tests.support.firewall import AUDIT_TOKEN, ISSUER_TOKEN

ON_CALL = noise(50)


@pytest.fixture
async def fw(firewall):
    return await firewall(APPROVERS=f"on-call:{token_hash(ON_CALL)}")


@pytest.fixture
async def link(fw):
    reply = await fw.client.call("send_email", {"to": "private-address"})
    return f"/console/approvals/{reply.error['data']['approval_id']}"


async def test_the_link_leads_through_sign_in_to_one_approved_call(fw, link):
    visitor = Visitor(fw)
    form = await visitor.get(link)
    assert "private-address" not in visitor.text
    assert f'name="next" value="{link}"' in visitor.text
    assert "frame-ancestors 'none'" in form.headers["Content-Security-Policy"]
    before = dict(visitor.cookies)
    assert (await visitor.sign_in(ON_CALL, next=link, name="another")).headers["Location"] == link
    assert visitor.cookies != before
    assert [(await visitor.post(f"{link}/{verb}")).status for verb in ("approve", "deny")] == [303, 409]
    assert "result" in (await fw.client.call("send_email", {"to": "private-address"})).json
    assert (await fw.audit())[0]["approved_by"] == "on-call"


async def test_each_token_sees_only_its_own_pages(fw, link):
    pages = [link, "/console/calls", "/console/grants", "/console/activity", "/console/tools"]
    for token, statuses in ((ON_CALL, [200, 200, 200, 403, 403]), (AUDIT_TOKEN, [403, 403, 403, 200, 200])):
        visitor = Visitor(fw)
        await visitor.sign_in(token)
        assert [(await visitor.get(page)).status for page in pages] == statuses


async def test_nothing_is_decided_without_the_right_the_form_token_and_the_origin(fw, link):
    approver, auditor, stranger = Visitor(fw), Visitor(fw), Visitor(fw)
    await approver.sign_in(ON_CALL)
    await auditor.sign_in(AUDIT_TOKEN)
    await stranger.get("/console")
    for response in (
        await auditor.post(f"{link}/approve"),
        await stranger.post(f"{link}/approve"),
        await stranger.post("/console/sign-in", token=ON_CALL, csrf=""),
        await approver.post(f"{link}/approve", csrf="é"),
        await approver.post(f"{link}/approve", csrf=auditor.csrf),
        await approver.post(f"{link}/approve", {"Origin": "https://elsewhere.example"}),
        await approver.get(link, Host="elsewhere.example"),
    ):
        assert response.status == 403
    assert (await approver.post(f"{link}/deny", reason="x" * 1001)).status == 400
    assert (await approver.post(f"{link}/deny", reason="x" * 20_000)).status == 413
    assert len(await fw.daemon.firewall.approvals.queue.listed()) == 1


async def test_the_shared_token_needs_a_name_of_its_own(fw):
    statuses = [(await Visitor(fw).sign_in(ISSUER_TOKEN, name=name)).status for name in ("", "On-Call", "release")]
    assert statuses == [400, 400, 303]


async def test_sign_in_returns_only_to_the_console(fw):
    for target in ("//elsewhere.example", "https://elsewhere.example", "/console/../mcp", "/\\x", "/console\n"):
        assert (await Visitor(fw).sign_in(ON_CALL, next=target)).headers["Location"] == "/console"


async def test_sign_in_is_throttled_even_for_a_right_guess(fw, monkeypatch):
    monkeypatch.setattr(app, "SIGN_INS_PER_MINUTE", 2)
    assert [(await Visitor(fw).sign_in(token)).status for token in ("", "wrong", ON_CALL)] == [403, 403, 429]


@pytest.mark.parametrize("ending", ["sign-out", "expiry", "withdrawal"])
async def test_a_session_ends(fw, link, ending, monkeypatch):
    visitor, firewall = Visitor(fw), fw.daemon.firewall
    if ending == "expiry":
        monkeypatch.setattr(sessions, "SESSION_SECONDS", 0.01)
    await visitor.sign_in(ON_CALL)
    cookies = dict(visitor.cookies)
    if ending == "sign-out":
        await visitor.post("/console/sign-out")
    elif ending == "withdrawal":
        assert await fw.daemon.reloader.reload(lambda: firewall.settings.model_copy(update={"approvers": {}}))
    await asyncio.sleep(0.02)
    visitor.cookies = cookies
    await visitor.get(link)
    assert 'name="token"' in visitor.text


@pytest.mark.parametrize("url", [None, "https://console.example"])
async def test_the_cookie_is_guarded_and_never_stored(firewall, url):
    fw = await firewall(OPERATOR_URL=url, OPERATOR_PORT=0)
    [cookie] = (await Visitor(fw).sign_in(AUDIT_TOKEN)).cookies.values()
    assert (cookie["httponly"], cookie["samesite"], bool(cookie["secure"])) == (True, "Lax", bool(url))
    stored = b"".join(path.read_bytes() for path in fw.folder.rglob("*.state.db*"))
    assert token_hash(cookie.value).encode() in stored
    assert cookie.value.encode() not in stored
    assert AUDIT_TOKEN.encode() not in stored
    assert (await fw.operator("/console")).status == 404


async def test_a_token_is_not_taken_as_a_name(fw):
    visitor = Visitor(fw)
    await visitor.get("/console")
    for token in (ISSUER_TOKEN, AUDIT_TOKEN, ON_CALL):
        assert (await visitor.post("/console/sign-in", token=ISSUER_TOKEN, name=f" {token}")).status == 400
        assert token not in visitor.text


async def test_sign_in_keeps_the_filters_of_a_link(fw):
    target = "/console/activity?caller=ci@example.com&before=9"
    assert (await Visitor(fw).sign_in(AUDIT_TOKEN, next=target)).headers["Location"] == target


async def test_a_near_miss_of_an_address_leads_to_its_page(fw, link):
    visitor = Visitor(fw)
    homes = dict.fromkeys(
        ["/", "/console/", "/console/approvals", "/console/approvals/", "/console/sign-in"], "/console"
    )
    for path, target in (homes | {f"{link}.": link, f"{link}).": link, "/console/tools/": "/console/tools"}).items():
        assert (await visitor.get(path)).headers["Location"] == target
    await visitor.sign_in(ON_CALL)
    for path in ("/console/nothing", link[:-4], "/console//elsewhere.example/."):
        assert ((await visitor.get(path)).status, "Back to the console" in visitor.text) == (404, True)
    assert (await visitor.post("/")).status == 404


async def test_a_form_that_is_out_of_date_leads_to_a_sign_out_that_works(fw, link):
    visitor = Visitor(fw)
    await visitor.sign_in(ON_CALL)
    assert (await visitor.post("/console/sign-out", csrf="old")).status == 403
    assert "Sign out" in visitor.text
    assert (await visitor.post("/console/sign-out")).status == 303


async def test_the_sign_in_form_does_not_write_an_old_cookie_over_a_newer_one(fw):
    visitor = Visitor(fw)
    assert (await visitor.get("/console")).cookies
    assert not (await visitor.get("/console")).cookies
    assert 'name="token"' in visitor.text
