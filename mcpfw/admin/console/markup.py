"""Text as HTML in which nothing is hidden."""

import json
import re
from collections.abc import Iterable
from html import escape
from itertools import islice
from operator import itemgetter

from mcpfw.admin.console.characters import Translation, kinds_of, may_be_hidden, pieces
from mcpfw.admin.console.direction import isolates

MAX_CHARACTERS = 500_000
MAX_PARTS = 20_000
"""Values, lines, and runs of characters that need an element of their own."""

BLANKS = " \t\xa0\u2007\u2009\u202f\u3000"
MIN_FOLDED = 4

Span = tuple[int, int]

_PARTS = re.compile(r"\n|H+|R+|S+")
_SPECIAL = re.compile(
    r"(?P<hidden>H+)|(?P<ending>\r)|(?<![ \tS])(?P<gap>[ \tS]{40,})|(?P<space>S+|(?<![ \t])[ \t]++(?=\r?\Z))"
)
_BLANK_LINES = re.compile(rf"(\n(?:[{BLANKS}]*+\r?\n){{{MIN_FOLDED},}}+)")
_LONG_GAP = re.compile(r"(?<!\s)\s{200,}")

_ESCAPES = Translation(lambda character: json.dumps(character)[1:-1] if may_be_hidden(character) else character)


class Html(str):
    """Text that is already escaped."""

    def __html__(self) -> str:
        return self


def parts_in(text: str) -> int:
    """Counts no further than is needed to tell that there are too many."""
    return sum(1 for _ in islice(_PARTS.finditer(kinds_of(text)), MAX_PARTS + 1))


def fits(text: str) -> bool:
    return len(text) <= MAX_CHARACTERS and parts_in(text) <= MAX_PARTS


def block(text: str, exact: bool = False) -> Html:
    """With its real lines, for a `<pre>`. With `exact`, JSON stays JSON: no blank space gives way to its count."""
    if not fits(text):
        return _plain(text)
    html = []
    for index, part in enumerate(_BLANK_LINES.split(text)):
        lines = part.split("\n")
        if index % 2:
            html.append(_sign(f"{len(lines) - 2:,} blank lines"))
        else:
            html += [line(each, exact=exact) for each in lines]
    return Html("\n".join(html))


def line(text: str, changed: Iterable[Span] = (), tag: str = "", by_word: bool = False, exact: bool = False) -> Html:
    """One line, with each span of `changed` inside the element `tag`."""
    kinds = kinds_of(text)
    cuts = [*isolates(kinds, by_word), *((place, "") for span in changed for place in span), (len(text), "")]
    html, start, is_changed = [], 0, False
    for end, isolate in sorted(cuts, key=itemgetter(0)):
        if end > start:
            piece = _piece(text[start:end], kinds[start:end], end == len(text) or is_changed, exact)
            html.append(f"<{tag}>{piece}</{tag}>" if is_changed else piece)
        html.append(isolate)
        start, is_changed = end, is_changed if isolate else not is_changed
    return Html("".join(html))


def _piece(text: str, kinds: str, show_last_space: bool, exact: bool) -> str:
    html, start = list[str](), 0
    for found in _SPECIAL.finditer(kinds if show_last_space else kinds + "L"):
        html += escape(text[start : found.start()]), _special(found.lastgroup, text[slice(*found.span())], exact)
        start = found.end()
    return "".join(html) + escape(text[start:])


def _special(kind: str | None, run: str, exact: bool) -> str:
    if kind == "hidden":
        return f"<mark>{json.dumps(run)[1:-1]}</mark>"
    if kind == "ending":
        return _sign("CR")
    if exact and not run.isascii():
        return json.dumps(run)[1:-1]
    if kind == "gap" and not exact:
        return _sign(f"{len(run):,} {'blank characters' if run.strip(' ') else 'spaces'}")
    return f'<span class="space">{run}</span>'


def _sign(words: str) -> str:
    return f'<span class="sign">{words}</span>'


def _plain(text: str) -> Html:
    note = _sign("Too long to mark up: hidden characters are plain escapes, and right-to-left text is not isolated")
    html = [
        _LONG_GAP.sub(r'<span class="space">\g<0></span>', escape(each.translate(_ESCAPES))) for each in pieces(text)
    ]
    return Html("".join([note, "\n", *html]))
