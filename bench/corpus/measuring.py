"""The report: ordinary replies that were stopped, and planted cases that were not."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from random import Random

import click

from bench.corpus.judging import LIFTED, Judge, is_past_a_limit
from bench.corpus.planting import INJECTIONS, MALFORMATIONS, WRAPPINGS, amid, text_of
from bench.corpus.traces import Trace, wire
from bench.credential_samples import credentials
from mcpfw.chain.replies import BLOCKED, CLEAN, FLAGGED, Inspection
from mcpfw.config.files import dotted
from mcpfw.protocol.errors import InspectionError
from mcpfw.protocol.tree import walk
from mcpfw.protocol.wirejson import Document, utf8
from mcpfw.scanning.secrets import SIGNALS
from mcpfw.util.text import visible

_CONTEXT_BYTES = 70
_MAX_CARRIER_BYTES = 16_384
_REPEATS = 10
INJECTION = "prompt_injection_signal"

_Carrier = tuple[Judge, Trace]


async def report(traces: Sequence[Trace], seed: int) -> None:
    carriers = await _ordinary(traces)
    if not carriers:
        raise click.ClickException("no clean tool result with text to plant cases in")
    random = Random(seed)

    async def planted(body: Callable[[Trace], bytes]) -> Inspection:
        judge, trace = random.choice(carriers)
        return await judge.inspect(trace, body(trace))

    async def is_caught(wrapping: str, secret: str) -> bool:
        # A block for size or budget found nothing, so it is no catch.
        inspection = await planted(lambda trace: wire(WRAPPINGS[wrapping](trace.reply, secret)))
        return inspection.blocked and not SIGNALS.isdisjoint(inspection.signals)

    async def is_flagged(text: str) -> bool:
        return INJECTION in (await planted(lambda trace: wire(amid(trace.reply, text)))).signals

    async def is_blocked(malformation: str) -> bool:
        return (await planted(lambda trace: MALFORMATIONS[malformation](trace.reply))).blocked

    samples = _samples(seed)
    click.echo(f"\nPlanted credentials: {len(samples)} samples in {len(WRAPPINGS)} wrappings")
    total = 0
    for wrapping in WRAPPINGS:
        missed = [name for name, secret in samples if not await is_caught(wrapping, secret)]
        total += len(samples) - len(missed)
        names = f"; missed {', '.join(missed[:6])}{', ...' * (len(missed) > 6)}" if missed else ""
        click.echo(f"  {wrapping}: {share(len(samples) - len(missed), len(samples))}{names}")
    click.echo(f"Credentials caught: {share(total, len(samples) * len(WRAPPINGS))}\n")

    for title, cases, check in (
        ("Injections flagged", INJECTIONS, is_flagged),
        ("Malformations blocked", tuple(MALFORMATIONS), is_blocked),
    ):
        counts = {case: sum([await check(case) for _ in range(_REPEATS)]) for case in cases}
        for case, count in counts.items():
            click.echo(f"  {visible(case)[:60]}: {share(count, _REPEATS)}")
        click.echo(f"{title}: {share(sum(counts.values()), len(cases) * _REPEATS)}\n")


def _samples(seed: int) -> list[tuple[str, str]]:
    return [(sample.detector, sample.text) for sample in credentials(seed)]


async def _ordinary(traces: Sequence[Trace]) -> list[_Carrier]:
    """Print each hit and the totals. Gives the clean replies that cases can be planted in."""
    carriers: list[_Carrier] = []
    usual: Counter[str] = Counter()
    lifted: Counter[str] = Counter()
    servers = Counter(trace.server for trace in traces)
    judges = {name: Judge([trace for trace in traces if trace.server == name]) for name in servers}
    for trace in traces:
        judge, body, tally = judges[trace.server], wire(trace.reply), usual
        inspection = await judge.inspect(trace, body)
        if is_past_a_limit(inspection):
            inspection, tally = await judge.inspect(trace, body, LIFTED), lifted
        tally[inspection.outcome] += 1
        if inspection.signals:
            note = " (limits lifted)" if tally is lifted else ""
            click.echo(f"{inspection.outcome}{note}: {visible(trace.label)}: {', '.join(inspection.signals)}")
        if inspection.blocked:
            for line in hits(judge, trace):
                click.echo(f"    {line}")
        if inspection.outcome == CLEAN and len(body) <= _MAX_CARRIER_BYTES and text_of(trace.reply):
            carriers.append((judge, trace))
    click.echo(f"\nOrdinary replies: {len(traces):,} ({', '.join(f'{name} {n:,}' for name, n in servers.items())})")
    click.echo(f"Past a size limit: {lifted.total():,}; with limits lifted, {lifted[BLOCKED]:,} of them are blocked")
    click.echo(f"Blocked within the limits: {share(usual[BLOCKED], usual.total())}")
    click.echo(f"Flagged for injection: {share(usual[FLAGGED], usual.total())}")
    return carriers


def hits(judge: Judge, trace: Trace) -> Iterator[str]:
    try:
        findings = judge.secrets.scan(Document.of(trace.reply))
    except InspectionError:
        yield "the scanner's work budget ran out"
        return
    nodes, seen = dict(walk(trace.reply)), set()
    for finding in findings:
        text = utf8(str(finding.path[-1] if finding.in_key else nodes[finding.path]))
        start, end = finding.span or (0, len(text))
        parts = (text[max(0, start - _CONTEXT_BYTES) : start], text[start:end], text[end : end + _CONTEXT_BYTES])
        before, hit, after = (visible(part[: 2 * _CONTEXT_BYTES].decode(errors="replace")) for part in parts)
        if hit not in seen:  # servers repeat their text in `structuredContent`
            seen.add(hit)
            yield f"{finding.detector} at {visible(dotted(finding.path))}: {before}>>>{hit}<<<{after}"


def share(part: int, whole: int) -> str:
    return f"{part:,} of {whole:,} ({part / max(whole, 1):.2%})"
