"""A server of the official SDK on loopback."""

import asyncio
import socket
from contextlib import asynccontextmanager, nullcontext

import uvicorn

from tests.support.waiting import eventually


@asynccontextmanager
async def serving_sdk(server_at):
    """`server_at` gives the server for an origin. This gives its endpoint."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
        app = server_at(origin).streamable_http_app()
        web = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=1))
        web.capture_signals = nullcontext
        serving = asyncio.create_task(web.serve([listener]))
        try:
            await eventually(lambda: web.started)
            yield f"{origin}/mcp"
        finally:
            web.should_exit = True
            await serving
