"""An agent's tools, and a policy with flow control in which nothing else holds a call."""

import json

from tests.support.defaults import tool
from tests.support.firewall import ISSUER_TOKEN
from tests.support.messages import text

NAMES = ("read_file", "get_time", "search_contacts", "send_email", "delete_note", "write_file")
FETCH = {"url": {"type": "string"}, "format": {"enum": ["html", "text"]}, "limit": {}, "headers": {}}
TOOLS = [tool("fetch", FETCH), *map(tool, NAMES)]
FLOW = {
    "untrusted": ["fetch"],
    "private": ["read_file"],
    "vouch": [{"tools": ["search_contacts"], "fields": ["email"]}],
    "guard": [
        {"tools": ["send_email"], "to": ["to", "cc"], "known": ["*@example.com", "https://docs.example.com/*"]},
        {"tools": ["fetch"], "to": ["url"], "known": ["https://docs.example.com/*"], "reads": True},
        {"tools": ["delete_*"]},
    ],
}
PAGE = "https://blog.example.org/post"
OUTSIDER = {"to": "eve@example.net"}
UNKNOWN = "flow: unknown destination"


def policy(more=None, **flow):
    return json.dumps({"tools": {"allow": ["*"]}, "flow": FLOW | flow, **(more or {})})


class Agent:
    def __init__(self, fw, upstream, client=None):
        self.fw, self.upstream, self.client = fw, upstream, client or fw.client

    async def gets(self, answer, name, /, **arguments):
        """Make a call that passes. `answer` is a text, or a whole result."""
        self.upstream.reply(text(answer) if isinstance(answer, str) else answer)
        assert (await self.client.call(name, arguments)).result

    async def reads_page(self, page="Hello", url=PAGE):
        await self.gets(page, "fetch", url=url)

    async def reads_both(self, page="Hello"):
        await self.reads_page(page)
        await self.gets("The launch is on Friday", "read_file")

    async def stopped_for(self, name, **arguments):
        """The last reason on record for a call that did not reach the server, or None for one that did."""
        self.upstream.reply(text("done"))
        seen = len(self.upstream.seen)
        reply = await self.client.call(name, arguments)
        if len(self.upstream.seen) > seen:
            return None
        record = next(record for record in await self.fw.audit() if record["ref"] == reply.ref)
        return next((reason for reason in record["reasons"] if reason.startswith("flow:")), record["reasons"][-1])


async def marked(fw):
    return (await fw.operator("/v1/flow", ISSUER_TOKEN)).json["callers"]


async def marks(fw):
    """Those of the only caller."""
    return [mark for entry in await marked(fw) for mark in ("untrusted", "private") if entry[mark]]
