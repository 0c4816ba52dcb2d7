"""The list of waiting calls, in a browser."""

import json

import pytest
from playwright.async_api import expect

from tests.console.team import button, row, says
from tests.support.browser import DESKTOP, PHONE, faults_of
from tests.support.waiting import PATIENCE_SECONDS

MARKUP = '</pre><img id="planted" src=x onerror=alert(1)>'
FAKE_NOTIFICATION = """
window.shown = [];
window.Notification = class {
  static permission = "default";
  static async requestPermission() { return (this.permission = "granted"); }
  constructor(title, { body }) { shown.push(`${title} ${body}`); }
};
"""

at_both_widths = pytest.mark.parametrize("viewport", [DESKTOP, PHONE], ids=["desktop", "phone"])


@at_both_widths
async def test_many_calls_fit_and_can_be_searched(team, viewport):
    senders = [{"caller": "builds"}, {"caller": "bob", "server": "staging"}]
    ids = [await team.ask({"path": f"src/f{n}.py", "text": "line\n" * 30}, **senders[n % 2]) for n in range(25)]
    async with team.page(viewport=viewport) as page:
        shown = page.locator(".call:visible")
        await expect(page).to_have_title("(25) Approvals · mcpfw")
        assert await page.evaluate("document.body.scrollHeight / innerHeight") < (4 if viewport is DESKTOP else 6)
        assert await row(page, ids[3]).get_by_role("link").get_attribute("href") == f"/console/approvals/{ids[3]}"
        assert await faults_of(page) == []

        for words, count in ("F17.PY", 1), (ids[4][:8], 1), ("staging bob", 12), ("", 25):
            await page.get_by_role("searchbox").fill(words)
            await expect(shown).to_have_count(count)
        await page.get_by_label("Server", exact=True).select_option("prod")
        await says(page, "hide 12 of 25")
        await page.get_by_label("Caller", exact=True).select_option("bob")
        await expect(shown).to_have_count(0)


@at_both_widths
async def test_nothing_moves_and_an_agents_text_stays_text(team, viewport):
    first, second = await team.ask({"n": 1}), await team.ask({"n": 2})
    hostile = {MARKUP: f"{MARKUP} typed \\u202e real \u202e {'w' * 2000}"}
    async with team.page(viewport=viewport) as page:
        await button(row(page, second), "prod/deploy").click()
        await row(page, second).get_by_label("Reason").fill("half typ")
        approve = button(page, f"Approve prod/deploy, call {second[:8]}")
        place = await approve.bounding_box()
        assert viewport is DESKTOP or place["height"] >= 44

        await team.decide(first, "bob", "deny")
        third = await team.ask(hostile)
        await says(row(page, first), "Denied by bob")
        await row(page, third).wait_for()
        assert await approve.bounding_box() == place
        await page.keyboard.type("ed\n")
        await says(row(page, second), "Denied by ana")
        assert "half typed" in (await team.agent().call("deploy", {"n": 2})).error["message"]

        await button(row(page, third), "prod/deploy").click()
        await row(page, third).get_by_text("Exact JSON").click()
        assert json.loads(await row(page, third).locator(".exact pre").text_content()) == hostile
        assert await page.locator("#planted").count() == 0
        assert await faults_of(page) == []
        await button(page, "Remove ended calls").click()
        await expect(page.locator(".call")).to_have_count(1)


async def test_calls_are_decided_by_keyboard_and_never_by_one_key(team):
    ids = [await team.ask({"n": n}) for n in range(3)]
    async with team.page() as page:
        await says(page, "Live")
        await page.keyboard.type("aaa")
        await expect(button(page, "Approve")).to_be_focused()
        assert await team.waiting() == ids
        await page.keyboard.press("Enter")
        await says(row(page, ids[0]), "Approved by ana")
        await page.keyboard.type("jj")
        await expect(button(row(page, ids[2]), "Deny")).to_be_enabled()
        await page.keyboard.type("djust a test\n")
        await says(row(page, ids[2]), "Denied by ana")
        await page.keyboard.type("k")
        await expect(button(row(page, ids[1]), "Approve")).to_be_visible()
        await page.keyboard.type("/ja")
        await expect(page.get_by_role("searchbox")).to_have_value("ja")
    assert await team.waiting() == [ids[1]]


