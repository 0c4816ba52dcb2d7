"""The official client, through the daemon, against stdio servers."""

import asyncio

import pytest
from mcp import Client
from mcp.types import (
    CreateMessageResult,
    ElicitResult,
    ListRootsResult,
    ResourceUpdatedNotification,
    Root,
    TextContent,
)

from tests.stdio import sdk_server
from tests.support import stdio_server
from tests.support.fleet import STDIO_SERVER, python
from tests.support.messages import LEGACY, MODERN
from tests.support.waiting import PATIENCE_SECONDS


async def elicit(context, params):
    return ElicitResult(action="accept", content={"name": "teal"})


async def sample(context, params):
    return CreateMessageResult(role="assistant", content=TextContent(text="cat"), model="none")


async def list_roots(context):
    return ListRootsResult(roots=[Root(uri="file:///work")])


async def check_progress_and_cancellation(client):
    reports = asyncio.Queue()
    working = asyncio.create_task(client.call_tool("work", progress_callback=lambda *report: reports.put(report)))
    assert await reports.get() == (1, 2, "halfway")
    working.cancel()
    assert (await client.call_tool("await_cancellation")).content[0].text == "cancelled"


async def check_subscription(client, heard):
    if client.protocol_version == MODERN:
        async with client.listen(resource_subscriptions=["note://today"]) as subscription:
            await client.call_tool("publish")
            update = await anext(aiter(subscription))
    else:
        await client.call_tool("publish")
        update = (await heard.get()).params
    assert update.uri == "note://today"


@pytest.mark.filterwarnings("ignore:.*deprecated")
async def test_every_pattern_works_with_an_official_server(fleet, version):
    heard = asyncio.Queue()

    async def on_message(message):
        if isinstance(message, ResourceUpdatedNotification):
            heard.put_nowait(message)

    listed = await sdk_server.server.list_tools()
    tools = [tool.model_dump(mode="json", by_alias=True, exclude_none=True) for tool in listed]
    fw = await fleet({"library": python(sdk_server.__file__, tools=tools)})
    client = Client(
        f"{fw.url}/mcp/library",
        mode="auto" if version == MODERN else "legacy",
        message_handler=on_message,
        elicitation_callback=elicit,
        sampling_callback=sample,
        list_roots_callback=list_roots,
    )
    async with asyncio.timeout(PATIENCE_SECONDS), client:
        assert client.protocol_version == version
        assert (await client.call_tool("ask_all")).content[0].text == "a teal cat in file:///work"
        await check_progress_and_cancellation(client)
        await check_subscription(client, heard)


async def test_the_client_falls_back_to_initialize(fleet):
    flags = ("--era", "legacy", "--discover", "exit", "--ask-roots")
    fw = await fleet({"old": python(STDIO_SERVER, *flags, tools=stdio_server.TOOLS)})
    async with Client(f"{fw.url}/mcp/old", read_timeout_seconds=20) as client:
        assert client.protocol_version == LEGACY
        assert (await client.call_tool("echo", {"text": "hi"})).content[0].text == "hi"
