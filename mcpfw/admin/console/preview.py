"""A call in one short line, for a row in a list. Only the start of each value is read."""

import json
import re
from itertools import islice
from typing import Any

from mcpfw.admin.console import markup
from mcpfw.admin.console.arguments import is_command, key_name, key_words
from mcpfw.admin.console.characters import kinds_of
from mcpfw.admin.console.lookalikes import odd_names
from mcpfw.admin.console.markup import Html

WIDTH = 120
_MAX_KEYS = 100
_MAX_KEY_WIDTH = 24
_MIN_WIDTH = 12
_ESCAPE_WIDTH = 12
_TELLING = {"command", "cmd", "url", "uri", "to", "recipient", "recipients", "path", "paths", "file", "filename"}
_TELLING |= {"source", "destination", "host", "repo", "query", "sql"}
_BLANK = re.compile(r"[ \t]+")


def preview(values: Any, other_params: Any) -> Html:
    sources = [
        each if isinstance(each, dict) else {"": each} for each in (values, other_params) if each not in (None, {})
    ]
    members = [member for source in sources for member in islice(source.items(), _MAX_KEYS)]
    briefs = [(key, _brief(value, 2), is_command(key) or not isinstance(value, str)) for key, value in members]
    briefs.sort(key=lambda each: (_TELLING.isdisjoint(key_words(each[0])), len(each[1]) > WIDTH // 2))
    html, room = [], WIDTH
    for key, brief, by_word in briefs:
        name = _cut(key, _MAX_KEY_WIDTH)
        if (room := room - _width(name) - 3) < min(_MIN_WIDTH, len(brief)):
            break
        text = _cut(brief, room)
        room -= _width(text)
        label = f'<span class="key">{key_name(name)}:</span> ' if key else ""
        html.append(f"{label}<code>{markup.line(text, by_word=by_word)}</code>")
    if len(html) < sum(map(len, sources)) and not html[-1].endswith("…</code>"):
        html.append("…")
    if any(odd.is_deceptive for odd in odd_names(brief for _, brief, _ in briefs[: len(html)])):
        html.insert(0, '<span class="sign alert">look-alike letters</span>')
    return Html(" ".join(html))


def _brief(value: Any, depth: int) -> str:
    if isinstance(value, str) and value:
        return _BLANK.sub(" ", value[:WIDTH]).replace("\r\n", "\n").replace("\n", "↵") + "…" * (len(value) > WIDTH)
    if not value or not isinstance(value, dict | list):
        return json.dumps(value)
    count = 3 if depth else 0
    if isinstance(value, list):
        items, brackets = [_brief(item, depth - 1) for item in value[:count]], "[]"
    else:
        items = [f"{_brief(key, 0)}: {_brief(value[key], depth - 1)}" for key in islice(value, count)]
        brackets = "{}"
    return brackets[0] + ", ".join(items + ["…"] * (len(value) > count)) + brackets[1]


def _width(text: str) -> int:
    return len(text) + kinds_of(text).count("H") * (_ESCAPE_WIDTH - 1)


def _cut(text: str, width: int) -> str:
    kept = text[:width]
    while (excess := _width(kept) - width) > 0:
        kept = kept[: -max(1, excess // _ESCAPE_WIDTH)]
    return text if kept == text else kept.removesuffix("…") + "…"
