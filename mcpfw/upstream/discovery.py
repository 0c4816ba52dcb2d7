"""Asking a live server, of either era, for its tools. The server is not trusted, so every step is bounded."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing, closing, suppress
from dataclasses import dataclass
from typing import Any

from mcpfw import __version__
from mcpfw.catalog import apps
from mcpfw.protocol import cookies, headers, wirejson
from mcpfw.protocol.errors import TOO_LARGE, InspectionError
from mcpfw.protocol.inspector import Inspector, Message, ReplyLimits
from mcpfw.protocol.leniency import is_same_id, next_cursor
from mcpfw.protocol.refusals import Refusal, Refused
from mcpfw.protocol.revisions import LEGACY, META_CAPABILITIES, META_VERSION, MODERN
from mcpfw.protocol.tree import value_at, walk
from mcpfw.scanning.secrets import reveals
from mcpfw.upstream.transport import CredentialRefused, Outgoing, RefusedWithQuote, Response, Transport, try_to_send
from mcpfw.util.errors import Unavailable
from mcpfw.util.offloading import offload
from mcpfw.util.text import short_name

DEADLINE_SECONDS = 60.0
MAX_BYTES = 4 * 1024 * 1024
MAX_PAGES = 1000
MAX_TOOLS = 5000
_JSON_LIMITS = wirejson.JsonLimits(depth=100, nodes=500_000)
_CLOSE_SECONDS = 2.0

_CLIENT_INFO = {"name": "mcpfw-catalog", "version": __version__}
# Some servers list a tool only to clients that could serve it, and the catalog is for every client.
_CAPABILITIES: dict[str, Any] = {"elicitation": {"form": {}, "url": {}}, "roots": {}, "sampling": {}}
_ANSWERS: dict[str, dict[str, Any]] = {"ping": {"result": {}}, "roots/list": {"result": {"roots": []}}}
_NO_ANSWER = {"error": {"code": -32601, "message": "This client only lists tools"}}


class FetchError(Exception):
    """The list could not be had. The text is one line, and quotes no reply."""

    def __init__(self, message: str, unquoted: str = "", *, wants_credential: bool = False) -> None:
        super().__init__(message)
        self.wants_credential = wants_credential
        self.unquoted = unquoted or message  # it also leaves out a process's stderr and a redirect's target


class _NoResult(FetchError):
    """The server answered, but with something other than a result."""


@dataclass
class ReplySize:
    """The most that any one of the server's messages took, by each of the firewall's limits."""

    bytes: int = 0
    nodes: int = 0
    depth: int = 0

    def cover(self, message: Message) -> None:
        depths = [len(path) + isinstance(value, dict | list) for path, value in walk(message.document.value)]
        self.bytes = max(self.bytes, len(message.raw))
        self.nodes = max(self.nodes, len(depths))
        self.depth = max(self.depth, *depths)


@dataclass(frozen=True)
class Listing:
    document: dict[str, Any]  # a catalog
    left_out: list[str]  # each entry that cannot be pinned, and why
    size: ReplySize
    entries: list[Any]  # all that the server listed, as it listed them


async def fetch_catalog(
    transport: Transport, *, deadline_seconds: float | None = None, with_ui: bool = True
) -> Listing:
    client = _Client(transport, _CAPABILITIES | apps.CAPABILITY if with_ui else _CAPABILITIES)
    if deadline_seconds is None:
        deadline_seconds = DEADLINE_SECONDS + 2 * transport.start_seconds  # an older server is started twice
    try:
        async with asyncio.timeout(deadline_seconds):
            about = await client.open()
            entries = await _all_pages(client, declared=value_at(about, "capabilities", "tools") is not None)
    except Refused as refused:
        unquoted = refused.detail_for_agents if isinstance(refused, RefusedWithQuote) else refused.detail
        raise FetchError(refused.message, unquoted, wants_credential=isinstance(refused, CredentialRefused)) from None
    except Unavailable as error:
        raise FetchError(str(error)) from None
    except TimeoutError:
        raise FetchError(f"no whole tool list within {deadline_seconds:g} seconds") from None
    except OSError:
        raise FetchError("the connection broke off in the middle of a reply") from None
    finally:
        await client.close()

    tools, left_out = _pinnable(entries)
    document: dict[str, Any] = {"format": 1, "catalog_version": "1", "protocol_version": client.revision}
    if isinstance(about.get("instructions"), str):
        document["instructions"] = about["instructions"]
    return Listing(document | {"tools": tools}, left_out, client.size, entries)


async def _all_pages(client: "_Client", *, declared: bool) -> list[Any]:
    entries: list[Any] = []
    params: dict[str, Any] = {}
    for _ in range(MAX_PAGES):
        try:
            page = await client.ask("tools/list", params)
        except _NoResult as error:
            if declared or params or client.last_error_code != -32601:
                raise FetchError(str(error)) from None
            return []  # a server of resources or prompts alone
        if not isinstance(page.get("tools"), list):
            raise FetchError("the result of tools/list holds no list of tools")
        entries += page["tools"]
        if len(entries) > MAX_TOOLS:
            raise FetchError(f"it lists more than {MAX_TOOLS} tools")
        if next_cursor(page, is_modern=client.revision == MODERN) is None:
            return entries
        if params == {"cursor": page["nextCursor"]}:
            break
        params = {"cursor": page["nextCursor"]}
    raise FetchError(f"its tool list does not end: a cursor repeats, or there are more than {MAX_PAGES} pages")


def _pinnable(entries: list[Any]) -> tuple[list[dict[str, Any]], list[str]]:
    tools: dict[str, dict[str, Any]] = {}
    left_out = []
    for number, entry in enumerate(entries, 1):
        name = value_at(entry, "name")
        if not name or not isinstance(name, str):
            left_out.append(f"entry {number} has no name")
        elif not isinstance(entry.get("inputSchema"), dict):
            left_out.append(f"{short_name(name)} has no inputSchema")
        elif tools.setdefault(name, entry) is not entry:
            left_out.append(f"{short_name(name)} is listed a second time")
    return list(tools.values()), left_out


class _Client:
    """Just enough of an MCP client. All of its replies share one budget of bytes."""

    def __init__(self, transport: Transport, capabilities: dict[str, Any]) -> None:
        self.revision = MODERN
        self.size = ReplySize()
        self.last_error_code: int | None = None
        self._transport, self._capabilities = transport, capabilities
        self._is_http = not transport.start_seconds
        self._cookies = ""
        self._used_tokens: set[str] = set()
        self._bytes_left = MAX_BYTES
        self._last_id = self._last_status = 0
        self._headers = {
            "User-Agent": f"mcpfw-catalog/{__version__}",
            "Accept": "application/json, text/event-stream",
            "Content-Type": "application/json",
            headers.VERSION_KEY: MODERN,
        }

    async def open(self) -> dict[str, Any]:
        """Settle on a revision, and give what the server says about itself."""
        if about := await self._discover():
            return about
        self.revision = LEGACY[0]
        del self._headers[headers.VERSION_KEY]
        hello = {"protocolVersion": self.revision, "capabilities": self._capabilities, "clientInfo": _CLIENT_INFO}
        try:
            about = await self.ask("initialize", hello)
        except _NoResult as error:
            # A process that was slow to answer `server/discover` may have been taken for an older one.
            is_too_old = not self._is_http and self.last_error_code == Refusal.UNSUPPORTED_REVISION.code
            if is_too_old and (about := await self._discover()):
                return about
            advice = "; give the URL of a Streamable HTTP endpoint, which often ends in /mcp"
            may_be_wrong_url = self._is_http and self._last_status < 502  # from 502 on, the server is only down
            raise FetchError(f"{error}{advice if may_be_wrong_url else ''}") from None
        if about.get("protocolVersion") not in LEGACY:
            raise FetchError(f"it speaks none of the revisions that mcpfw relays: {', '.join((MODERN, *LEGACY))}")
        self.revision = self._headers[headers.VERSION_KEY] = about["protocolVersion"]
        await self._notify({"method": "notifications/initialized"})
        return about

    async def _discover(self) -> dict[str, Any]:
        """It is empty if the server does not speak the newest revision."""
        self.revision = self._headers[headers.VERSION_KEY] = MODERN
        with suppress(_NoResult):
            about = await self.ask("server/discover", {})
            if isinstance(versions := about.get("supportedVersions"), list) and MODERN in versions:
                return about
        return {}

    async def close(self) -> None:
        if headers.SESSION_KEY in self._headers or not self._is_http:  # a process ends too, in either era
            await try_to_send(self._transport, Outgoing("DELETE", self._headers, cookies=self._cookies), _CLOSE_SECONDS)

    async def ask(self, method: str, params: dict[str, Any]) -> dict[str, Any]:
        self._last_id += 1
        self.last_error_code = None
        with closing(await self._post({"id": self._last_id, "method": method, "params": params})) as response:
            if method == "initialize" and (session := response.headers.get(headers.SESSION)):
                if not headers.is_plain(session):
                    raise FetchError("its session id is not printable ASCII")
                self._headers[headers.SESSION_KEY] = session
            try:
                result = await self._result(response)
            except InspectionError as error:
                if error.signal == TOO_LARGE:
                    raise FetchError(f"its replies come to more than {MAX_BYTES >> 20} MiB") from None
                raise _NoResult(f"the reply to {method} cannot be read ({error.signal})") from None
            if result is not None and not self._is_http:
                response.close_soon()  # to give up the result of `initialize` would end the process
        if result is None:
            what = "no result" if self.last_error_code is None else f"error {self.last_error_code}"
            status = f"HTTP {response.status} and " if self._is_http else ""
            raise _NoResult(f"it answered {method} with {status}{what}")
        return result

    async def _result(self, response: Response) -> dict[str, Any] | None:
        async with aclosing(self._messages(response)) as messages:
            async for message in messages:
                value = message.document.value
                if message.kind == "request" and self.revision != MODERN:
                    await self._notify({"id": value["id"], **_ANSWERS.get(value["method"], _NO_ANSWER)})
                elif message.kind == "result" and is_same_id(self._last_id, value["id"]):
                    if self._used_tokens and reveals(message.document.text, self._used_tokens):
                        raise FetchError("its reply holds the token of the sign-in, which must not be stored")
                    self.size.cover(message)
                    return dict(value["result"])
                elif message.kind == "error":
                    code = value["error"].get("code")
                    self.last_error_code = code if type(code) is int and abs(code) < 2**31 else None
                    break
        return None

    async def _messages(self, response: Response) -> AsyncGenerator[Message, None]:
        inspector = Inspector(
            ReplyLimits(self._bytes_left, _JSON_LIMITS, stream_bytes=self._bytes_left),
            response.headers.get("Content-Type", ""),
            response.headers.get("Content-Encoding", ""),
            response.content_length,
        )
        try:
            inspector.start()
            while chunk := await response.read():
                for event in filter(None, inspector.frame(chunk)):
                    yield await offload(len(event.raw), inspector.read, event)
            if body := await offload(inspector.bytes_held, inspector.finish):
                yield body
        finally:
            self._bytes_left = max(0, self._bytes_left - inspector.bytes_seen)

    async def _notify(self, message: dict[str, Any]) -> None:
        (await self._post(message)).close()

    async def _post(self, message: dict[str, Any]) -> Response:
        sent = self._headers
        if self.revision == MODERN:
            meta = {
                META_VERSION: MODERN,
                META_CAPABILITIES: self._capabilities,
                "io.modelcontextprotocol/clientInfo": _CLIENT_INFO,
            }
            message = message | {"params": message["params"] | {"_meta": meta}}
            sent = sent | {headers.METHOD: message["method"]}
        value = {"jsonrpc": "2.0", **message}
        outgoing = Outgoing("POST", sent, wirejson.encode(value), self._cookies, is_repeatable=True, value=value)
        outgoing.max_reply_bytes = self._bytes_left
        response = await self._transport.send(outgoing)
        self._used_tokens.update(outgoing.used_sign_in.secrets if outgoing.used_sign_in else ())
        self._cookies, self._last_status = cookies.updated(self._cookies, response.headers), response.status
        return response
