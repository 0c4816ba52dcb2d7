import html
import json
import re

from hypothesis import example, given
from hypothesis import strategies as st

from mcpfw.admin.console.text import exact_json
from mcpfw.util.text import visible
from tests.support.browser import browser_page, faults_of
from tests.support.console import sign_in
from tests.support.defaults import TOOLS, tool
from tests.support.firewall import AUDIT_TOKEN, ISSUER_TOKEN

MARKUP = '</pre><img id="planted" src=x onerror=alert(1)>'
WATCH_CSP = "document.addEventListener('securitypolicyviolation', e => console.error(e.violatedDirective))"
FITS = "document.documentElement.scrollWidth <= innerWidth"


@given(st.dictionaries(st.text(), st.text()))
@example({"<mark>": "\ud800\x7f\u2028\U000e0041\ufe0f\\u202e\u202e"})
def test_what_is_shown_reads_back_as_the_value(value):
    shown = html.unescape(re.sub("</?mark>", "", exact_json(value)))
    assert json.loads(shown) == value
    assert all(visible(line) == line for line in shown.split("\n"))


async def test_the_console_in_a_browser(fw, upstream):
    hostile = {"body": f"{MARKUP} typed \\u202e real \u202e {'w' * 2000}"}
    await fw.client.call("delete_file", {"path": "first"})
    async with browser_page(viewport={"width": 375, "height": 800}) as page:
        errors = []
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(error))
        await page.add_init_script(WATCH_CSP)
        await fw.client.call("delete_file", {"path": "second"})
        await sign_in(page, f"{fw.url}/console", ISSUER_TOKEN, MARKUP)
        first, second, third = (page.locator(".call").nth(index) for index in range(3))
        await second.get_by_label("Reason").fill("half typ")
        place = await second.get_by_role("button", name="Approve").bounding_box()

        queue = fw.daemon.firewall.approvals.queue
        await queue.deny((await queue.waiting())[0].id, "on-call")
        await fw.client.call("send_email", hostile, note=MARKUP)
        await first.get_by_text("Decided elsewhere").wait_for()
        await third.wait_for()
        assert await second.get_by_role("button", name="Approve").bounding_box() == place
        assert list(map(json.loads, await third.locator("pre").all_inner_texts())) == [hostile, {"note": MARKUP}]
        assert await third.locator("mark").all_inner_texts() == ["\\u202e"]
        assert await page.locator("#planted").count() == 0
        assert await faults_of(page) == []

        await page.keyboard.type("ed\n")
        await second.get_by_text("Denied by").wait_for()
        assert "half typed" in (await fw.client.call("delete_file", {"path": "second"})).body.decode()

        await fw.client.call(MARKUP, {})
        upstream.tools = [{**TOOLS[0], "description": MARKUP}, tool(MARKUP)]
        await fw.server.watch.check()
        await page.goto(f"{fw.url}/console/approvals/{await third.get_attribute('data-id')}")
        await page.get_by_role("button", name="Approve").click()
        await page.get_by_role("heading", name="Approved by").wait_for()
        await page.get_by_role("button", name="Sign out").click()
        await page.get_by_label("Token").wait_for()
        await sign_in(page, f"{fw.url}/console", AUDIT_TOKEN)
        for path, place in (("activity", "table"), ("tools", ".drift:has(.diff)")):
            await page.goto(f"{fw.url}/console/{path}")
            assert "onerror=alert(1)>" in await page.inner_text(place)
            assert await page.locator("#planted").count() == 0
            assert await page.evaluate(FITS)
        assert errors == []
