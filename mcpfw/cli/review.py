"""What a person needs to see before a server's text is pinned."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import click

from mcpfw.catalog.compare import ABSENT, Change, Status, changes, same_schemas
from mcpfw.catalog.content import ContentCheck
from mcpfw.catalog.model import Catalog, PinnedTool
from mcpfw.cli.terminal import warn
from mcpfw.config.files import dotted
from mcpfw.protocol.tree import value_at
from mcpfw.upstream.discovery import Listing
from mcpfw.util.text import short_name, visible


@dataclass(frozen=True)
class Difference:
    tool: str | None  # None: the server's instructions
    status: Status
    changes: list[Change]


def differences(catalog: Catalog, listing: Listing) -> list[Difference]:
    """One for each entry that differs from the pin, a repeated entry too. Nothing is cut short."""
    found, missing = [], dict.fromkeys(catalog.tools)
    instructions = listing.document.get("instructions")
    if (instructions or None) != (catalog.instructions or None):
        change = Change(("instructions",), catalog.instructions or ABSENT, instructions or ABSENT)
        found.append(Difference(None, Status.TEXT_CHANGED, [change]))
    for entry in listing.entries:
        if not isinstance(name := value_at(entry, "name"), str):
            continue
        missing.pop(name, None)
        if (pinned := catalog.tools.get(name)) is None:
            found.append(Difference(name, Status.NEW, list(changes({"name": name}, entry))))
        elif not pinned.is_same(entry):
            status = Status.TEXT_CHANGED if same_schemas(pinned.definition, entry) else Status.QUARANTINED
            found.append(Difference(name, status, list(changes(pinned.definition, entry))))
    return found + [Difference(name, Status.MISSING, []) for name in missing]


def print_differences(found: Iterable[Difference]) -> None:
    for difference in found:
        subject = "instructions" if difference.tool is None else f"tool {short_name(difference.tool)}"
        click.secho(f"{subject}: {difference.status}", bold=True)
        for change in difference.changes:
            click.echo(f"  {dotted(change.path)}")
            for sign, colour, value in (("-", "red", change.pinned), ("+", "green", change.live)):
                if value is not ABSENT:
                    click.secho(f"    {sign} {visible(json.dumps(value, ensure_ascii=False))}", fg=colour)
        click.echo()


def warn_of_content(tools: Iterable[dict[str, Any]], instructions: str | None, *, server: str | None = None) -> None:
    """Pinned text raises no injection flag later, so this is the one time to say so."""
    of = f"{server}: " if server else ""
    check = ContentCheck()
    parts: list[tuple[str, Any]] = [("the server's instructions", instructions)] if instructions else []
    for tool in tools:
        parts.append((f"the definition of {short_name(tool['name'])}", tool))
        pinned = PinnedTool(tool)
        if pinned.problem:
            warn(f"{of}{short_name(pinned.name)} is off, since its schema cannot be enforced: {pinned.problem}")
        for warning in pinned.warnings:
            warn(f"{of}the schema of {short_name(pinned.name)} is read leniently: {warning}")
    for subject, value in parts:
        families, signals = check.concerns(value)
        if families:
            warn(f"{of}{subject} may be poisoned ({', '.join(families)}); read it, since pinned text is trusted")
        if signals:
            warn(
                f"{of}the secret scan would block each reply that carries {subject} ({', '.join(signals)}); "
                "edit the catalog, or add an exemption to the policy"
            )
