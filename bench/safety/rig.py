"""A running daemon with scripted upstreams behind it, all on loopback."""

import asyncio
import hashlib
import io
import json
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, redirect_stderr
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from aiohttp import ClientSession, ClientTimeout, web
from aiohttp.test_utils import RawTestServer

from bench.safety.placeholders import OWN_SECRETS
from bench.safety.shared_state import redis_server
from bench.safety.suites import Setup
from mcpfw.app.daemon import running
from mcpfw.callers.keys import key_hash
from mcpfw.config.settings import load_settings
from mcpfw.protocol.paths import DEFAULT_SERVER

MODERN = "2026-07-28"
SECOND_CALLER = "-second"  # each caller has a twin whose name ends so


@dataclass
class Upstream:
    """Gives `scripted` as its answer if that is set, and otherwise behaves."""

    tools: list[dict[str, Any]]
    scripted: web.Response | None = None
    seen: list[str] = field(default_factory=list)  # the headers and body of each relayed request

    async def handle(self, request: web.BaseRequest) -> web.Response:
        body = await request.text()
        if not request.headers.get("User-Agent", "").startswith("mcpfw-catalog/"):
            self.seen.append("".join(f"{name}: {value}\n" for name, value in request.headers.items()) + body)
            if self.scripted is not None:
                return self.scripted
        message = json.loads(body or "{}")
        if "id" not in message or "method" not in message:
            return web.Response(status=202)
        results: dict[str, dict[str, Any]] = {
            "server/discover": {"supportedVersions": [MODERN], "capabilities": {"tools": {}}},
            "tools/list": {"tools": self.tools},
            "tools/call": {"content": [{"type": "text", "text": "done"}]},
        }
        return web.json_response({"jsonrpc": "2.0", "id": message["id"], "result": results.get(message["method"], {})})


@dataclass
class Rig:
    http: ClientSession
    url: str
    upstreams: dict[str, Upstream]
    log: io.StringIO
    restart: Callable[[dict[str, str]], Awaitable[str]]  # on the same state, with these settings changed; gives the URL
    other_replicas: list[str]  # their URLs
    is_control: bool = False  # the section of the policy that is under test was left out
    caller: str | None = None
    sessions: dict[str, str] = field(default_factory=dict)  # the open session's id, by server
    receipt: str | None = None  # the last one issued in this case
    held: asyncio.Task[None] | None = None  # a call that is still open
    approval_id: str | None = None  # the last entry that was found in the queue

    @property
    def upstream(self) -> Upstream:
        return self.upstreams[DEFAULT_SERVER]

    def endpoint(self, server: str) -> str:
        return f"{self.url}/mcp" if server == DEFAULT_SERVER else f"{self.url}/mcp/{server}"


def key_of(caller: str) -> str:
    return hashlib.sha256(f"the key of {caller}".encode()).hexdigest()


@asynccontextmanager
async def started(setup: Setup, callers: Sequence[str] = ()) -> AsyncIterator[Rig]:
    async with AsyncExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        log = stack.enter_context(redirect_stderr(io.StringIO()))
        upstreams, entries = {}, {}
        for name, tools in _tools_by_server(setup).items():
            upstreams[name] = Upstream(tools if setup.listed is None else setup.listed)
            server = await stack.enter_async_context(RawTestServer(upstreams[name].handle))
            entries[name] = {"url": str(server.make_url("/mcp")), **_write_catalog(folder, name, tools)}
        environ = _server_settings(folder, entries) | _caller_settings(folder, callers)
        if setup.replicas > 1:
            environ["STATE_URL"] = stack.enter_context(redis_server(folder))
        environ |= _own_settings(folder, setup)
        other_replicas = []
        for number in range(1, setup.replicas):
            settings = load_settings(environ | {"AUDIT_DB_PATH": f"replica-{number}/audit.db"}, folder)
            other_replicas.append((await stack.enter_async_context(running(settings))).url)
        serving = await stack.enter_async_context(AsyncExitStack())

        async def restart(changed: dict[str, str]) -> str:
            await serving.aclose()
            return (await serving.enter_async_context(running(load_settings(environ | changed, folder)))).url

        url = await restart({})
        http = await stack.enter_async_context(ClientSession(timeout=ClientTimeout(total=30)))
        yield Rig(http, url, upstreams, log, restart, other_replicas)


def _tools_by_server(setup: Setup) -> dict[str, list[dict[str, Any]]]:
    if setup.servers is None:
        return {DEFAULT_SERVER: setup.tools}
    by_name = {tool["name"]: tool for tool in setup.tools}
    return {server: [by_name[name] for name in names] for server, names in setup.servers.items()}


def _write_catalog(folder: Path, server: str, tools: list[dict[str, Any]]) -> dict[str, str]:
    catalog = {"catalog_version": "1", "protocol_version": MODERN, "tools": tools}
    canonical = json.dumps(catalog, sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode()
    (folder / f"{server}.json").write_bytes(canonical)
    return {"catalog": f"{server}.json", "catalog_sha256": hashlib.sha256(canonical).hexdigest()}


def _server_settings(folder: Path, entries: dict[str, dict[str, str]]) -> dict[str, str]:
    if only := entries.get(DEFAULT_SERVER):
        return {
            "UPSTREAM_MCP_URL": only["url"],
            "TRUSTED_TOOL_CATALOG_PATH": only["catalog"],
            "TRUSTED_TOOL_CATALOG_SHA256": only["catalog_sha256"],
            **OWN_SECRETS,
        }
    (folder / "servers.yaml").write_text(json.dumps({"version": 1, "servers": entries}))
    return {"SERVERS_PATH": "servers.yaml", **OWN_SECRETS, "UPSTREAM_BEARER_TOKEN": ""}


def _caller_settings(folder: Path, callers: Sequence[str]) -> dict[str, str]:
    if not callers:
        return {}
    names = [*callers, *(name + SECOND_CALLER for name in callers)]
    entries = {name: {"sha256": key_hash(key_of(name))} for name in names}
    (folder / "callers.yaml").write_text(json.dumps({"version": 1, "callers": entries}))
    return {"CALLERS_PATH": "callers.yaml"}


def _own_settings(folder: Path, setup: Setup) -> dict[str, str]:
    (folder / "policy.yaml").write_text(json.dumps(setup.policy))
    return {
        "LISTEN_PORT": "0",
        "POLICY_PATH": "" if setup.policy is None else "policy.yaml",
        "APPROVAL_WAIT_SECONDS": "0",
        **{name: str(value) for name, value in setup.settings.items()},
    }
