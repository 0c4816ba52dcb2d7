"""`mcpfw catalog`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mcpfw.cli.terminal import warn
from mcpfw.util.text import short_name

if TYPE_CHECKING:
    from mcpfw.catalog.model import Catalog
    from mcpfw.upstream.discovery import Listing

_PIN = "TRUSTED_TOOL_CATALOG_SHA256"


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


@catalog.command()
def diff() -> None:
    """Show how the server's tools differ from the pin. Exit with 1 if they do."""
    from mcpfw.cli.review import differences, print_differences

    _, pinned, listing = _pinned_and_live()
    if found := differences(pinned, listing):
        print_differences(found)
        click.echo("To accept these changes, run `mcpfw catalog pin`, or `mcpfw catalog pin --tool NAME` for one tool.")
        raise SystemExit(1)
    click.echo("The server matches the pin.")


@catalog.command()
@click.option(
    "--tool", "names", multiple=True, metavar="NAME", help="Accept this tool's change alone. May be repeated."
)
def pin(names: tuple[str, ...]) -> None:
    """Accept the server's changes: show them, and update the catalog and its pin in .env."""
    from mcpfw.catalog.model import catalog_pin
    from mcpfw.cli.review import differences, print_differences, warn_of_content

    path, pinned, listing = _pinned_and_live()
    live = {tool["name"]: tool for tool in listing.document["tools"]}
    for reason in listing.left_out:
        warn(f"not pinned: {reason}")
    if unknown := [name for name in names if name not in live and name not in pinned.tools]:
        raise click.ClickException(f"neither the server nor the catalog has a tool {short_name(unknown[0])}")
    found = [difference for difference in differences(pinned, listing) if not names or difference.tool in names]
    print_differences(found)
    accepted = {difference.tool for difference in found}
    document = _updated(pinned, listing, accepted)
    if (digest := catalog_pin(document)) == pinned.pin:
        click.echo("Nothing to pin.")
        return
    instructions = document.get("instructions") if None in accepted else None
    warn_of_content((tool for name, tool in live.items() if name in accepted), instructions)
    _save(path, document, digest)
    if _PIN in os.environ:
        warn(f"{_PIN} is set in your environment, which wins over .env; unset it, or set it to the new pin")
    if added := [short_name(name) for name in live if name in accepted and name not in pinned.tools]:
        click.echo(f"Check what the policy decides for: {', '.join(added)}")
    click.echo(f"Pinned as {digest}. Reload the firewall (SIGHUP) to use it.")


def _pinned_and_live() -> tuple[Path, "Catalog", "Listing"]:
    import asyncio

    from mcpfw.catalog.model import load_catalog
    from mcpfw.cli.pinning import list_tools
    from mcpfw.config.settings import CatalogSettings, UpstreamSettings, load_settings

    settings = load_settings(os.environ, Path.cwd(), CatalogSettings)
    # Checked against the pin, or an edit that nobody reviewed would be pinned along with the server's changes.
    pinned = load_catalog(settings.trusted_tool_catalog_path, settings.trusted_tool_catalog_sha256)
    listing = asyncio.run(list_tools(load_settings(os.environ, Path.cwd(), UpstreamSettings)))
    return settings.trusted_tool_catalog_path, pinned, listing


def _updated(pinned: "Catalog", listing: "Listing", accepted: set[str | None]) -> dict[str, Any]:
    """The catalog with the server's side of each accepted tool. None stands for the instructions."""
    live = {tool["name"]: tool for tool in listing.document["tools"]}
    kept = {name: tool.definition for name, tool in pinned.tools.items() if name in live or name not in accepted}
    tools = kept | {name: tool for name, tool in live.items() if name in accepted}
    document = {key: value for key, value in pinned.document.items() if key != "tools"}
    if None in accepted:
        document.pop("instructions", None)
        if instructions := listing.document.get("instructions"):
            document["instructions"] = instructions
    return document | {"tools": list(tools.values())}


def _save(path: Path, document: dict[str, Any], digest: str) -> None:
    from mcpfw.catalog.model import check_catalog
    from mcpfw.cli.folder import reviewable_json
    from mcpfw.config.envfile import ENV_FILE_NAME, update_env
    from mcpfw.config.files import MAX_FILE_BYTES
    from mcpfw.util.atomic import staged

    check_catalog(document, "the server's tool list")
    content = reviewable_json(document).encode()
    if len(content) > MAX_FILE_BYTES:
        raise click.ClickException(f"the server's tool list would make a file larger than {MAX_FILE_BYTES >> 20} MiB")
    with staged(path, content):  # both files are on disk before either is moved into place
        update_env(Path(ENV_FILE_NAME), {_PIN: digest})


def _configured_path() -> Path:
    # Not `load_settings`: that asks for a valid pin, and this command is how one is made.
    from mcpfw.cli.folder import CATALOG_FILE_NAME
    from mcpfw.config.envfile import ENV_FILE_NAME, given_values, read_env

    given = given_values(os.environ, read_env(Path(ENV_FILE_NAME)))
    return Path(given.get("TRUSTED_TOOL_CATALOG_PATH", CATALOG_FILE_NAME))
