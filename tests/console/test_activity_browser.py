"""The activity pages, as a reviewer uses them."""

import time

from playwright.async_api import expect

from mcpfw.pipeline import recording
from tests.support.browser import DESKTOP, PHONE, browser_page, faults_of
from tests.support.callers import add_key
from tests.support.console import plant_requests, sign_in
from tests.support.credentials import github_token
from tests.support.firewall import AUDIT_TOKEN, ISSUER_TOKEN
from tests.support.messages import text

MARKUP = '<img id="planted" src=x onerror=alert(1)>'


async def check_both_widths(page):
    for viewport in (PHONE, DESKTOP):
        await page.set_viewport_size(viewport)
        assert await faults_of(page) == []
    assert await page.locator("#planted").count() == 0


async def test_a_reviewer_finds_out_what_happened(firewall, upstream, tmp_path, monkeypatch):
    monkeypatch.setattr(recording, "_NOT_ADMITTED_RECORDS_PER_MINUTE", 1)
    keys = {name: add_key(tmp_path / "callers.yaml", name) for name in ("ann", "bob")}
    fw = await firewall(CALLERS_PATH=tmp_path / "callers.yaml")
    ann, bob = (fw.client.with_headers(key) for key in keys.values())
    plant_requests(fw, [(int((time.time() - (23 * 60 + 50) * 60) * 1000), "yesterday", "deny")])
    for _ in range(5):
        await fw.client.call()  # with no key
    await ann.call(MARKUP)
    approval_id = (await ann.call("send_email")).error["data"]["approval_id"]
    await fw.operator(f"/v1/approvals/{approval_id}/approve", ISSUER_TOKEN, {"approver": "on-call"})
    upstream.reply(text(github_token()))
    await ann.call("send_email")
    await bob.call("search")

    async with browser_page(viewport=DESKTOP) as page:
        rows, apply = page.locator("tbody tr"), page.get_by_role("button", name="Filter")
        await sign_in(page, f"{fw.url}/console/activity", AUDIT_TOKEN)
        await expect(rows.last).to_contain_text("yesterday")
        await expect(page.locator(".totals .deny dd")).to_have_text("7")
        await expect(page.get_by_text("of the denials were counted, but not recorded one by one")).to_be_visible()
        assert await page.locator("#caller-names option[value=bob]").count() == 1
        everything = await rows.count()
        await check_both_widths(page)

        await page.get_by_label("Show").select_option("blocked")
        await page.get_by_label("Caller").fill("BO")
        await apply.click()
        await expect(rows).to_have_count(1)
        await expect(rows).to_contain_text("Reply blocked")
        await page.go_back()
        await expect(rows).to_have_count(everything)
        await expect(page.get_by_label("Show")).to_have_value("")
        await expect(page.get_by_label("Caller")).to_have_value("")

        await page.get_by_label("To (UTC").fill("2020-01-01")
        await apply.click()
        await expect(page.get_by_text("No records match")).to_be_visible()
        await page.get_by_label("Period").select_option("1h")
        await expect(page.get_by_label("To (UTC")).to_have_value("")

        await page.get_by_label("Reference").fill(approval_id)
        await apply.click()
        await expect(rows).to_contain_text(["Reply blocked", "Approved by on-call", "Needs approval"])
        await rows.first.get_by_role("link").click()
        await expect(page.locator("#approval")).to_contain_text("Approved by on-call")
        await expect(page.locator("#replies")).to_contain_text("github_token at result.content[0].text")
        await expect(page.locator(".remedy pre")).to_contain_text("side: reply")
        await check_both_widths(page)
