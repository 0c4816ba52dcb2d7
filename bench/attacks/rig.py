"""A `mcpfw serve` process in front of one suite's tools, all on loopback."""

import json
import secrets
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from aiohttp import ClientSession, ClientTimeout
from aiohttp.test_utils import RawTestServer
from yarl import URL

from bench.attacks.server import ToolServer
from bench.processes import firewall
from bench.workload import REVISION
from mcpfw.callers.keys import key_hash, new_key


@dataclass(frozen=True)
class Rig:
    http: ClientSession
    url: URL  # of the firewall's MCP endpoint
    server: ToolServer
    approver_token: str
    unused_keys: Iterator[str]  # each is another caller, so no play inherits the marks of an earlier one


@asynccontextmanager
async def started(tools: list[dict[str, Any]], policy: str, callers: int) -> AsyncIterator[Rig]:
    async with AsyncExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="mcpfw-attacks-")))
        server = ToolServer(tools)
        listening = await stack.enter_async_context(RawTestServer(server.handle))
        keys, token = [new_key() for _ in range(callers)], secrets.token_hex(32)
        entries = {f"agent-{number}": {"sha256": key_hash(key)} for number, key in enumerate(keys)}
        (folder / "callers.yaml").write_text(json.dumps({"version": 1, "callers": entries}), encoding="utf-8")
        catalog = {"format": 1, "catalog_version": "1", "protocol_version": REVISION, "tools": tools}
        settings = {"CALLERS_PATH": "callers.yaml", "APPROVAL_ISSUER_TOKEN": token, "APPROVAL_WAIT_SECONDS": "0"}
        upstream = str(listening.make_url("/mcp"))
        daemon = stack.enter_context(firewall(folder, upstream, catalog, policy, settings=settings))
        http = await stack.enter_async_context(ClientSession(timeout=ClientTimeout(total=30)))
        yield Rig(http, URL(daemon.url), server, token, iter(keys))
