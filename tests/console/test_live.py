"""Pages tell the truth while calls are decided, rules change, requests fail and people sign in elsewhere."""

import asyncio
import re
from contextlib import AsyncExitStack

import aiohttp
import pytest
from playwright.async_api import expect

from tests.console.team import OTHER_POLICY, POLICY, TOKENS, Team, approvers, button, row, says
from tests.support.browser import DESKTOP, PHONE, faults_of
from tests.support.console import Visitor, sign_in
from tests.support.firewall import as_subprocess
from tests.support.fleet import prepare_fleet
from tests.support.redis import redis_server
from tests.support.waiting import PATIENCE_SECONDS


@pytest.fixture(params=["one process", "three workers", "two replicas"])
async def deployment(request, fleet, upstream, tmp_path):
    """A team whose calls are held, and the address at which its second approver signs in."""
    async with AsyncExitStack() as stack:
        team = Team(upstream, tmp_path, APPROVAL_WAIT_SECONDS=PATIENCE_SECONDS)
        if request.param == "three workers":
            http = await stack.enter_async_context(
                aiohttp.ClientSession(connector=aiohttp.TCPConnector(force_close=True))
            )
            environ = prepare_fleet(tmp_path, team.servers, POLICY, **team.settings)
            team.fw = other = await stack.enter_async_context(as_subprocess(http, tmp_path, environ, "--workers", "3"))
            stack.push_async_callback(other.process.wait)
            stack.callback(other.process.terminate)
        elif request.param == "two replicas":
            shared = {"STATE_URL": (await stack.enter_async_context(redis_server())).url, "STATE_NAMESPACE": "team"}
            team.fw, other = [await fleet(team.servers, POLICY, **team.settings, **shared) for _ in range(2)]
        else:
            team.fw = other = await fleet(team.servers, POLICY, **team.settings)
        yield team, other.url


async def test_two_approvers_see_one_outcome_and_a_double_click_runs_the_tool_once(deployment, upstream):
    team, other_url = deployment
    call, held = await team.hold()
    async with team.page(f"/console/approvals/{held}", viewport=PHONE) as ana:
        bob = await (await ana.context.browser.new_context(viewport=DESKTOP)).new_page()
        await sign_in(bob, f"{other_url}/console", TOKENS["bob"])
        await says(bob, "The agent is waiting")
        await button(ana, "Approve").dblclick()
        assert (await call).result
        for page in (ana, bob):
            await says(row(page, held), "Approved by ana")
            await says(row(page, held), "The agent has used the approval")
            await expect(row(page, held).locator(".problem")).to_be_empty()
            await expect(button(page, "Approve")).to_have_count(0)
            assert await faults_of(page) == []
    assert len(upstream.seen) == 1


async def test_an_answer_that_comes_second_is_told_who_came_first(team):
    held = await team.ask()
    async with team.page() as page:

        async def decide_first(route):
            await team.decide(held, "bob", "deny")
            await route.continue_()

        await page.route("**/approve", decide_first)
        await button(page, "Approve").click()
        await says(page, "Denied by bob")
        await says(page, "Your answer came too late")


async def test_without_scripts_a_second_click_is_no_error(team):
    link, ana, bob = f"/console/approvals/{await team.ask()}", Visitor(team.fw), Visitor(team.fw)
    await ana.sign_in(TOKENS["ana"])
    await bob.sign_in(TOKENS["bob"])
    clicks = await asyncio.gather(ana.post(f"{link}/approve"), ana.post(f"{link}/approve"))
    assert [click.headers.get("Location") for click in clicks] == [link, link]
    assert (await bob.post(f"{link}/approve")).status == 409
    assert "Approved by <bdi>ana" in bob.text


async def test_a_change_of_policy_and_a_lapsed_answer_show_at_once(start_team):
    team = await start_team(APPROVAL_DEFAULT_TTL_SECONDS=1)
    lapsing, dying = await team.ask({"n": 1}), await team.ask({"n": 2})
    async with team.page(f"/console/approvals/{lapsing}") as page:
        await button(page, "Approve").click()
        await says(page, "the agent did not retry in time")
        await page.goto(f"{team.fw.url}/console/approvals/{dying}")
        await expect(button(page, "Approve")).to_be_visible()
        await team.reload(OTHER_POLICY)
        await says(page, "the policy, the server or its catalog has changed")
        await expect(button(page, "Approve")).to_have_count(0)
        await team.reload(POLICY)
        await expect(button(page, "Approve")).to_be_enabled()


