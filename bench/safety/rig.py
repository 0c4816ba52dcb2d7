"""A running daemon with a scripted upstream behind it, both on loopback."""

import asyncio
import hashlib
import io
import json
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, redirect_stderr
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from aiohttp import ClientSession, ClientTimeout, web
from aiohttp.test_utils import RawTestServer

from bench.safety.placeholders import OWN_SECRETS
from bench.safety.suites import Setup
from mcpfw.app.daemon import running
from mcpfw.config.settings import load_settings

MODERN = "2026-07-28"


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
    upstream: Upstream
    log: io.StringIO
    restart: Callable[[dict[str, str]], Awaitable[str]]  # on the same state, with these settings changed; gives the URL
    receipt: str | None = None  # the last one issued in this case
    held: asyncio.Task[None] | None = None  # a call that is still open
    approval_id: str | None = None  # the last entry that was found in the queue


@asynccontextmanager
async def started(setup: Setup) -> AsyncIterator[Rig]:
    async with AsyncExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        log = stack.enter_context(redirect_stderr(io.StringIO()))
        upstream = Upstream(setup.tools if setup.listed is None else setup.listed)
        server = await stack.enter_async_context(RawTestServer(upstream.handle))
        environ = _configure(folder, setup) | {"UPSTREAM_MCP_URL": str(server.make_url("/mcp"))}
        serving = await stack.enter_async_context(AsyncExitStack())

        async def restart(changed: dict[str, str]) -> str:
            await serving.aclose()
            return (await serving.enter_async_context(running(load_settings(environ | changed, folder)))).url

        url = await restart({})
        http = await stack.enter_async_context(ClientSession(timeout=ClientTimeout(total=30)))
        yield Rig(http, url, upstream, log, restart)


def _configure(folder: Path, setup: Setup) -> dict[str, str]:
    catalog = {"catalog_version": "1", "protocol_version": MODERN, "tools": setup.tools}
    canonical = json.dumps(catalog, sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode()
    (folder / "catalog.json").write_bytes(canonical)
    (folder / "policy.yaml").write_text(json.dumps(setup.policy))
    return {
        "LISTEN_PORT": "0",
        "POLICY_PATH": "" if setup.policy is None else "policy.yaml",
        "TRUSTED_TOOL_CATALOG_PATH": "catalog.json",
        "TRUSTED_TOOL_CATALOG_SHA256": hashlib.sha256(canonical).hexdigest(),
        "APPROVAL_WAIT_SECONDS": "0",
        **OWN_SECRETS,
        **{name: str(value) for name, value in setup.settings.items()},
    }
