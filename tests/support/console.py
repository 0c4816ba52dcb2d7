"""Using the console, over HTTP and in a browser."""

import re
import sqlite3
from contextlib import closing


class Visitor:
    """Keeps the cookie and the form token, as a browser would."""

    def __init__(self, fw):
        self.fw, self.cookies, self.csrf = fw, {}, ""

    async def get(self, path, **headers):
        return await self._send("GET", path, None, headers)

    async def post(self, path, headers=None, **form):
        return await self._send("POST", path, {"csrf": self.csrf, **form}, headers or {})

    async def sign_in(self, token, **form):
        await self.get("/console")
        response = await self.post("/console/sign-in", token=token, **form)
        await self.get("/console/activity")
        return response

    async def _send(self, method, path, form, headers):
        headers = {"Cookie": "; ".join(f"{name}={value}" for name, value in self.cookies.items()), **headers}
        url = self.fw.daemon.operator_url + path
        async with self.fw.http.request(method, url, data=form, headers=headers, allow_redirects=False) as response:
            self.text = await response.text()
        self.cookies |= {name: cookie.value for name, cookie in response.cookies.items()}
        if found := re.search(r'name="csrf" value="(\w+)"', self.text):
            self.csrf = found[1]
        return response


async def sign_in(page, url, token, name=""):
    await page.goto(url)
    await page.get_by_label("Token").fill(token)
    await page.get_by_label("Your name").fill(name)
    await page.get_by_role("button", name="Sign in").click()
    await page.get_by_role("button", name="Sign out").wait_for()


def plant_requests(fw, rows):
    """Write unchained audit rows of (created_ms, tool_name, verdict)."""
    insert = (
        "INSERT INTO records (kind, created_ms, method, tool_name, verdict, signals, caller, link) "
        "VALUES ('request', ?, 'tools/call', ?, ?, '[]', 'anonymous', '')"
    )
    with closing(sqlite3.connect(fw.daemon.firewall.settings.audit_db_path)) as db, db:
        db.executemany(insert, rows)
