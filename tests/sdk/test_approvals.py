"""The official clients, unmodified, make calls that a person decides in a browser."""

import asyncio
import re

import pytest
from anyio.from_thread import start_blocking_portal

from tests.sdk.agents import Agent
from tests.support.browser import browser_page
from tests.support.firewall import ISSUER_TOKEN
from tests.support.messages import LEGACY, MODERN
from tests.support.programs import need
from tests.support.waiting import PATIENCE_SECONDS, eventually

MODERN_AGENTS = [Agent("python", MODERN), Agent("client", MODERN)]
AGENTS = [*MODERN_AGENTS, Agent("python", LEGACY), Agent("client", LEGACY), Agent("sdk", LEGACY)]
FORMS_AND_LINKS = {"form": {}, "url": {}}
TO = "customer@example.com"
REASON = "The customer asked for no more mail"


class Person:
    """Works the console. The browser has a loop of its own, so that it outlasts each test's."""

    def __init__(self, portal, page):
        self._portal, self._page = portal, page
        self._signed_in_at = None

    async def approves(self, url):
        await asyncio.wrap_future(self._portal.start_task_soon(self._decide, url, "Approve", None))

    async def denies(self, url):
        await asyncio.wrap_future(self._portal.start_task_soon(self._decide, url, "Deny", REASON))

    async def _decide(self, url, button, reason):
        page, console = self._page, url.partition("/console")[0]
        if self._signed_in_at != console:
            await page.context.clear_cookies()  # Cookies do not tell one port from another.
        await page.goto(url)
        if self._signed_in_at != console:
            await page.get_by_label("Token").fill(ISSUER_TOKEN)
            await page.get_by_label("Your name").fill("on-call")
            await page.get_by_role("button", name="Sign in").click()
            self._signed_in_at = console
        await page.get_by_text(TO).first.wait_for()
        if reason:
            await page.get_by_label("Reason").fill(reason)
        async with page.expect_response(f"**/{button.lower()}"):
            await page.locator(".decision").get_by_role("button", name=button).click()


@pytest.fixture(scope="module")
def browser():
    need("chromium")  # Here, because a skip does not cross threads.
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(browser_page()) as page:
        yield portal, page


@pytest.fixture
def person(browser):
    return Person(*browser)


@pytest.fixture
def settings():
    return {"APPROVAL_WAIT_SECONDS": PATIENCE_SECONDS}


async def waiting(fw):
    return (await fw.operator("/v1/approvals", ISSUER_TOKEN)).json["approvals"]


async def console_once_held(fw, call):
    async with asyncio.timeout(PATIENCE_SECONDS):
        while not await waiting(fw):
            assert not call.task.done(), await call.outcome()
            await asyncio.sleep(0.05)
    return f"{fw.url}/console"


async def link_given_to(call):
    await eventually(lambda: call.seen("link") or call.task.done())
    assert call.seen("link"), await call.outcome()
    return call.seen("link")[0]


def assert_denied(outcome):
    assert outcome["code"] == -31040
    assert f"on-call denied this call: {REASON}" in outcome["message"]


@pytest.mark.parametrize("agent", AGENTS, ids=str)
async def test_a_held_call_is_refused_if_denied_and_runs_if_approved(agent, person, fw, state):
    async with agent.calling(fw.client.url, "send_email", {"to": TO}) as call:
        await person.denies(await console_once_held(fw, call))
        assert_denied(await call.outcome())
    async with agent.calling(fw.client.url, "send_email", {"to": f"{TO}.au"}) as call:
        console = await console_once_held(fw, call)
        assert state.done == []
        await person.approves(console)
        assert await call.outcome() == {"text": "sent"}
    assert state.done == [f"{TO}.au"]


@pytest.mark.parametrize("agent", MODERN_AGENTS, ids=str)
async def test_a_client_that_shows_links_is_given_one(agent, person, fw, state):
    async with agent.calling(fw.client.url, "send_email", {"to": TO}, FORMS_AND_LINKS) as call:
        await person.denies(await link_given_to(call))
        assert_denied(await call.outcome())
    async with agent.calling(fw.client.url, "send_email", {"to": f"{TO}.au"}, FORMS_AND_LINKS) as call:
        await person.approves(await link_given_to(call))
        assert await call.outcome() == {"text": "sent"}
    assert len(call.seen("link")) == 1
    assert state.done == [f"{TO}.au"]


@pytest.mark.parametrize("agent", AGENTS, ids=str)
async def test_a_tool_that_asks_a_question_is_approved_once_and_runs_once(agent, person, fw, state):
    async with agent.calling(fw.client.url, "send_card", {"to": TO}, FORMS_AND_LINKS) as call:
        url = await (link_given_to(call) if agent.version == MODERN else console_once_held(fw, call))
        assert call.seen("question") == []
        await person.approves(url)
        assert await call.outcome() == {"text": "sent in teal"}
    assert call.seen("question") == ["Which colour?"]
    assert len(call.seen("link")) == (1 if agent.version == MODERN else 0)
    assert state.done == [TO]
    assert await waiting(fw) == []


@pytest.mark.parametrize("settings", [{"APPROVAL_WAIT_SECONDS": 0}], ids=["not-held"])
@pytest.mark.parametrize("agent", [Agent("python", MODERN), Agent("sdk", LEGACY)], ids=str)
async def test_the_link_in_a_refusal_leads_to_a_retry_that_runs(agent, person, fw, state):
    async with agent.calling(fw.client.url, "send_email", {"to": TO}) as call:
        refusal = await call.outcome()
    assert refusal["code"] == -31041
    await person.approves(re.search(r"http://\S+", refusal["message"])[0])
    assert state.done == []
    async with agent.calling(fw.client.url, "send_email", {"to": TO}) as call:
        assert await call.outcome() == {"text": "sent"}
    assert state.done == [TO]
