import re

import pytest

from tests.approvals.people import waiting
from tests.approvals.remembering import BOB, grant, grants, held, passes, with_untrusted_caller
from tests.support.browser import browser_page
from tests.support.console import Visitor, sign_in
from tests.support.firewall import AUDIT_TOKEN, ISSUER_TOKEN


@pytest.fixture
async def fw(firewall):
    return await with_untrusted_caller(firewall)


@pytest.fixture
async def ana(fw):
    visitor = Visitor(fw)
    await visitor.sign_in(ISSUER_TOKEN, name="ana")
    return visitor


@pytest.mark.parametrize(
    ("tool", "arguments", "offered"),
    [
        ("edit", {}, ["", "tool", "15", "45"]),
        ("edit", {"hook": 1}, []),
        ("post", BOB, ["", "destination", "15", "45"]),
        ("send", BOB, ["", "tool destination", "tool", "destination", "15", "45"]),
    ],
)
async def test_a_card_offers_only_what_may_be_remembered(fw, ana, tool, arguments, offered):
    await ana.get(f"/console/approvals/{await held(fw.client, tool, arguments)}")
    assert re.findall(r'<option value="(.*?)"', ana.text) == offered


async def test_a_choice_that_is_not_offered_approves_nothing(fw, ana):
    path = f"/console/approvals/{await held(fw.client, 'edit')}/approve"
    for scope, minutes in ("destination", "15"), ("all", "15"), ("tool", "46"), ("tool", "0"), ("tool", "soon"):
        assert (await ana.post(path, remember=scope, minutes=minutes)).status == 400
        assert "Nothing was approved" in ana.text
    assert (len(await waiting(fw)), await grants(fw)) == (1, [])


async def test_grants_need_an_approver_and_the_form_token(fw, ana):
    path, auditor = f"/console/grants/{await grant(fw, fw.client, 'edit')}/revoke", Visitor(fw)
    await auditor.sign_in(AUDIT_TOKEN)
    refused = [await auditor.get("/console/grants"), await auditor.post(path), await ana.post(path, csrf="")]
    assert ([response.status for response in refused], len(await grants(fw))) == ([403] * 3, 1)


async def test_remembering_and_revoking_in_a_browser(fw):
    arguments = {"to": [BOB["to"], "<b id=planted>room"]}
    await held(fw.client, "send", arguments)
    async with browser_page(viewport={"width": 375, "height": 800}) as page:
        await sign_in(page, f"{fw.url}/console", ISSUER_TOKEN, "ana")
        assert "read outside text with fetch" in await page.inner_text(".call .notice")
        assert await page.locator(".destination").all_inner_texts() == arguments["to"]
        assert await page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        await page.get_by_label("Remember").select_option("tool destination")
        await page.get_by_role("button", name="Approve").click()
        await page.get_by_text("Approved and remembered by ana").wait_for()
        assert await passes(fw.client, "send", BOB)

        await page.get_by_role("link", name="Remembered").click()
        await page.get_by_role("heading", name="Remembered approvals").wait_for()
        assert await page.locator(".destination").all_inner_texts() == arguments["to"]
        assert await page.locator("#planted").count() == 0
        await page.locator(".grant:has(.destination) summary").click()
        await page.locator(".grant:has(.destination)").get_by_role("button", name="Revoke").click()
        await page.locator(".destination").first.wait_for(state="detached")
    assert not await passes(fw.client, "send", BOB)
    assert (await fw.operator_audit())[0]["actor"] == "ana"
