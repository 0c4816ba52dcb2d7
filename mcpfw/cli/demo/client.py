"""The demo's client: real calls through the real daemon, each compared with the outcome that it should have."""

from dataclasses import dataclass
from typing import Any

import aiohttp

from mcpfw.cli.demo.upstream import DemoServer
from mcpfw.protocol.paths import MCP_PATH

_REVISION = "2026-07-28"


@dataclass(frozen=True)
class Outcome:
    """What the client and the server saw of one call."""

    status: int
    code: int | None
    reached_server: bool
    signal: str = ""

    def __str__(self) -> str:
        parts = (
            f"HTTP {self.status}",
            "result" if self.code is None else f"error {self.code}",
            self.signal,
            "the server ran it" if self.reached_server else "the server never saw it",
        )
        return ", ".join(part for part in parts if part)


@dataclass(frozen=True)
class Step:
    title: str
    call: str
    expected: Outcome
    actual: Outcome
    text: str
    """The result's text, or the error's message."""
    notes: tuple[str, ...] = ()  # further lines to show


class Client:
    def __init__(self, http: aiohttp.ClientSession, firewall_url: str, issuer_token: str, server: DemoServer) -> None:
        self._http = http
        self._url = firewall_url
        self._issuer_token = issuer_token
        self._server = server

    async def step(self, title: str, call: dict[str, Any], expected: Outcome, receipt: str | None = None) -> Step:
        name, arguments = call["params"]["name"], call["params"]["arguments"]
        headers = {
            "Accept": "application/json, text/event-stream",
            "MCP-Protocol-Version": _REVISION,
            "Mcp-Method": "tools/call",
            "Mcp-Name": name,
        }
        if receipt:
            headers["X-Human-Approval"] = receipt
        calls_before = len(self._server.calls)
        async with self._http.post(self._url + MCP_PATH, json=call, headers=headers) as response:
            reply = await response.json()

        error = reply.get("error", {})
        signal = response.headers.get("Mcp-Firewall-Output-Signals", "")
        actual = Outcome(response.status, error.get("code"), len(self._server.calls) > calls_before, signal)
        text = error["message"] if error else reply["result"]["content"][0]["text"]
        shown = ", ".join(f"{key}={value!r}" for key, value in arguments.items())
        return Step(title, f"{name}({shown})", expected, actual, text)

    async def approve(self, call: dict[str, Any]) -> str | None:
        """A receipt. Without one the tour goes on, and the steps that need it fail."""
        request = {
            "protocol_version": _REVISION,
            "mcp_method": "tools/call",
            "mcp_name": call["params"]["name"],
            "body": call,
        }
        async with self._http.post(
            f"{self._url}/v1/approvals/issue",
            json={"request": request, "approver": "demo"},
            headers={"X-Operator-Token": self._issuer_token},
        ) as response:
            return str((await response.json())["receipt"]) if response.ok else None

    async def waiting_calls(self) -> list[dict[str, Any]]:
        """The approval queue, as the console gets it."""
        headers = {"X-Operator-Token": self._issuer_token}
        async with self._http.get(f"{self._url}/v1/approvals", headers=headers) as response:
            return list((await response.json())["approvals"])


def tool_call(name: str, **arguments: str) -> dict[str, Any]:
    meta = {"io.modelcontextprotocol/protocolVersion": _REVISION, "io.modelcontextprotocol/clientCapabilities": {}}
    params = {"name": name, "arguments": arguments, "_meta": meta}
    return {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
