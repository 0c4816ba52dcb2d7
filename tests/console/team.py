"""A firewall with two servers, named callers and named approvers, and the parts of its pages that tests use."""

import asyncio
from contextlib import asynccontextmanager

from playwright.async_api import expect

from mcpfw.admin.tokens import token_hash
from tests.approvals.remembering import held
from tests.support.browser import DESKTOP, browser_page
from tests.support.callers import add_key
from tests.support.console import sign_in
from tests.support.credentials import noise
from tests.support.fleet import Entry, at, reload_fleet
from tests.support.waiting import PATIENCE_SECONDS

TOKENS = {"ana": noise(51), "bob": noise(52), "cy": noise(53)}
TOOLS = [{"name": name, "inputSchema": {"type": "object"}} for name in ("fetch", "deploy", "send", "post")]
POLICY = """
version: "1"
tools: {allow: [fetch, post], require_approval: [deploy, send]}
flow: {untrusted: [fetch], guard: [{tools: [post], to: [to]}]}
"""
OTHER_POLICY = POLICY.replace("[fetch, post]", "[post, fetch]")
_WATCH_CSP = "document.addEventListener('securitypolicyviolation', e => console.error(`CSP: ${e.violatedDirective}`))"

expect.set_options(timeout=PATIENCE_SECONDS * 1000)


class Team:
    """`servers` and `settings` are what to start it with. Then set `fw`."""

    def __init__(self, upstream, folder, **settings):
        upstream.tools, callers = TOOLS, folder / "callers.yaml"
        self.servers = {name: Entry({"url": f"{upstream.url}?{name}"}, TOOLS) for name in ("prod", "staging")}
        groups = {"bob": "web", "bob-laptop": "web", "builds": "ci"}
        self.keys = {name: add_key(callers, name, group) for name, group in groups.items()}
        self.settings = {"CALLERS_PATH": callers, "APPROVERS": approvers(*TOKENS), **settings}
        self.fw = None

    def agent(self, caller="builds", server="prod"):
        client = at(self.fw, server)
        client.headers = self.keys[caller]
        return client

    async def ask(self, arguments=None, tool="deploy", **sender):
        """Make a call that joins the queue and is not held, and give its id."""
        return await held(self.agent(**sender), tool, arguments)

    async def hold(self, arguments=None):
        """Start a call that is held, and give its task and its id."""
        before = set(await self.waiting())
        task = asyncio.create_task(self.agent().call("deploy", arguments or {}))
        async with asyncio.timeout(PATIENCE_SECONDS):
            while not (new := set(await self.waiting()) - before):
                await asyncio.sleep(0.005)
        return task, new.pop()

    async def waiting(self, approver="ana"):
        return [entry["id"] for entry in (await self.api("/v1/approvals", approver)).json["approvals"]]

    async def api(self, path, approver="ana", body=None):
        return await self.fw.operator(path, TOKENS.get(approver, approver), body)

    async def decide(self, approval_id, approver="ana", verb="approve", **body):
        return await self.api(f"/v1/approvals/{approval_id}/{verb}", approver, body)

    async def reload(self, policy=POLICY, **settings):
        assert await reload_fleet(self.fw, self.servers, policy, **self.settings | settings)

    @asynccontextmanager
    async def page(self, path="/console", approver="ana", viewport=DESKTOP, **options):
        """Signed in and live. A script error or a breach of the CSP fails the test."""
        async with browser_page(viewport=viewport, **options) as page:
            errors = []
            page.context.on("console", lambda message: message.text.startswith("CSP") and errors.append(message.text))
            page.context.on("weberror", lambda error: errors.append(error.error))
            await page.context.add_init_script(_WATCH_CSP)
            await sign_in(page, self.fw.url + path, TOKENS[approver])
            yield page
            assert errors == []


def approvers(*names):
    return ",".join(f"{name}:{token_hash(TOKENS[name])}" for name in names)


def row(page, approval_id):
    return page.locator(f'.call[data-id="{approval_id}"]')


def button(scope, name):
    return scope.get_by_role("button", name=name)


async def says(scope, text):
    await expect(scope.get_by_text(text).filter(visible=True).first).to_be_visible()
