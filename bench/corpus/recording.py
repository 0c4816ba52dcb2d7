"""An SDK session with a stdio server, with every message from the server written down."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import anyio
from mcp import ClientSession, StdioServerParameters, stdio_client
from mcp.shared.message import SessionMessage

from bench.corpus.traces import Trace

_TIMEOUT_SECONDS = 60


@asynccontextmanager
async def recorded(
    name: str, command: Sequence[str], out: Path, *, folder: Path | None = None, env: Mapping[str, str] | None = None
) -> AsyncIterator[ClientSession]:
    """Appends to `out`/`name`.jsonl. The server gets an empty home, and only the SDK's few safe variables."""
    asked: dict[Any, dict[str, Any]] = {}
    to_session, session_reads = anyio.create_memory_object_stream[SessionMessage | Exception]()
    session_writes, from_session = anyio.create_memory_object_stream[SessionMessage]()

    async def carry_up() -> None:
        async with from_session:
            async for item in from_session:
                message = _plain(item)
                if "method" in message and "id" in message:
                    asked[message["id"]] = message
                await write.send(item)

    async def carry_down() -> None:
        async with to_session:
            async for item in read:
                if isinstance(item, SessionMessage):
                    message = _plain(item)
                    request = None if "method" in message else asked.pop(message.get("id"), None)
                    traces.write(Trace(name, request, message).line())
                await to_session.send(item)

    with (
        TemporaryDirectory(prefix="mcpfw-corpus-") as home,
        (out / f"{name}.jsonl").open("a", encoding="utf-8") as traces,
        (out / f"{name}.log").open("a", encoding="utf-8") as log,
    ):
        server = StdioServerParameters(
            command=command[0], args=list(command[1:]), env={"HOME": home, **(env or {})}, cwd=folder or home
        )
        async with (
            stdio_client(server, log) as (read, write),
            anyio.create_task_group() as pumps,
            ClientSession(session_reads, session_writes, read_timeout_seconds=_TIMEOUT_SECONDS) as session,
        ):
            pumps.start_soon(carry_up)
            pumps.start_soon(carry_down)
            await session.initialize()
            await session.list_tools()
            yield session
            pumps.cancel_scope.cancel()


def _plain(item: SessionMessage) -> dict[str, Any]:
    return item.message.model_dump(mode="json", by_alias=True, exclude_unset=True)
