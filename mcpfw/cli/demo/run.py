"""The demo from start to end: the bundled server, the files that `init` would write, the daemon and both parts."""

import asyncio
import os
import signal
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from textwrap import indent

import aiohttp
import click

from mcpfw.app.daemon import running
from mcpfw.cli.demo.attack import ATTACK_TOOLS, POLICY, attack_steps
from mcpfw.cli.demo.client import Client, Step
from mcpfw.cli.demo.tools import TOOLS
from mcpfw.cli.demo.tour import tour_steps
from mcpfw.cli.demo.upstream import DemoServer
from mcpfw.cli.folder import POLICY_FILE_NAME, Written, write_folder
from mcpfw.cli.pinning import list_tools, upstream_at
from mcpfw.cli.terminal import client_snippet, how_to_approve, without_log_lines
from mcpfw.config.settings import load_settings
from mcpfw.util.text import visible

_CALL_TIMEOUT = aiohttp.ClientTimeout(total=30)


async def run_demo(*, stay_up: bool) -> None:
    server = DemoServer(TOOLS)
    async with _set_up(server) as (folder, written):
        async with _client(folder, written, server) as client:
            click.echo("Each call goes over HTTP on loopback: client -> mcpfw -> demo server.\n")
            count = await _show(tour_steps(client), first_number=1)
        click.echo(f"All {count} steps went as expected.")
        await _attack(first_number=count + 1)
        if stay_up:
            await _stay_up(folder, written)
        else:
            click.echo("For your own servers: `mcpfw init --from FILE`, then `mcpfw serve`.")


async def _attack(first_number: int) -> None:
    """It has a server and a folder of its own, so that its marks do not follow the user's client under `--serve`."""
    server = DemoServer(ATTACK_TOOLS)
    async with _set_up(server) as (folder, written):
        (folder / POLICY_FILE_NAME).write_text(POLICY, encoding="utf-8")
        async with _client(folder, written, server) as client:
            click.echo("\nNow an attack, on an agent that obeys whatever it reads. Both of its tools are allowed:\n")
            click.secho(indent(POLICY, "   "), dim=True)
            count = await _show(attack_steps(client, server), first_number)
    click.echo(f"All {count} steps of the attack went as expected.")


@asynccontextmanager
async def _set_up(server: DemoServer) -> AsyncIterator[tuple[Path, Written]]:
    with TemporaryDirectory(prefix="mcpfw-demo-") as name:
        async with server.listening() as server_url:
            upstream = upstream_at(server_url, {})
            yield Path(name), write_folder(Path(name), upstream, await list_tools(upstream))


@asynccontextmanager
async def _client(folder: Path, written: Written, server: DemoServer) -> AsyncIterator[Client]:
    settings = load_settings({"LISTEN_PORT": "0", "APPROVAL_WAIT_SECONDS": "0"}, folder)
    with without_log_lines():
        async with running(settings) as daemon, aiohttp.ClientSession(timeout=_CALL_TIMEOUT) as http:
            yield Client(http, daemon.url, written.issuer_token, server)
            queue = daemon.firewall.approvals.queue
            for left_over in await queue.listed():  # under --serve, it would wait for an agent that has gone
                await queue.withdraw(left_over.ticket)


async def _show(steps: AsyncIterator[Step], first_number: int) -> int:
    """Gives the number of steps, if all went as expected."""
    shown: list[Step] = []
    async for step in steps:
        _print_step(first_number + len(shown), step)
        shown.append(step)
    if wrong := [step.title for step in shown if step.actual != step.expected]:
        raise click.ClickException(f"{len(wrong)} of {len(shown)} steps did not go as expected: {', '.join(wrong)}")
    return len(shown)


def _print_step(number: int, step: Step) -> None:
    as_expected = step.actual == step.expected
    click.echo(f"{click.style(f'{number}. {step.title}', bold=True)}: {step.call}")
    click.secho(f"   {step.actual}", fg="green" if as_expected else "red")
    if not as_expected:
        click.secho(f"   EXPECTED {step.expected}", fg="red")
    click.secho(f"   {visible(step.text[:300])}\n", dim=True)
    if step.notes:
        click.echo("".join(f"   {visible(line)}\n" for line in step.notes))


async def _stay_up(folder: Path, written: Written) -> None:
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    # Of the user's settings only the port counts, so the demo never touches a real server or audit.
    settings = load_settings({"LISTEN_PORT": os.environ.get("LISTEN_PORT", "")}, folder)
    async with running(settings) as daemon:
        click.echo(f"""
Operator tokens
  approve calls   {written.issuer_token}
  read the audit  {written.audit_token}

{how_to_approve(daemon.operator_url, f" --url {daemon.operator_url}")}

Give your client this:

{client_snippet(daemon.url)}

Serving until Ctrl-C.""")
        await stop.wait()
