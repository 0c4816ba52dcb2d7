"""A server built with the official SDK, with the firewall in front of it."""

import asyncio
from types import SimpleNamespace
from typing import Annotated

import pytest
from mcp import Client
from mcp.server.mcpserver import Context, Elicit, MCPServer, Resolve
from pydantic import BaseModel, Field

from tests.support.credentials import github_token
from tests.support.defaults import POLICY
from tests.support.messages import INJECTION, MODERN
from tests.support.sdk import serving_sdk


class Colour(BaseModel):
    name: str


def ask_colour() -> Elicit[Colour]:
    return Elicit("Which colour?", Colour)


def build_server(state):
    server = MCPServer("library", log_level="CRITICAL")

    @server.tool()
    def search(query: str, region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})] = "eu") -> str:
        return f"{query} in {region}"

    @server.tool()
    async def get_slowly(ctx: Context, leak: bool = False) -> str:
        await ctx.report_progress(1, 2, "halfway")
        try:
            await state.resume.wait()
        except asyncio.CancelledError:
            state.cancelled = True
            raise
        return github_token() if leak else "finished"

    @server.tool()
    def get_colour(colour: Annotated[Colour, Resolve(ask_colour)]) -> str:
        return f"You chose {colour.name}"

    @server.tool()
    async def get_news(ctx: Context) -> str:
        await ctx.notify_resource_updated("note://today")  # For 2026 listeners.
        await ctx.session.send_resource_updated("note://today")  # For 2025 sessions.
        return "published"

    @server.tool()
    def read_page(leak: bool = False) -> str:
        return github_token() if leak else INJECTION

    @server.tool()
    def send_email(to: str) -> str:
        state.done.append(to)
        return "sent"

    @server.tool()
    def send_card(to: str, colour: Annotated[Colour, Resolve(ask_colour)]) -> str:
        state.done.append(to)
        return f"sent in {colour.name}"

    @server.tool()
    def shell(command: str) -> str:
        state.done.append(command)
        return "ran"

    @server.resource("note://today")
    def today() -> str:
        return "Nothing new"

    @server.prompt()
    def greet(name: str) -> str:
        return f"Say hello to {name}"

    return server


@pytest.fixture
def state():
    return SimpleNamespace(resume=asyncio.Event(), cancelled=False, done=[])


@pytest.fixture
def settings():
    """The firewall's settings, for a module or a test to override."""
    return {}


@pytest.fixture
async def fw(firewall, state, settings):
    server = build_server(state)
    tools = [tool.model_dump(mode="json", by_alias=True, exclude_none=True) for tool in await server.list_tools()]
    async with serving_sdk(lambda origin: server) as url:
        yield await firewall(POLICY, tools, UPSTREAM_MCP_URL=url, **settings)


@pytest.fixture
def connect(fw, version):
    """Builds SDK clients of the firewall, once in each era."""

    def build(transport=fw.client.url, **options):
        return Client(transport, mode="auto" if version == MODERN else "legacy", read_timeout_seconds=20, **options)

    return build
