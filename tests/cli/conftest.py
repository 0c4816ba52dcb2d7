import asyncio
import os
import sys
from contextlib import AsyncExitStack
from dataclasses import dataclass

import aiohttp
import pytest
from aiohttp import web
from click.testing import CliRunner

from mcpfw.app.daemon import running
from mcpfw.cli.main import main
from mcpfw.config.settings import load_settings
from tests.support.firewall import Firewall
from tests.support.waiting import until_idle


@dataclass
class Ran:
    status: int
    out: str
    err: str

    @property
    def one_line(self):
        """The message of a command that failed as it should: one line, and status 1."""
        assert (self.status, self.err.count("\n"), self.out) == (1, 1, ""), self
        return self.err


class Cli:
    """Runs the real command in a folder of its own."""

    def __init__(self, folder):
        self.folder = folder
        self.processes = []

    async def start(self, *arguments, stdin=asyncio.subprocess.PIPE, **environ):
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "mcpfw", *arguments),
            cwd=self.folder,
            env={"PATH": os.environ["PATH"], "COLUMNS": "160", **environ},
            stdin=stdin,
            start_new_session=True,  # or a hidden prompt would go to the terminal that runs the tests
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
        )
        self.processes.append(process)
        return process

    async def __call__(self, *arguments, typed="", **environ):
        process = await self.start(*arguments, **environ)
        out, err = await process.communicate(typed.encode())
        return Ran(process.returncode, out.decode(), err.decode())


@pytest.fixture
async def cli(tmp_path):
    cli = Cli(tmp_path)
    yield cli
    for process in cli.processes:
        if process.returncode is None:
            process.kill()
        await process.communicate()


@pytest.fixture
def quick(tmp_path, monkeypatch):
    """Runs a command like `cli`, but in a thread of this process."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MCPFW_OPERATOR_TOKEN", raising=False)

    async def run(*arguments, typed="", **environ):
        # A daemon in this process puts off its log lines and the records of refusals.
        await until_idle()
        result = await asyncio.to_thread(CliRunner().invoke, main, arguments, typed, environ, catch_exceptions=False)
        return Ran(result.exit_code, result.stdout, result.stderr)

    return run


@pytest.fixture
def serving(aiohttp_server):
    """Starts a server with one handler for every verb, and gives its endpoint."""

    async def start(handler):
        app = web.Application()
        app.router.add_route("*", "/mcp", handler)
        return str((await aiohttp_server(app)).make_url("/mcp"))

    return start


@pytest.fixture
async def served(tmp_path):
    """Starts the daemon on what is in the command's folder, with no other setting but the port."""
    async with AsyncExitStack() as stack:

        async def start():
            settings = load_settings({"LISTEN_PORT": "0", "APPROVAL_WAIT_SECONDS": "0"}, tmp_path)
            daemon = await stack.enter_async_context(running(settings))
            return Firewall(
                await stack.enter_async_context(aiohttp.ClientSession()), daemon.url, tmp_path, daemon=daemon
            )

        yield start
