"""Calls through the real request filters as a dry run, with each decision spelt out."""

import asyncio
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from mcpfw.app.dry_runs import DryRuns
from mcpfw.app.offline import as_the_daemon_knows, chosen_catalog, chosen_policy_path, is_set, ruleset_of
from mcpfw.chain.ruleset import Ruleset
from mcpfw.chain.ruling import Ruling
from mcpfw.cli.terminal import COLOURS, warn
from mcpfw.policy.cases import Case
from mcpfw.policy.load import load_policy
from mcpfw.protocol import wirejson
from mcpfw.protocol.messages import Caller
from mcpfw.util.errors import ConfigError
from mcpfw.util.text import short_name, visible


def ruleset_here(policy_path: Path | None, catalog_path: Path | None) -> Ruleset:
    folder = Path.cwd()
    path = chosen_policy_path(os.environ, folder, policy_path)
    policy = load_policy(path)
    catalog = chosen_catalog(os.environ, folder, catalog_path)
    if catalog is None:
        raise ConfigError("a decision needs the catalog; give --catalog, or set TRUSTED_TOOL_CATALOG_PATH")
    if path is None:
        warn("with no --policy and no POLICY_PATH, the built-in policy decides")
    if is_set("OPA_URL", os.environ, folder):
        warn("OPA_URL is set, but OPA is not asked here; its answer could be stricter")
    return ruleset_of(policy, catalog)


def parsed_arguments(text: str) -> dict[str, Any]:
    try:
        arguments = wirejson.parse(os.fsencode(text), wirejson.TRUSTED).value
    except wirejson.DuplicateKey:
        raise ConfigError("ARGS names one key twice; keep one of them") from None
    except wirejson.JsonError:
        arguments = None
    if not isinstance(arguments, dict):
        raise ConfigError("""ARGS must be a JSON object, quoted for the shell: '{"query": "notes"}'""")
    return arguments


def explain(ruleset: Ruleset, tool: str, arguments: dict[str, Any], caller: Caller) -> None:
    caller = as_the_daemon_knows(caller, os.environ, Path.cwd())
    ruling = asyncio.run(DryRuns(ruleset).ruling("tools/call", tool, arguments, caller))
    click.echo(f"Decision: {click.style(ruling.decision, COLOURS[ruling.decision], bold=True)}")
    deciding = _deciding(ruling)
    for reason in ruling.reasons:
        click.echo(f"  {'because' if reason in deciding else 'also'} {reason}")
    if ruling.signals:
        click.echo(f"  signals: {', '.join(ruling.signals)}")
    if ruling.refused:
        click.echo(visible(f"  the agent is told: {ruling.refused.message}"))
    _warn_if_unpinned(ruleset, tool, "")


def run_cases(ruleset: Ruleset, cases: Sequence[Case]) -> bool:
    """Whether all of them passed."""
    dry_runs, failed = DryRuns(ruleset), 0
    with asyncio.Runner() as runner:
        for case in cases:
            caller = as_the_daemon_knows(case.caller, os.environ, Path.cwd())
            ruling = runner.run(dry_runs.ruling(case.method, case.target, case.arguments, caller))
            failed += not _report(case, ruling)
            if case.method == "tools/call":
                _warn_if_unpinned(ruleset, case.target or "", f"{case.place}: ")
    click.echo(f"{len(cases) - failed} passed, {failed} failed")
    return not failed


def _report(case: Case, ruling: Ruling) -> bool:
    deciding = _deciding(ruling)
    got = f"{ruling.decision} ({'; '.join(deciding)})" if deciding else ruling.decision
    if case.is_met(ruling.decision, deciding):
        click.echo(f"{click.style('ok', 'green')}    {visible(f'{case.name}: {got}')}")
        return True
    expected = f"{case.expected} by {case.rule}" if case.rule else case.expected
    click.echo(f"{click.style('FAIL', 'red')}  {visible(f'{case.place}: {case.name}: expected {expected}, got {got}')}")
    if ruling.refused:
        click.echo(visible(f"      {ruling.refused.message}"))
    return False


def _deciding(ruling: Ruling) -> Sequence[str]:
    """Of the reasons, those that led to the decision."""
    return ruling.reasons[-1:] if ruling.refused else ruling.approval_reasons or ruling.reasons


def _warn_if_unpinned(ruleset: Ruleset, tool: str, place: str) -> None:
    # A misspelt name is denied too, which would look like the policy at work.
    if tool not in ruleset.catalog.tools:
        warn(f"{place}{short_name(tool)} is not in the catalog, so no policy would let it through")
