"""A saved reply through the real inspector and response filters, with each finding spelt out."""

import os
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import BinaryIO

import click

from mcpfw.app.offline import OfflineServers, chosen_policy_path
from mcpfw.chain.redaction import found_texts
from mcpfw.chain.replies import BLOCKED, Inspection
from mcpfw.chain.ruleset import Ruleset
from mcpfw.cli.terminal import COLOURS
from mcpfw.config.files import dotted
from mcpfw.config.settings import LimitSettings, load_settings
from mcpfw.pipeline.limits import Limits
from mcpfw.pipeline.screening import judge_message
from mcpfw.policy.exemptions import value_hash
from mcpfw.policy.load import load_policy
from mcpfw.protocol import refusals, wirejson
from mcpfw.protocol.errors import InspectionError
from mcpfw.protocol.inspector import EVENT_STREAM, Inspector, Message
from mcpfw.protocol.messages import ANONYMOUS, Call, on_behalf_of
from mcpfw.util.text import visible

_CHUNK_BYTES = 65536
_STARTS_LIKE_SSE = re.compile(rb"(?:\xef\xbb\xbf)?(?:(?::|event:|id:|retry:)[^\r\n]*[\r\n]+)*data:")


async def explain(file: BinaryIO, folder: Path, server: str | None, method: str, tool: str | None) -> bool:
    """Whether the reply would pass."""
    policy, servers = load_policy(chosen_policy_path(os.environ, folder)), OfflineServers(os.environ, folder)
    server, tool = servers.locate(server, tool)
    ruleset = servers.ruleset(policy, server, servers.catalog(server))
    empty = Call(wirejson.Document(b"", {}), None, {}, ANONYMOUS, server=server, is_dry_run=True)
    call = on_behalf_of(empty, method, tool)
    limits = Limits(load_settings(os.environ, folder, LimitSettings))
    inspection = Inspection()
    try:
        for message in _messages(file, limits, ruleset, call):
            await judge_message(ruleset, call, message, inspection)
            _print_findings(ruleset, call, message.document)
    except InspectionError as error:
        inspection.block(limits.for_reply(ruleset.policy, call).explain(error.signal), [error.signal])
    outcome = inspection.outcome
    click.echo(
        f"Verdict: {click.style(outcome, COLOURS[outcome], bold=True)}  {', '.join(inspection.signals)}".rstrip()
    )
    for reason in inspection.reasons:
        click.echo(f"  {reason}")
    if outcome == BLOCKED and (hint := refusals.hint_for(inspection.signals)):
        click.echo(f"  {hint}")
    return outcome != BLOCKED


def _messages(file: BinaryIO, limits: Limits, ruleset: Ruleset, call: Call) -> Iterator[Message]:
    chunk = file.read(_CHUNK_BYTES)
    is_stream = _STARTS_LIKE_SSE.match(chunk)
    inspector = Inspector(limits.without_type_check(ruleset.policy, call), EVENT_STREAM if is_stream else "")
    while chunk:
        yield from inspector.feed(chunk)
        chunk = file.read(_CHUNK_BYTES)
    if is_stream:  # an editor may have cut the blank line that ends the last event
        yield from inspector.feed(b"\n\n")
    if message := inspector.finish():
        yield message


def _print_findings(ruleset: Ruleset, call: Call, document: wirejson.Document) -> None:
    @cache
    def shown(step: str | int) -> str | int:
        return "*" if ruleset.secrets.scan_text(wirejson.utf8(str(step))) else step

    findings = ruleset.secrets.scan(document)
    for finding, text in zip(findings, found_texts(document.value, findings), strict=True):
        exempt = ruleset.policy.exempts("reply", call.method, call.tool, finding.signal, finding.path, text)
        place = dotted([shown(step) for step in finding.path]) or "the body"
        if finding.span and not finding.in_key:
            place += f", bytes {finding.span[0]} to {finding.span[1]}"
        click.echo(
            visible(f"signal {finding.signal}, detector {finding.detector}, at {place}{', exempt' if exempt else ''}")
        )
        if exempt:
            continue
        if finding.signal == "private_key" and finding.beyond.unknown:
            click.echo("  other keys start the same way, so do not exempt it by hash; use the tool, signal and path")
        else:
            click.echo(f'  if it is no secret, add to the policy\'s exemptions:  - {{sha256: ["{value_hash(text)}"]}}')
