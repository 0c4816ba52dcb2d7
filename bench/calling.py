"""One call at a time, and what its reply must be."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import Any

import click
from yarl import URL

from bench.workload import LEGACY_REVISION, Workload
from mcpfw.util.text import visible

TIMEOUT_SECONDS = 30
WARM_UP_CALLS = 50
_TOOL_ERROR = re.compile(rb'"isError":\s*true')


@dataclass(frozen=True)
class Expected:
    status: int
    body: bytes
    whole: bool = True  # or else `body` is a part, of a reply that is no tool error

    @classmethod
    def like(cls, status: int, body: bytes) -> "Expected":
        """The same reply again. Of a refusal only the code is the same, since each has a reference of its own."""
        code = error_code(body)
        return cls(status, body) if code is None else cls(status, b'"code":%d' % code, whole=False)

    def fits(self, status: int, body: bytes) -> bool:
        same = body == self.body if self.whole else self.body in body and not _TOOL_ERROR.search(body)
        return same and status == self.status

    def __str__(self) -> str:
        if self.whole:
            return "the same reply each time"
        return f"HTTP {self.status} with {self.body.decode()!r} in it, and no tool error"


class Caller:
    def __init__(self, connection: HTTPConnection, path: str, load: Workload) -> None:
        self._connection, self._path, self._load = connection, path, load

    def call(self) -> tuple[int, bytes]:
        try:
            self._connection.request("POST", self._path, self._load.request, self._load.headers)
            reply = self._connection.getresponse()
            return reply.status, reply.read()
        except TimeoutError:
            raise click.ClickException(f"no reply in {TIMEOUT_SECONDS} s; does the call wait for approval?") from None
        except (OSError, HTTPException) as error:
            raise click.ClickException(f"a call got no reply: {visible(str(error))}") from None

    def check(self, expected: Expected) -> None:
        status, body = self.call()
        if not expected.fits(status, body):
            raise wrong_reply(str(expected), status, body)


@contextmanager
def caller(url: str, load: Workload) -> Iterator[Caller]:
    address = URL(url)
    kind = HTTPSConnection if address.scheme == "https" else HTTPConnection
    with closing(kind(address.raw_host or "", address.port, timeout=TIMEOUT_SECONDS)) as connection:
        yield Caller(connection, address.raw_path_qs, load)


def warmed_up(url: str, load: Workload, *, guarded: bool, may_rewrite: bool = False) -> Expected:
    """What `url` must answer from here on: the upstream's messages, or from a firewall, the workload's refusal."""
    with caller(url, load) as client:
        status, body = client.call()
        got = messages(body)
        if guarded and load.refusal:
            wanted, right = f"error {load.refusal}", error_code(body) == load.refusal
        elif guarded and may_rewrite:
            wanted, right = "a result", status == 200 and bool(got) and "result" in got[-1]
        else:
            wanted, right = "the upstream's reply", status == 200 and got == messages(load.reply)
        if not right:
            raise wrong_reply(wanted, status, body)
        expected = Expected.like(status, body)
        for _ in range(WARM_UP_CALLS - 1):
            client.check(expected)
    return expected


def in_session(url: str, load: Workload, more_headers: Mapping[str, str] | None = None) -> Workload:
    """Open a 2025 session, and give `load` as a client would send it in that."""
    headers = {name: load.headers[name] for name in ("Content-Type", "Accept")} | dict(more_headers or {})
    about = {"protocolVersion": LEGACY_REVISION, "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}}
    address = URL(url)
    for message in ({"method": "initialize", "id": 1, "params": about}, {"method": "notifications/initialized"}):
        with closing(HTTPConnection(address.authority, timeout=TIMEOUT_SECONDS)) as connection:
            connection.request("POST", address.raw_path, json.dumps(message | {"jsonrpc": "2.0"}), headers)
            reply = connection.getresponse()
            body, session = reply.read(), reply.getheader("Mcp-Session-Id", headers.get("Mcp-Session-Id"))
        if reply.status >= 300 or not session:
            raise wrong_reply("a session", reply.status, body)
        headers |= {"Mcp-Session-Id": session, "MCP-Protocol-Version": LEGACY_REVISION}
    request = json.loads(load.request)
    del request["params"]["_meta"]
    return replace(load, request=json.dumps(request, separators=(",", ":")).encode(), headers=headers)


def messages(body: bytes) -> list[Any]:
    """Those of a JSON or SSE body, or none if it is neither."""
    try:
        return [json.loads(data) for data in re.findall(rb"^data:(.*)", body, re.MULTILINE) or [body]]
    except ValueError:
        return []


def error_code(body: bytes) -> int | None:
    match messages(body):
        case [*_, {"error": {"code": int(code)}}]:
            return code
    return None


def wrong_reply(wanted: str, status: int, body: bytes) -> click.ClickException:
    start = visible(body[:300].decode(errors="replace"))
    return click.ClickException(f"no figure: expected {wanted}, but got HTTP {status}: {start}")
