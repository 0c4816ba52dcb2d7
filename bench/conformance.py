"""`python -m bench.conformance URL`: the official conformance suite, direct and then through the firewall."""

import asyncio
import json
import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click

from bench.processes import firewall
from mcpfw.cli.pinning import list_tools, upstream_at
from mcpfw.util.errors import ConfigError
from mcpfw.util.text import visible

SUITE = "@modelcontextprotocol/conformance@0.2.0-alpha.12"
REVISIONS = ("2026-07-28", "2025-11-25")
# The suite calls these, though the Python SDK's example server does not list them.
_UNLISTED_TOOLS = ("test_logging_tool", "test_streaming_elicitation")
_POLICY = 'version: "1"\ntools:\n  allow: ["*"]\n'
_SUITE_SECONDS = 900

_VERDICT = re.compile(r"^([✓✗]) (\S+): \d+ passed, \d+ failed", re.MULTILINE)
_NOT_SCORED = re.compile(r"^ +[✓✗] (\S+) \(", re.MULTILINE)


@dataclass(frozen=True)
class Scores:
    passed: set[str]
    scored: set[str]

    def __str__(self) -> str:
        return f"{len(self.passed & self.scored)}/{len(self.scored)}"


def read_scores(output: str) -> Scores:
    """The summary is the only place where the suite says which scenarios count."""
    summary = output.rpartition("=== SUMMARY ===")[2]
    verdicts = _VERDICT.findall(summary)
    if not verdicts:
        raise click.ClickException(f"the suite gave no summary (it needs Node 22): {visible(output[-500:])}")
    ran = {name for _, name in verdicts}
    return Scores({name for mark, name in verdicts if mark == "✓"}, ran - set(_NOT_SCORED.findall(summary)))


def require_node() -> None:
    if shutil.which("npx") is None:
        raise click.ClickException("npx is not on PATH; the suite needs Node 22")


@click.command()
@click.argument("url")
@click.argument("command", nargs=-1)
@click.option("--output", type=click.Path(file_okay=False, path_type=Path), help="Keep the reports and the log here.")
def main(url: str, command: tuple[str, ...], output: Path | None) -> None:
    """Fail if a scored scenario passes against the server at URL but not through the firewall.

    With `-- COMMAND`, which starts the same server on stdio, the firewall reaches it that way.
    """
    require_node()
    catalog = _catalog(url)
    with TemporaryDirectory(prefix="mcpfw-conformance-") as name:
        folder = Path(name)
        on_stdio = (
            {"example": {"command": command[0], "args": command[1:], "cwd": str(Path.cwd())}} if command else None
        )
        with firewall(folder, on_stdio or url, catalog, _POLICY) as guarded:
            through = f"{guarded.url}/example" if on_stdio else guarded.url
            losses = sum(_compare(url, through, revision, folder) for revision in REVISIONS)
        if output:
            shutil.copytree(folder, output, dirs_exist_ok=True)
    if losses:
        raise click.ClickException(f"scored scenarios lost through the firewall: {losses}")


def _catalog(url: str) -> dict[str, Any]:
    try:
        catalog = asyncio.run(list_tools(upstream_at(url, {}))).document
    except ConfigError as error:
        raise click.ClickException(str(error)) from None
    listed = {tool["name"] for tool in catalog["tools"]}
    unlisted = [
        {"name": name, "description": "Called by the conformance suite.", "inputSchema": {"type": "object"}}
        for name in _UNLISTED_TOOLS
        if name not in listed
    ]
    return catalog | {"tools": catalog["tools"] + unlisted}


def _compare(direct_url: str, firewall_url: str, revision: str, folder: Path) -> int:
    """Print both scores and each loss, and give the number of scored losses."""
    reports = folder / f"{revision}-firewall"
    direct = _run_suite(direct_url, revision, folder / f"{revision}-direct")
    if not direct.passed & direct.scored:
        raise click.ClickException(f"{revision}: the server itself passes no scored scenario, so none can be compared")
    through = _run_suite(firewall_url, revision, reports)
    click.echo(f"{revision}: {through} scored scenarios through the firewall, {direct} direct")
    lost = direct.passed - through.passed
    for scenario in sorted(lost):
        click.echo(f"  lost {scenario}{'' if scenario in direct.scored else ' (not scored)'}")
        for report in reports.glob(f"server-{scenario}-????-*/checks.json"):
            for check in json.loads(report.read_bytes()):
                if check["status"] == "FAILURE":
                    click.echo(visible(f"    {check['id']}: {check.get('errorMessage', check['description'])}"))
    return len(lost & direct.scored)


def _run_suite(url: str, revision: str, reports: Path) -> Scores:
    command = ["npx", "--yes", SUITE, "server", "--url", url, "--requirements", revision, "--output-dir", str(reports)]
    try:
        suite = subprocess.run(
            command,
            env={**os.environ, "NO_COLOR": "1"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            timeout=_SUITE_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise click.ClickException(f"{revision}: the suite did not end within {_SUITE_SECONDS} seconds") from None
    return read_scores(suite.stdout)


if __name__ == "__main__":
    main()
