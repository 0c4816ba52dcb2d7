import asyncio
import json

import pytest
from aiohttp import web

from mcpfw import __version__
from mcpfw.config.settings import UpstreamSettings
from mcpfw.protocol import wirejson
from mcpfw.upstream import discovery as fetch
from mcpfw.upstream.discovery import FetchError, fetch_catalog
from mcpfw.upstream.http import HttpTransport
from tests.support.defaults import tool
from tests.support.messages import LEGACY, MODERN, error, event, progress, result

PAGES = {
    None: {"tools": [tool("a")], "nextCursor": ""},
    "": {"tools": [], "nextCursor": "last"},
    "last": {"tools": [tool("b"), tool("c")]},
}
# Before 2026-07-28, an empty cursor ends the list.
LEGACY_PAGES = {
    None: {"tools": [tool("a")], "nextCursor": "next"},
    "next": PAGES[""],
    "last": PAGES["last"] | {"nextCursor": ""},
}


class Server:
    """Speaks one revision, and refuses the other era as real servers do. `listing` answers `tools/list`."""

    def __init__(self, revision, *, sse=False, capabilities=None):
        self.revision, self.sse = revision, sse
        self.capabilities = {"tools": {}} if capabilities is None else capabilities
        self.seen = []

    async def handle(self, request):
        message = await request.json() if request.method == "POST" else {"method": request.method}
        self.seen.append((message, request.headers))
        about = {"capabilities": self.capabilities, "instructions": "Be brief."}
        match message.get("method"):
            case "server/discover" if self.revision == MODERN:
                return await self.answer(request, result({"supportedVersions": [MODERN], **about}, message["id"]))
            case "server/discover":
                return web.Response(status=400, text="No session")
            case "initialize":
                reply = result({"protocolVersion": self.revision, **about}, message["id"])
                return await self.answer(request, reply, {"Mcp-Session-Id": "s1"})
            case "tools/list":
                return await self.listing(request, message)
        return web.Response(status=202)

    async def listing(self, request, message):
        pages = PAGES if self.revision == MODERN else LEGACY_PAGES
        return await self.answer(request, result(pages[message["params"].get("cursor")], message["id"]))

    async def answer(self, request, message, headers=None, before=()):
        if not self.sse:
            return web.json_response(message, headers=headers)
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream", **(headers or {})})
        await response.prepare(request)
        await response.write(event(b"", id="0") + b"".join(map(event, [progress(), *before, message])))
        return await asyncio.Future()  # The client must not wait for the stream to end.

    @property
    def methods(self):
        return [message.get("method") for message, _ in self.seen]


@pytest.fixture
def fetched(serving):
    async def run(server, **options):
        async with HttpTransport(UpstreamSettings(upstream_mcp_url=await serving(server.handle))) as upstream:
            return await fetch_catalog(upstream, **options)

    return run


def always(page):
    async def listing(request, message):
        return web.json_response(result(page(message["id"]), message["id"]))

    return listing


@pytest.mark.parametrize("sse", [False, True])
@pytest.mark.parametrize("revision", [MODERN, LEGACY, "2025-03-26", "2024-11-05"])
async def test_reads_every_page(fetched, revision, sse):
    server = Server(revision, sse=sse)
    document = (await fetched(server)).document
    assert document["tools"] == [tool("a"), tool("b"), tool("c")]
    assert (document["protocol_version"], document["instructions"]) == (revision, "Be brief.")
    assert {headers["User-Agent"] for _, headers in server.seen} == {f"mcpfw-catalog/{__version__}"}
    if revision == MODERN:
        assert [headers["Mcp-Method"] for _, headers in server.seen] == ["server/discover", *["tools/list"] * 3]
    else:
        assert server.methods[1:] == ["initialize", "notifications/initialized", *["tools/list"] * 3, "DELETE"]
        in_session = {(headers["Mcp-Session-Id"], headers["MCP-Protocol-Version"]) for _, headers in server.seen[2:]}
        assert in_session == {("s1", revision)}


