import asyncio
import contextlib
from pathlib import Path

import aiohttp
import pytest

from bench.processes import reserved_port
from tests.support.programs import need
from tests.support.waiting import PATIENCE_SECONDS

EXAMPLE = Path(__file__).parents[2] / "deploy" / "opa"


class RealOpa:
    """The real server with the example policy. It keeps its port over a restart."""

    def __init__(self, port):
        self.address = f"127.0.0.1:{port}"
        self.url = f"http://{self.address}/v1/data/mcpfw/verdict"

    async def start(self):
        flags = ["--server", "--skip-version-check", "--log-level=error", f"--addr={self.address}"]
        self.process = await asyncio.create_subprocess_exec(need("opa"), "run", *flags, EXAMPLE)
        async with asyncio.timeout(PATIENCE_SECONDS):
            while not await self._healthy():
                assert self.process.returncode is None
                await asyncio.sleep(0.02)

    async def _healthy(self):
        with contextlib.suppress(aiohttp.ClientError):
            async with aiohttp.request("GET", f"http://{self.address}/health") as response:
                return response.ok
        return False

    async def kill(self):
        if self.process.returncode is None:
            self.process.kill()
        await self.process.wait()


@pytest.fixture
async def opa():
    need("opa")
    with reserved_port() as port:
        server = RealOpa(port)
        try:
            await server.start()
            yield server
        finally:
            await server.kill()
