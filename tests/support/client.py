"""A raw MCP client: it gets the headers right, unless a test overrides one (`None` leaves it out)."""

import asyncio
import base64
import json
import re
import socket
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from multidict import CIMultiDict
from yarl import URL

from tests.support import messages
from tests.support.messages import MODERN

NAMED_BY = {"tools/call": "name", "prompts/get": "name", "resources/read": "uri"}


def base64_header(value):
    return f"=?base64?{base64.b64encode(value.encode()).decode()}?="


def mcp_name(message):
    return message.get("params", {}).get(NAMED_BY.get(message["method"]))


@dataclass
class Event:
    id: str | None = None
    name: str | None = None
    data: str | None = None
    comments: list = field(default_factory=list)

    @property
    def message(self):
        return json.loads(self.data) if self.data and self.name in (None, "message") else None


def parse_events(body):
    """The finished SSE events in `body`. Kept apart from the firewall's own parser, which it checks."""
    events, current = [], Event()
    for line in re.split(rb"\r\n|\r|\n", body)[:-1]:
        name, _, value = line.decode().partition(":")
        value = value.removeprefix(" ")
        if not line:
            events += [current] if current != Event() else []
            current = Event()
        elif not name:
            current.comments.append(value)
        elif name == "data":
            current.data = value if current.data is None else f"{current.data}\n{value}"
        elif name == "event":
            current.name = value
        elif name == "id":
            current.id = value
    return events


class Reply:
    """A response, with as much of its body as has been read."""

    def __init__(self, response):
        self._response = response
        self.status = response.status
        self.headers = response.headers
        self.is_stream = response.content_type == "text/event-stream"
        self.body = b""

    def __repr__(self):
        return f"<Reply {self.status} {self.body[:400]!r}>"

    async def read_until(self, wanted):
        """Read on until the body holds these bytes."""
        while wanted not in self.body:
            chunk = await self._response.content.readany()
            assert chunk, f"{self!r} ended without {wanted!r}"
            self.body += chunk

    async def finish(self):
        self.body += await self._response.content.read()
        return self

    @property
    def events(self):
        return parse_events(self.body)

    @property
    def messages(self):
        return [e.message for e in self.events if e.message is not None] if self.is_stream else [self.json]

    @property
    def json(self):
        """The body, or the last message of a stream."""
        return self.messages[-1] if self.is_stream else json.loads(self.body)

    @property
    def result(self):
        assert "result" in self.json, self
        return self.json["result"]

    @property
    def error(self):
        assert "error" in self.json, self
        return self.json["error"]

    @property
    def refusal(self):
        """The HTTP status and the JSON-RPC code."""
        return self.status, self.error["code"]

    @property
    def blocked_for(self):
        """The signals of a blocked reply."""
        assert self.error["code"] == -32046, self
        return self.error["data"]["signals"]

    @property
    def ref(self):
        return self.headers["Mcp-Firewall-Ref"]

    @property
    def inspection(self):
        return self.headers.get("Mcp-Firewall-Output-Inspection")

    @property
    def signals(self):
        return re.findall(r"[^,\s]+", self.headers.get("Mcp-Firewall-Output-Signals", ""))


class Client:
    def __init__(self, http, url, version=MODERN, headers=None):
        self.http, self.url, self.version = http, url, version
        self.headers = headers or {}

    def with_headers(self, headers):
        """A client that adds these headers to every request: a session id, say, or a credential."""
        return Client(self.http, self.url, self.version, {**self.headers, **headers})

    def tool_call(self, name="search", arguments=None, **params):
        """The message that `call` would send."""
        return messages.tool_call(name, arguments, version=self.version, **params)

    async def call(self, name="search", arguments=None, *, headers=None, **params):
        return await self.send(self.tool_call(name, arguments, **params), headers)

    async def request(self, method, params=None, *, id=1, headers=None):
        return await self.send(messages.request(method, params, id=id, version=self.version), headers)

    async def send(self, message=None, headers=None, *, method="POST", body=None):
        async with self.open(message, headers, method=method, body=body) as reply:
            return await reply.finish()

    @asynccontextmanager
    async def open(self, message=None, headers=None, *, method="POST", body=None):
        """Give the reply as soon as its headers arrive, and hang up on leaving.

        The mirrored headers come from `message`. If `body` is given, it is sent in the message's place.
        """
        if body is None and message is not None:
            body = messages.encode(message)
        headers = self._headers(message, headers or {})
        async with self.http.request(method, self.url, data=body, headers=headers, allow_redirects=False) as response:
            yield Reply(response)

    async def send_and_hang_up(self, message):
        """The request and the end of its connection arrive together."""
        url, body = URL(self.url), messages.encode(message)
        fields = [*self._headers(message, {}), ("Host", url.authority), ("Content-Length", len(body))]
        head = "".join(f"{name}: {value}\r\n" for name, value in fields)
        with socket.create_connection((url.host, url.port)) as connection:
            await asyncio.sleep(0.05)  # for it to be accepted
            connection.sendall(f"POST {url.path} HTTP/1.1\r\n{head}\r\n".encode() + body)

    def _headers(self, message, overrides):
        headers = CIMultiDict({"Accept": "application/json, text/event-stream", "Content-Type": "application/json"})
        headers["MCP-Protocol-Version"] = self.version
        if self.version == MODERN and message and "method" in message:
            headers["Mcp-Method"] = message["method"]
            if name := mcp_name(message):
                headers["Mcp-Name"] = name if name.isascii() else base64_header(name)
        headers.update({**self.headers, **overrides})
        # A list repeats the header.
        return [
            (name, value)
            for name, values in headers.items()
            for value in (values if isinstance(values, list) else [values])
            if value is not None
        ]