async def test_answers_the_servers_own_requests(fetched):
    server = Server(LEGACY, sse=True)
    asks = [{"jsonrpc": "2.0", "id": method, "method": method} for method in ("roots/list", "sampling/createMessage")]
    server.listing = lambda request, message: server.answer(request, result({"tools": []}, message["id"]), before=asks)
    await fetched(server)
    roots, sampling = (message for message, _ in server.seen if "method" not in message)
    assert roots == result({"roots": []}, "roots/list")
    assert (sampling["id"], sampling["error"]["code"]) == ("sampling/createMessage", -32601)


async def test_leaves_out_entries_that_cannot_be_pinned(fetched):
    server = Server(MODERN)
    server.listing = always(lambda _: {"tools": [tool("a"), 7, {"name": "b\n"}, tool("a", description="again")]})
    listing = await fetched(server)
    assert listing.document["tools"] == [tool("a")]
    assert listing.left_out == ["entry 2 has no name", r"b\n has no inputSchema", "a is listed a second time"]


async def test_measures_a_reply_as_the_firewalls_limits_do(fetched):
    server = Server(MODERN)
    page = {"tools": [tool("a", {"x": {"enum": [[], 1]}})]}
    server.listing = always(lambda _: page)
    size, raw = (await fetched(server)).size, json.dumps(result(page, 2)).encode()
    assert size.bytes == len(raw)
    wirejson.parse(raw, wirejson.JsonLimits(size.depth, size.nodes))
    for tighter in ((size.depth - 1, size.nodes), (size.depth, size.nodes - 1)):
        with pytest.raises(wirejson.TooComplex):
            wirejson.parse(raw, wirejson.JsonLimits(*tighter))


async def test_only_a_server_that_declares_no_tools_may_refuse_the_list(fetched):
    async def refuse(request, message):
        return web.json_response(error("private words", -32601, message["id"]))

    without_tools, with_tools = Server(MODERN, capabilities={}), Server(MODERN)
    without_tools.listing = with_tools.listing = refuse
    assert (await fetched(without_tools)).document["tools"] == []
    with pytest.raises(FetchError, match=r"^it answered tools/list with HTTP 200 and error -32601$"):
        await fetched(with_tools)


@pytest.mark.parametrize(
    ("page", "reason"),
    [
        (lambda _: {"tools": [], "nextCursor": "same"}, "does not end"),
        (lambda id: {"tools": [], "nextCursor": str(id)}, "does not end"),
        (lambda id: {"tools": [], "nextCursor": str(id), "padding": "x" * 2**20}, "more than 4 MiB"),
        (lambda _: {"tools": [{}] * (fetch.MAX_TOOLS + 1)}, "more than 5000 tools"),
        (lambda _: {"tools": "none"}, "no list of tools"),
        (lambda _: {"tools": [float("nan")]}, "invalid_json_response"),
    ],
)
async def test_a_bad_list_is_refused_and_the_session_is_still_ended(fetched, monkeypatch, page, reason):
    monkeypatch.setattr(fetch, "MAX_PAGES", 20)
    server = Server(LEGACY)
    server.listing = always(page)
    with pytest.raises(FetchError, match=reason):
        await fetched(server)
    assert server.methods[-1] == "DELETE"


async def test_a_silent_server_meets_the_deadline(fetched):
    server = Server(MODERN)
    server.listing = lambda request, message: asyncio.Event().wait()
    with pytest.raises(FetchError, match=r"within 0\.2 seconds"):
        await fetched(server, deadline_seconds=0.2)


async def test_an_unknown_revision_is_named_as_the_fault(fetched):
    with pytest.raises(FetchError, match="none of the revisions"):
        await fetched(Server("2023-01-01"))


@pytest.mark.parametrize(("status", "blames_url"), [(404, True), (503, False)])
async def test_a_server_that_is_down_is_not_taken_for_a_wrong_url(fetched, status, blames_url):
    async def handle(request):
        return web.Response(status=status)

    (server := Server(MODERN)).handle = handle
    with pytest.raises(FetchError, match=f"HTTP {status}") as failure:
        await fetched(server)
    assert ("ends in /mcp" in str(failure.value)) is blames_url