async def test_a_call_that_has_just_opened_takes_no_click(team):
    await team.ask({"n": 1})
    second = await team.ask({"n": 2})
    async with team.page() as page:
        await says(page, "Live")
        await page.clock.install()
        await page.clock.pause_at(4_000_000_000)
        await button(row(page, second), "prod/deploy").click()
        await button(row(page, second), "Approve").click(force=True)
        await page.clock.resume()
        await button(row(page, second), "Deny").click()
        await says(row(page, second), "Denied by ana")


async def test_a_call_shows_its_marks_its_agent_and_a_full_queue(start_team):
    team = await start_team(APPROVAL_WAIT_SECONDS=PATIENCE_SECONDS, APPROVAL_QUEUE_SIZE_PER_CALLER=1)
    await team.agent().call("fetch")
    async with team.page() as page:
        await says(page, "Nothing is waiting")
        call, held = await team.hold()
        for text in ("Marked untrusted", "prod/fetch", "The agent is waiting", "Remember"):
            await says(row(page, held), text)
        await says(page, "The queue is full for builds")
        call.cancel()
        await says(row(page, held), "The agent is not waiting")
        await button(page, "Approve").click()
        await says(page, "It runs once if the agent retries before")
        await expect(page.locator("#full")).to_be_empty()


async def test_the_title_and_a_notification_tell_of_a_new_call_on_any_page(team):
    async with team.page() as page:
        await page.context.add_init_script(FAKE_NOTIFICATION)
        await page.reload()
        await says(page, "Live")
        await team.ask({"n": "unannounced"})
        await expect(page).to_have_title("(1) Approvals · mcpfw")
        await button(page, "Notify me").click()
        await expect(button(page, "Notify me")).to_have_attribute("aria-pressed", "true")
        await team.ask({"n": "announced"})
        await expect(page).to_have_title("(2) Approvals · mcpfw")
        assert await page.evaluate("shown") == ["mcpfw: a call needs approval 2 calls are waiting."]
        await page.get_by_role("link", name="Marks").click()
        await expect(page).to_have_title("(2) Marks · mcpfw")


@at_both_widths
async def test_marked_callers_are_listed_and_cleared(team, viewport):
    await team.agent().call("fetch")
    async with team.page("/console/marks", viewport=viewport) as page:
        await says(page.locator(".marked"), "prod/fetch")
        assert not await button(page, "Clear marks of builds").is_visible()  # no stray click can clear a caller
        await page.get_by_text("Clear marks…").click()
        assert await faults_of(page) == []
        await button(page, "Clear marks of builds").click()
        await says(page, "No caller is marked")
    assert (await team.agent().call("post", {"to": "anyone"})).result
    assert [(await team.fw.operator_audit())[0][key] for key in ("action", "actor")] == ["clear", "ana"]


@at_both_widths
async def test_a_planted_line_and_a_look_alike_destination_stand_out(team, viewport):
    old = "".join(f"step_{n}()\n" for n in range(300))
    edit = {"old_string": old, "new_string": old.replace("step_150()", "step_150()\nrmtree('/')"), "path": "app.py"}
    await team.agent().call("fetch")
    await team.ask({**edit, "to": "pay@ex\u0430mple.com", "note": "Thanks \u2764\ufe0f"}, "post")
    async with team.page(viewport=viewport) as page:
        await expect(page.locator(".line.added")).to_have_text("+rmtree('/')")
        await expect(page.locator(".lookalike")).to_have_count(1)
        shown = await page.inner_text(".body")
        assert shown.index("app.py") < shown.index("rmtree") and "step_20()" not in shown and "invisible" not in shown
        assert await faults_of(page) == []
