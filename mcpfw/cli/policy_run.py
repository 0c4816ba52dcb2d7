"""Calls through the real request filters as a dry run, with each decision spelt out."""

import asyncio
import os
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from mcpfw.app.dry_runs import DryRuns
from mcpfw.app.offline import OfflineServers, as_the_daemon_knows, chosen_policy_path, empty_catalog, is_set, ruleset_of
from mcpfw.chain.ruleset import Ruleset
from mcpfw.chain.ruling import Ruling
from mcpfw.cli.terminal import COLOURS, warn
from mcpfw.config.files import YamlFile
from mcpfw.flow.state import Source
from mcpfw.policy.cases import Case, DescribedCall, History
from mcpfw.policy.lint import warnings, warnings_for_servers
from mcpfw.policy.load import load_policy, policy_from
from mcpfw.protocol import wirejson
from mcpfw.protocol.messages import Caller
from mcpfw.protocol.paths import DEFAULT_SERVER, qualified
from mcpfw.util.errors import ConfigError
from mcpfw.util.text import short_name, visible

_MARK_SECONDS = 3600  # longer than any one case runs


class Rulesets:
    """Builds the ruleset of each server that a command asks about."""

    def __init__(self, policy_path: Path | None, catalog_path: Path | None) -> None:
        self._path = chosen_policy_path(os.environ, Path.cwd(), policy_path)
        self._policy = load_policy(self._path)
        self._has_one_catalog = catalog_path is not None
        self.servers = OfflineServers(os.environ, Path.cwd(), catalog_path)

    def build(self, names: Collection[str]) -> dict[str, Ruleset]:
        if self._has_one_catalog and len(names) > 1:
            raise ConfigError(f"--catalog is one server's, but the cases are for {', '.join(names)}; leave it out")
        built = {}
        for name in names:
            if (catalog := self.servers.catalog(name)) is None:
                raise ConfigError("a decision needs the catalog; give --catalog, or set TRUSTED_TOOL_CATALOG_PATH")
            built[name] = self.servers.ruleset(self._policy, name, catalog)
        if self._path is None:
            warn("with no --policy and no POLICY_PATH, the built-in policy decides")
        if is_set("OPA_URL", os.environ, Path.cwd()):
            warn("OPA_URL is set, but OPA is not asked here; its answer could be stricter")
        return built


def lint(file: YamlFile, catalog_path: Path | None, server: str | None) -> tuple[list[str], bool]:
    """The warnings, and whether there was a catalog to check against."""
    policy, servers = policy_from(file), OfflineServers(os.environ, Path.cwd(), catalog_path)
    given = servers.choose(server) if catalog_path else None
    if not servers.is_in_file(given or DEFAULT_SERVER):
        catalog = servers.catalog(DEFAULT_SERVER)
        servers.ruleset(policy, DEFAULT_SERVER, catalog)  # a filter's name and options are checked as it starts
        return warnings(file, policy, catalog.definitions if catalog else None), catalog is not None
    policy.check_server_parts()
    tools = {}
    for name in dict.fromkeys([*servers.names, *filter(None, [given])]):
        catalog = servers.catalog(name) if name == given else servers.pinned_catalog(name)
        tools[name] = servers.ruleset(policy, name, catalog).catalog.definitions
    if not tools:
        ruleset_of(policy, empty_catalog())
    return warnings_for_servers(file, policy, tools), bool(tools)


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


def explain(
    rulesets: Rulesets, server: str | None, tool: str, arguments: dict[str, Any], caller: Caller, history: History
) -> None:
    described = DescribedCall("", server, "tools/call", tool, arguments, caller, history)
    [(ruling, cautions)] = _rulings(rulesets, [described])
    click.echo(f"Decision: {click.style(ruling.decision, COLOURS[ruling.decision], bold=True)}")
    deciding = _deciding(ruling)
    for reason in ruling.reasons:
        click.echo(f"  {'because' if reason in deciding else 'also'} {reason}")
    if ruling.signals:
        click.echo(f"  signals: {', '.join(ruling.signals)}")
    if ruling.refused:
        click.echo(visible(f"  the agent is told: {ruling.refused.message}"))
    for hold in () if ruling.refused else ruling.holds:
        if hold.explanation:
            click.echo(visible(f"  the approver is told: {hold.explanation}"))
        for destination in hold.destinations:
            click.echo(visible(f"  not known: {destination}"))
    for caution in cautions:
        warn(caution)


