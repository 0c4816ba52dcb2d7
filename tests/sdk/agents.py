"""The official clients behind one interface. Each `call` connects, calls one tool, and notes what it saw."""

import asyncio
import json
from contextlib import asynccontextmanager
from dataclasses import dataclass

from mcp import Client
from mcp.shared.exceptions import MCPError
from mcp.types import ElicitResult

from tests.support.messages import MODERN
from tests.support.programs import NODE_FOLDER, need_node
from tests.support.waiting import PATIENCE_SECONDS


@dataclass
class Agent:
    library: str  # "python", or an npm package under @modelcontextprotocol
    version: str

    def __str__(self):
        return f"{self.library}-{self.version}"

    @asynccontextmanager
    async def calling(self, url, name, arguments, elicitation=None):
        """Starts the call in the background. `elicitation` is the capability to declare."""
        call = Call()
        if self.library == "python":
            work = self._in_python(call, url, name, arguments, elicitation)
        else:
            node = need_node(f"@modelcontextprotocol/{self.library}")
            work = self._in_node(node, call, url, name, arguments, elicitation)
        call.task = asyncio.create_task(work)
        try:
            yield call
            assert call.seen("version") == [self.version]
        finally:
            call.task.cancel()
            await asyncio.wait([call.task])

    async def _in_python(self, call, url, name, arguments, elicitation):
        async def answer(context, params):
            if params.mode == "url":
                call.events.append({"link": params.url})
                return ElicitResult(action="accept")
            call.events.append({"question": params.message})
            return ElicitResult(action="accept", content={"name": "teal"})

        # With a callback this client declares both modes; it has no way to declare one.
        mode = "auto" if self.version == MODERN else "legacy"
        async with Client(url, mode=mode, elicitation_callback=answer if elicitation else None) as client:
            call.events.append({"version": client.protocol_version})
            try:
                call.events.append({"text": (await client.call_tool(name, arguments)).content[0].text})
            except MCPError as refused:
                call.events.append({"code": refused.error.code, "message": refused.error.message})

    async def _in_node(self, node, call, url, name, arguments, elicitation):
        order = {**vars(self), "url": url, "name": name, "args": arguments, "elicitation": elicitation}
        process = await asyncio.create_subprocess_exec(
            node, NODE_FOLDER / "call.js", json.dumps(order), stdout=asyncio.subprocess.PIPE
        )
        try:
            async for line in process.stdout:
                call.events.append(json.loads(line))
            assert await process.wait() == 0
        finally:
            if process.returncode is None:
                process.kill()
                await process.wait()


class Call:
    def __init__(self):
        self.events = []
        self.task = None

    def seen(self, kind):
        return [event[kind] for event in self.events if kind in event]

    async def outcome(self):
        """`{"text": ...}`, or `{"code": ..., "message": ...}` for a refusal."""
        await asyncio.wait_for(self.task, PATIENCE_SECONDS)
        return self.events[-1]
