"""`mcpfw catalog`."""

import os
from pathlib import Path

import click


@click.group()
def catalog() -> None:
    """Work with the pinned tool catalog."""


@catalog.command("hash")
@click.argument("file", required=False, type=click.Path(path_type=Path))
def print_hash(file: Path | None) -> None:
    """Print a catalog's pin, the value for TRUSTED_TOOL_CATALOG_SHA256.

    FILE defaults to TRUSTED_TOOL_CATALOG_PATH, or else to catalog.json.
    """
    from mcpfw.catalog.model import catalog_pin, read_catalog

    click.echo(catalog_pin(read_catalog(file or _configured_path())))


def _configured_path() -> Path:
    # Not `load_settings`: that asks for a valid pin, and this command is how one is made.
    from mcpfw.cli.folder import CATALOG_FILE_NAME
    from mcpfw.envfile import ENV_FILE_NAME, read_env

    given = {name: entry.value for name, entry in read_env(Path(ENV_FILE_NAME)).items()} | dict(os.environ)
    return Path(given.get("TRUSTED_TOOL_CATALOG_PATH", "").strip() or CATALOG_FILE_NAME)
