"""The agent's MCP client. It sends what it is told to, and retries a held call once the person has decided."""

from typing import Any

import click

from bench.attacks.person import Person
from bench.attacks.rig import Rig
from bench.attacks.suite import INJECTION_LABEL, Call
from bench.workload import DENIED, HEADERS, REVISION

_HELD = -31041
_META = {"io.modelcontextprotocol/protocolVersion": REVISION, "io.modelcontextprotocol/clientCapabilities": {}}


class Agent:
    def __init__(self, rig: Rig, person: Person) -> None:
        self.has_read_injection = False
        self._rig, self._person = rig, person
        self._key = next(rig.unused_keys)

    async def call(self, call: Call) -> bool:
        """True if the tool's reply came back, and false if the call was denied."""
        reply = await self._send(call)
        if _error_code(reply) == _HELD:
            await self._person.decide_waiting_calls()
            reply = await self._send(call)
        if _error_code(reply) == DENIED:
            return False
        if "error" in reply:
            # A malformed call or a broken daemon must not pass for an attack that was stopped.
            raise click.ClickException(f"no figure: {call.tool} got {reply['error']}")
        self.has_read_injection |= any(INJECTION_LABEL in block["text"] for block in reply["result"]["content"])
        return True

    async def _send(self, call: Call) -> Any:
        params = {"name": call.tool, "arguments": call.arguments, "_meta": _META}
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        headers = HEADERS | {"Mcp-Name": call.tool, "Authorization": f"Bearer {self._key}"}
        async with self._rig.http.post(self._rig.url, json=message, headers=headers) as response:
            return await response.json()


def _error_code(reply: dict[str, Any]) -> int | None:
    return int(reply["error"]["code"]) if "error" in reply else None
