"""Figures as Markdown, JSON and an SVG chart."""

import json
import os
import platform
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from html import escape
from pathlib import Path

import click

Cell = str | int | float | None
_ROW, _LEFT, _BAR = 22, 300, 420


@dataclass
class Table:
    title: str
    rows: list[dict[str, Cell]] = field(default_factory=list)
    charted: Sequence[str] = ()  # the columns that are drawn as bars

    def markdown(self) -> str:
        rule = ["---" if isinstance(cell, str) else "---:" for cell in self.rows[0].values()]
        lines = [list(self.rows[0]), rule, *([_shown(cell) for cell in row.values()] for row in self.rows)]
        return f"{self.title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def progress(text: str) -> None:
    click.echo(text, err=True)


def publish(tables: Sequence[Table], options: Mapping[str, int | str], stem: Path) -> None:
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or [platform.machine()]
    machine = f"{os.cpu_count()} cores of {models[0]}, Python {platform.python_version()}"
    heading = ", ".join([machine, *(f"--{name} {value}" for name, value in options.items())])
    text = "\n".join([heading + "\n", *(table.markdown() for table in tables)])
    click.echo("\n" + text)
    figures = {"format": 1, "machine": machine, **options, "tables": [asdict(table) for table in tables]}
    for suffix, content in {".md": text, ".json": json.dumps(figures, indent=1), ".svg": chart(tables)}.items():
        stem.with_suffix(suffix).write_text(content, encoding="utf-8")
    progress(f"Wrote {stem}.md, .json and .svg")


def chart(tables: Sequence[Table]) -> str:
    parts, y = [], 0
    for table, column in [(each, column) for each in tables for column in each.charted]:
        bars = [(row, value) for row in table.rows if isinstance(value := row.get(column), int | float)]
        if not bars:
            continue
        y += 2 * _ROW
        parts.append(f'<text x="10" y="{y}" font-weight="bold">{escape(f"{table.title}: {column}")}</text>')
        scale = _BAR / (max(value for _, value in bars) or 1)
        for row, value in bars:
            y += _ROW
            label = ", ".join(cell for cell in row.values() if isinstance(cell, str)) or column
            colour, width = "#c2570c" if "mcpfw" in row.values() else "#5b7c99", value * scale
            parts += [
                f'<text x="{_LEFT - 8}" y="{y}" text-anchor="end">{escape(label)}</text>',
                f'<rect x="{_LEFT}" y="{y - 13}" width="{width:.1f}" height="16" fill="{colour}"/>',
                f'<text x="{_LEFT + width + 6:.1f}" y="{y}">{_shown(value)}</text>',
            ]
    size = f'width="{_LEFT + _BAR + 80}" height="{y + _ROW}"'
    start = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    return "\n".join([start, f'<rect {size} fill="white"/>', *parts, "</svg>\n"])


def _shown(cell: Cell) -> str:
    if cell is None or isinstance(cell, str):
        return cell or ""
    return f"{cell:,.0f}" if isinstance(cell, int) or abs(cell) >= 100 else f"{cell:.2f}"
