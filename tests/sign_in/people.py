"""The operator and the callers, signing in."""

import html
import re
import time

import aiohttp
from yarl import URL

from mcpfw.cli.login import signing_in
from tests.support.callers import add_key
from tests.support.hosted import said
from tests.support.waiting import eventually

SIGN_IN_REQUIRED = (200, -31054)


def vault_of(fw):
    return fw.server.transport.sign_ins.vault


async def log_in(fw):
    """What `mcpfw login` does, without its files. It also waits for the check of the catalog that follows."""
    vault, config = vault_of(fw), fw.server.config
    signed_in = await signing_in.sign_in(config, await vault.read(None), no_browser=False)
    await vault.save(signed_in.record)
    await eventually(lambda: not fw.server.watch.needs_sign_in)


async def age(fw, caller=None, *, has_expired=True):
    """Make a stored token due for its refresh."""
    now = time.time()
    times = {"refresh_at": now, **({"expires_at": now} if has_expired else {})}
    await vault_of(fw).update(caller, lambda record: record.model_copy(update=times))


def link_in(reply):
    return reply.error["data"]["url"] if "error" in reply.json else re.search(r"http\S+", said(reply))[0]


class Person:
    """A caller, and their browser."""

    def __init__(self, name, headers):
        self.name, self.headers, self.credential = name, headers, headers["Authorization"].split()[1]
        self.cookies = None
        self.url = self.status = self.page = self.response = None

    @classmethod
    def with_key(cls, path, name):
        return cls(name, add_key(path, name))

    async def open(self, url, form=None, *, follows=True, **headers):
        self.cookies = aiohttp.CookieJar(unsafe=True) if self.cookies is None else self.cookies
        method = "GET" if form is None else "POST"
        async with (
            aiohttp.ClientSession(cookie_jar=self.cookies) as http,
            http.request(method, url, data=form, headers=headers, allow_redirects=follows) as response,
        ):
            self.url, self.status, self.response = response.url, response.status, response
            self.page = html.unescape(await response.text())

    @property
    def form(self):
        """Where the page's form goes, and its hidden fields."""
        action = re.search(r'<form[^>]* action="([^"]+)"', self.page)
        fields = dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', self.page))
        return self.url.join(URL(action[1])) if action else self.url, fields

    async def submit(self, *, follows=True, **fields):
        url, hidden = self.form
        await self.open(url, hidden | fields, follows=follows)

    async def reach_consent(self, link):
        await self.open(link)
        await self.submit(credential=self.credential)

    async def sign_in(self, link, issuer):
        await self.reach_consent(link)
        issuer.user = f"{self.name} at the server"
        await self.submit(choice="allow")
        assert "You are signed in" in self.page, self.page
