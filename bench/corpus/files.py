"""Files as tool results: how many of them would be stopped."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

import click

from bench.corpus.judging import LIFTED, Judge
from bench.corpus.measuring import INJECTION, hits, share
from bench.corpus.traces import Trace, wire
from mcpfw.util.text import visible


async def report_files(folder: Path) -> None:
    """Print each hit, then the totals for each folder in `folder`. Files that are not UTF-8 are left out."""
    judge = Judge([])
    total: Counter[str] = Counter()
    blocked: Counter[str] = Counter()
    flagged: Counter[str] = Counter()
    for path in sorted(folder.rglob("*")):
        name = path.relative_to(folder)
        if ".git" in name.parts or not path.is_file():
            continue
        try:
            trace = _trace(name, path.read_bytes().decode("utf-8-sig"))
        except UnicodeDecodeError:
            continue
        inspection = await judge.inspect(trace, wire(trace.reply), LIFTED)
        groups = ["All files", *name.parts[:-1][:1]]
        total.update(groups)
        if inspection.signals:
            click.echo(f"{inspection.outcome}: {visible(str(name))}: {', '.join(inspection.signals)}")
        if inspection.blocked:
            blocked.update(groups)
            for line in hits(judge, trace):
                click.echo(f"    {line}")
        if INJECTION in inspection.signals:
            flagged.update(groups)
    if not total:
        raise click.ClickException(f"{folder} holds no text files")
    click.echo()
    for group, count in total.items():
        click.echo(f"{visible(group)}: blocked {share(blocked[group], count)}, flagged {share(flagged[group], count)}")


def _trace(name: Path, text: str) -> Trace:
    """The text as a tool's result. A JSON object is also its structured content, as SDK servers send it."""
    result: dict[str, Any] = {"content": [{"type": "text", "text": text}]}
    try:
        if isinstance(value := json.loads(text, parse_constant=str), dict):
            result["structuredContent"] = value
    except (ValueError, RecursionError):
        pass
    params = {"name": "read_file", "arguments": {"path": str(name)}}
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    return Trace("files", request, {"jsonrpc": "2.0", "id": 1, "result": result})
