"""The demo from start to end: the bundled server, the files that `init` would write, the daemon and the tour."""

import asyncio
import os
import signal
from pathlib import Path
from tempfile import TemporaryDirectory

import aiohttp
import click

from mcpfw.app.daemon import running
from mcpfw.cli.demo.tour import Step, Tour
from mcpfw.cli.demo.upstream import DemoServer
from mcpfw.cli.folder import Written, write_folder
from mcpfw.cli.pinning import list_tools, upstream_at
from mcpfw.cli.terminal import client_snippet, how_to_approve, without_log_lines
from mcpfw.config.settings import load_settings
from mcpfw.util.text import visible

_CALL_TIMEOUT = aiohttp.ClientTimeout(total=30)


async def run_demo(*, stay_up: bool) -> None:
    server = DemoServer()
    with TemporaryDirectory(prefix="mcpfw-demo-") as name:
        async with server.listening() as server_url:
            upstream = upstream_at(server_url, {})
            written = write_folder(Path(name), upstream, await list_tools(upstream))
            await _tour(Path(name), written, server)
            if stay_up:
                await _stay_up(Path(name), written)
            else:
                click.echo("For your own server: `mcpfw init URL`, then `mcpfw serve`.")


async def _tour(folder: Path, written: Written, server: DemoServer) -> None:
    settings = load_settings({"LISTEN_PORT": "0", "APPROVAL_WAIT_SECONDS": "0"}, folder)
    steps: list[Step] = []
    with without_log_lines():
        async with running(settings) as daemon, aiohttp.ClientSession(timeout=_CALL_TIMEOUT) as http:
            click.echo("Each call goes over HTTP on loopback: client -> mcpfw -> demo server.\n")
            async for step in Tour(http, daemon.url, written.issuer_token, server).steps():
                steps.append(step)
                _print_step(len(steps), step)
    if wrong := [step.title for step in steps if step.actual != step.expected]:
        raise click.ClickException(f"{len(wrong)} of {len(steps)} steps did not go as expected: {', '.join(wrong)}")
    click.echo(f"All {len(steps)} steps went as expected.")


def _print_step(number: int, step: Step) -> None:
    as_expected = step.actual == step.expected
    click.echo(f"{click.style(f'{number}. {step.title}', bold=True)}: {step.call}")
    click.secho(f"   {step.actual}", fg="green" if as_expected else "red")
    if not as_expected:
        click.secho(f"   EXPECTED {step.expected}", fg="red")
    click.secho(f"   {visible(step.text[:300])}\n", dim=True)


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