def run_cases(rulesets: Rulesets, cases: Sequence[Case]) -> bool:
    """Whether all of them passed."""
    failed = 0
    for case, (ruling, cautions) in zip(cases, _rulings(rulesets, [case.call for case in cases]), strict=True):
        failed += not _report(case, ruling)
        for caution in cautions:
            warn(case.call.placed(caution))
    click.echo(f"{len(cases) - failed} passed, {failed} failed")
    return not failed


def _rulings(rulesets: Rulesets, calls: Sequence[DescribedCall]) -> Iterator[tuple[Ruling, list[str]]]:
    """The ruling on each call, and the warnings about how it is described."""
    located = [_located(call, rulesets.servers) for call in calls]
    built = rulesets.build(dict.fromkeys(str(step.server) for call in located for step in call.steps))
    dry_runs = {server: DryRuns(ruleset, server) for server, ruleset in built.items()}

    async def judge(call: DescribedCall) -> tuple[Ruling, list[str]]:
        caller, history = as_the_daemon_knows(call.caller, os.environ, Path.cwd()), call.history
        cautions = list(_cautions(call, built))
        await rulesets.servers.flow.clear(caller.name)
        given = Source(DEFAULT_SERVER, "an earlier call", None, time.time())
        await rulesets.servers.flow.mark(caller.name, dict.fromkeys(history.marks, given), _MARK_SECONDS)
        for step in history.calls:
            if (await dry_runs[str(step.server)].replay(step.tool, step.arguments, step.reply, caller)).blocked:
                cautions.append(f"the reply of {short_name(step.tool)} would be blocked, so it marks nobody")
        return await dry_runs[str(call.server)].ruling(call.method, call.target, call.arguments, caller), cautions

    with asyncio.Runner() as runner:
        for call in located:
            yield runner.run(judge(call))


def _located(call: DescribedCall, servers: OfflineServers) -> DescribedCall:
    """With its server and that server's own name for the tool, and the same for each earlier call."""
    try:
        server, tool = servers.locate(call.server, call.tool)
        earlier = []
        for step in call.history.calls:
            its_server, name = servers.locate(step.server, step.tool, usual=server)
            earlier.append(replace(step, server=its_server, tool=name or ""))
    except ConfigError as error:
        raise ConfigError(call.placed(str(error))) from None
    target = call.target if tool is None else tool
    return replace(call, server=server, target=target, history=replace(call.history, calls=earlier))


def _cautions(call: DescribedCall, rulesets: Mapping[str, Ruleset]) -> Iterator[str]:
    # A misspelt name marks nobody, or is denied. Either would look like the policy at work.
    for step in call.history.calls:
        if step.tool not in rulesets[str(step.server)].catalog.tools:
            problem = f"{short_name(qualified(step.server, step.tool))} is not in the catalog"
            raise ConfigError(call.placed(f"{problem}; write another server's tool as SERVER/TOOL"))
    if call.tool is not None and call.tool not in rulesets[str(call.server)].catalog.tools:
        yield f"{short_name(call.tool)} is not in the catalog, so no policy would let it through"
    if (call.history.marks or call.history.calls) and not rulesets[str(call.server)].flow:
        yield "the policy has no flow section, so marks and earlier calls change nothing"


def _report(case: Case, ruling: Ruling) -> bool:
    deciding = _deciding(ruling)
    got = f"{ruling.decision} ({'; '.join(deciding)})" if deciding else ruling.decision
    if case.is_met(ruling.decision, deciding):
        click.echo(f"{click.style('ok', 'green')}    {visible(f'{case.name}: {got}')}")
        return True
    expected = f"{case.expected} by {case.rule}" if case.rule else case.expected
    failure = case.call.placed(f"{case.name}: expected {expected}, got {got}")
    click.echo(f"{click.style('FAIL', 'red')}  {visible(failure)}")
    if ruling.refused:
        click.echo(visible(f"      {ruling.refused.message}"))
    return False


def _deciding(ruling: Ruling) -> Sequence[str]:
    """Of the reasons, those that led to the decision."""
    return ruling.reasons[-1:] if ruling.refused else ruling.approval_reasons or ruling.reasons