async def test_a_hung_daemon_is_not_live_and_a_failed_request_can_be_repeated(team):
    held = await team.ask()
    async with team.page() as page:
        live, reason = page.locator("#live"), page.get_by_label("Reason")
        await expect(live).to_have_text("Live")
        await page.route("**/console/state", lambda route: None)
        await expect(live).to_have_text("Not live")
        await says(page, "The firewall does not answer")
        assert await faults_of(page) == []
        await page.unroute_all(behavior="ignoreErrors")
        await expect(live).to_have_text("Live")

        await reason.fill("not on a Friday")
        failures = {"did not confirm": lambda route: route.abort(), "HTTP 502": lambda route: route.fulfill(status=502)}
        for text, fail in failures.items():
            await page.route("**/deny", fail, times=1)
            await button(page, "Deny").click()
            await says(row(page, held), text)
        await button(page, "Deny").click()
        await says(page, "Denied by ana")
        await expect(page.locator(".problem")).to_be_empty()
    assert "not on a Friday" in (await team.agent().call("deploy", {})).error["message"]


async def test_the_countdown_uses_the_daemons_clock(start_team):
    team = await start_team(APPROVAL_QUEUE_SECONDS=900)
    await team.ask()
    async with team.page() as page:
        await page.clock.set_system_time("2001-01-01")
        await page.reload()
        await expect(page.locator(".left")).to_have_text(re.compile(r"^1[345]:\d\d left$"))


async def test_an_older_tab_works_after_a_sign_in_in_another(team):
    first, second = await team.ask({"n": 1}), await team.ask({"n": 2})
    async with team.page() as page:

        async def sign_in_elsewhere(name):
            """From a page that needs another right, as a person would."""
            await sign_in(tab := await page.context.new_page(), f"{team.fw.url}/console/activity", TOKENS[name])
            await tab.wait_for_load_state()
            await tab.close()

        await page.get_by_label("Reason").fill("typed before")
        await sign_in_elsewhere("ana")
        await button(page, "Deny").click()
        await says(row(page, first), "Denied by ana")
        assert "typed before" in (await team.agent().call("deploy", {"n": 1})).error["message"]

        await sign_in_elsewhere("bob")
        await expect(page.locator(".who")).to_have_text("bob")
        cookies = await page.context.cookies()
        await button(page, "Sign out").click()
        await page.get_by_label("Token").wait_for()
        await page.context.add_cookies(cookies)
        await page.goto(f"{team.fw.url}/console/approvals/{second}")
        await page.get_by_label("Token").wait_for()


async def test_a_poll_that_crosses_a_sign_in_in_another_tab_keeps_what_was_typed(team):
    await team.ask()
    signed_out = await (await team.fw.http.get(f"{team.fw.url}/console/state")).text()
    async with team.page() as page:
        crossed = asyncio.Event()

        async def answer_for_the_replaced_cookie(route):
            await route.fulfill(body=signed_out)
            crossed.set()

        await page.get_by_label("Reason").fill("typed before")
        await page.route("**/console/state", answer_for_the_replaced_cookie, times=1)
        await asyncio.wait_for(crossed.wait(), PATIENCE_SECONDS)
        await page.wait_for_event("request", lambda request: request.url.endswith("/console/state"))
        await button(page, "Deny").click()
        await says(page, "Denied by ana")
    assert "typed before" in (await team.agent().call("deploy", {})).error["message"]


async def test_two_tabs_that_sign_in_keep_their_links_and_a_revoked_approver_sees_nothing(team):
    links = [f"{team.fw.url}/console/approvals/{await team.ask({'to': f'private-{n}'})}" for n in range(2)]
    async with team.page() as page:
        await button(page, "Sign out").click()
        await page.get_by_label("Token").wait_for()
        tabs = [page, await page.context.new_page()]
        for tab, link in zip(tabs, links, strict=True):
            await tab.goto(f"{link}.")
        for number, tab in enumerate(tabs):
            await tab.get_by_label("Token").fill(TOKENS["ana"])
            await button(tab, "Sign in").click()
            await says(tab, f"private-{number}")

        await team.reload(APPROVERS=approvers("bob"))
        for tab, link in zip(tabs, links, strict=True):
            await tab.get_by_label("Token").wait_for()
            assert (tab.url, "private" in await tab.content()) == (link, False)
        assert await faults_of(page) == []


async def test_an_approver_sees_why_they_cannot_approve_and_loses_calls_to_a_new_limit(start_team):
    policy = POLICY + "approvers: {self_approval: false}"
    team = await start_team(policy)
    own, other = await team.ask(caller="bob"), await team.ask()
    async with team.page(approver="bob") as page:
        await says(row(page, own), "forbids approving for your own caller")
        await expect(button(page, "Approve")).to_have_count(0)
        await team.reload(POLICY + "approvers: {people: {bob: {groups: [web]}}}")
        await row(page, other).wait_for(state="detached")
        await says(row(page, own), "Void")


async def test_a_call_that_was_void_when_its_page_loaded_can_be_decided_once_it_waits_again(team):
    held = await team.ask({"to": "the-arguments"})
    await team.reload(OTHER_POLICY)
    async with team.page(f"/console/approvals/{held}") as page:
        await says(page, "Void")
        await team.reload(POLICY)
        await says(page.locator(".body"), "the-arguments")
        await button(page, "Approve").click()
        await says(page, "Approved by ana")
