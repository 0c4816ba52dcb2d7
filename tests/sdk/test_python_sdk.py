"""The official client, through the firewall, against an official server."""

import asyncio

import httpx2
import pytest
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import MCPError
from mcp.types import ElicitResult, ResourceUpdatedNotification

from tests.support.messages import INJECTION, INSPECTION_KEY, MODERN, tool_call
from tests.support.waiting import PATIENCE_SECONDS, eventually


async def error_of(call):
    with pytest.raises(MCPError) as raised:
        await call
    return raised.value.error


async def test_tools_resources_and_prompts(connect, version):
    async with connect() as client:
        assert client.protocol_version == version
        names = {tool.name for tool in (await client.list_tools()).tools}
        assert names == {"search", "get_slowly", "get_colour", "get_news", "read_page", "send_email", "send_card"}
        found = await client.call_tool("search", {"query": "cats", "region": "Zürich"})
        assert found.structured_content == {"result": "cats in Zürich"}
        assert (await client.read_resource("note://today")).contents[0].text == "Nothing new"
        assert (await client.get_prompt("greet", {"name": "you"})).messages[0].content.text == "Say hello to you"


async def test_progress_arrives_while_the_tool_runs(connect, state):
    reports = []

    async def on_progress(*report):
        reports.append(report)
        state.resume.set()

    async with connect() as client:
        finished = await client.call_tool("get_slowly", progress_callback=on_progress)
    assert (reports, finished.content[0].text) == ([(1, 2, "halfway")], "finished")


async def test_elicitation(connect):
    async def answer(context, params):
        assert params.message == "Which colour?"
        return ElicitResult(action="accept", content={"name": "teal"})

    async with connect(elicitation_callback=answer) as client:
        assert (await client.call_tool("get_colour")).content[0].text == "You chose teal"


async def test_subscriptions(connect, version):
    heard = []

    async def on_message(message):
        if isinstance(message, ResourceUpdatedNotification):
            heard.append(message.params.uri)

    async with connect(message_handler=on_message) as client, asyncio.timeout(PATIENCE_SECONDS):
        if version == MODERN:
            async with client.listen(resource_subscriptions=["note://today"]) as subscription:
                await client.call_tool("get_news")
                heard.append((await anext(aiter(subscription))).uri)
        else:
            while not heard:  # The SDK opens its GET stream in the background, and does not say when.
                await client.call_tool("get_news")
                await asyncio.sleep(0.1)
    assert heard[0] == "note://today"


async def test_cancellation_stops_the_tool(connect, state):
    async def on_progress(*report):
        call.cancel()

    async with connect() as client:
        call = asyncio.create_task(client.call_tool("get_slowly", progress_callback=on_progress))
        await eventually(lambda: state.cancelled)
        assert not (await client.call_tool("search", {"query": "still works"})).is_error


async def test_refusals_reach_the_caller_and_leave_the_session_usable(connect, state):
    async with connect() as client:
        for name, arguments, code in [
            ("shell", {"command": "ls"}, -31040),
            ("send_email", {"to": "a@example.com"}, -31041),
            ("get_unpinned", {}, -31044),
            ("search", {"query": 7}, -32602),
            ("read_page", {"leak": True}, -32046),
        ]:
            assert (await error_of(client.call_tool(name, arguments))).code == code
        assert not (await client.call_tool("search", {"query": "still works"})).is_error
    assert state.done == []


async def test_a_block_after_progress(connect, state):
    async def on_progress(*report):
        state.resume.set()

    async with connect() as client:
        error = await error_of(client.call_tool("get_slowly", {"leak": True}, progress_callback=on_progress))
    assert (error.code, error.data["signals"]) == (-32046, ["github_token"])


async def test_a_flag_is_visible_without_headers(connect):
    async with connect() as client:
        page = await client.call_tool("read_page")
    assert page.content[0].text == INJECTION
    assert "prompt_injection_signal" in str(page.meta[INSPECTION_KEY])


async def test_an_approved_call_runs_once(fw, connect, state, version):
    arguments = {"to": "a@example.com"}
    receipt = await fw.approve(tool_call("send_email", arguments, version=version))
    async with (
        httpx2.AsyncClient(headers=receipt) as http,
        connect(streamable_http_client(fw.client.url, http_client=http)) as client,
    ):
        assert (await client.call_tool("send_email", arguments)).content[0].text == "sent"
        assert (await error_of(client.call_tool("send_email", arguments))).code == -31043
    assert state.done == ["a@example.com"]
