"""`mcpfw serve`."""

import os
from functools import partial
from pathlib import Path

import click


@click.command()
@click.option("--host", metavar="ADDRESS", help="Listen here, whatever LISTEN_HOST says.")
@click.option("--port", type=click.IntRange(0, 65535), metavar="PORT", help="Listen here, whatever LISTEN_PORT says.")
@click.option("--workers", type=click.IntRange(1, 256), default=1, metavar="N", help="Serve from N processes.")
def serve(host: str | None, port: int | None, workers: int) -> None:
    """Run the firewall.

    Settings come from the environment, then from .env in this folder. SIGHUP reloads the policy, catalog and callers.
    """
    from mcpfw.app.daemon import serve
    from mcpfw.config.settings import load_settings

    flags = {"LISTEN_HOST": host, "LISTEN_PORT": port}
    environ = {**os.environ, **{name: str(value) for name, value in flags.items() if value is not None}}
    serve(partial(load_settings, environ, Path.cwd()), workers)
