"""A real redis-server on a free loopback port. It keeps nothing on disk, so a restart empties it."""

import asyncio
import signal
import socket
import subprocess
import tempfile
from contextlib import asynccontextmanager
from unittest.mock import patch

from redis.asyncio import Redis

from bench.processes import reserved_port
from mcpfw.state import redis as store
from tests.support.programs import need
from tests.support.waiting import PATIENCE_SECONDS

_REAL_TIMEOUT = store._TIMEOUT_SECONDS


class RedisServer:
    def __init__(self, folder, port):
        self.port = port
        self.url = f"redis://127.0.0.1:{self.port}"
        self._folder = folder
        self._process = None

    async def start(self):
        command = [need("redis-server"), "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        self._process = subprocess.Popen(command, cwd=self._folder, stdout=subprocess.DEVNULL)
        async with asyncio.timeout(PATIENCE_SECONDS):
            while True:
                assert self._process.poll() is None, "redis-server ended as it started"
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", self.port)) == 0:
                        return
                await asyncio.sleep(0.005)

    def kill(self):
        if self._process:
            self._process.kill()
            self._process.wait()

    def freeze(self):
        """Its port stays open, and nothing is answered."""
        self._process.send_signal(signal.SIGSTOP)
        store._TIMEOUT_SECONDS = min(store._TIMEOUT_SECONDS, _REAL_TIMEOUT)

    def thaw(self):
        self._process.send_signal(signal.SIGCONT)

    async def command(self, *words):
        async with Redis.from_url(self.url) as client:
            return await client.execute_command(*words)


@asynccontextmanager
async def redis_server():
    """Until it is frozen, stores in this process wait long for it. A busy machine must not look like an outage."""
    with (
        tempfile.TemporaryDirectory() as folder,
        reserved_port() as port,
        patch.object(store, "_TIMEOUT_SECONDS", PATIENCE_SECONDS),
    ):
        server = RedisServer(folder, port)
        try:
            await server.start()
            yield server
        finally:
            server.kill()
