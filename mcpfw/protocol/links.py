"""Finding links in text. A link is a URL, a name that starts with `www.`, or a host followed by a path."""

import html
import re
from collections.abc import Iterator
from functools import cache
from urllib.parse import unquote

from mcpfw.util.patternset import PatternSet

_SCHEME = r"(?<![a-z0-9+])[a-z][a-z0-9+]*+://|(?:https?|wss?|ftp|mailto):(?=[^\s*_)])"  # browsers need no slashes
_NO_SCHEME = r"(?<![\w/\\:])[/\\]{2}(?=[\w@:%-]++\.\w|\[)|(?<![^\W_])www\.(?=\w)"
_HOST_AND_PATH = r"(?<![\w.-])(?P<host>[\w.-]++)(?::[0-9]++)?(?:/|[?#]\w)"
_START = re.compile(f"{_SCHEME}|{_NO_SCHEME}|{_HOST_AND_PATH}", re.IGNORECASE)
_PLAIN_START = re.compile(f"{_SCHEME}|{_NO_SCHEME}", re.IGNORECASE)
_HOST = re.compile(r"\w\.(?:[^\W\d_]{2,63}|xn--[\w-]{1,59})\.?\Z|[0-9]\.[0-9]{1,3}\.[0-9]{1,3}\.[0-9]{1,3}\Z")
_FILE_NAME = re.compile(r"\.(?:css|html|js|json|jsx|toml|ts|tsx|txt|yaml|yml)\Z")  # none is a top-level domain
_MAY_HOLD_LINK = re.compile(r"[/\\:?#]|www\.", re.IGNORECASE).search
_BRACKET_OR_END = re.compile(r"""[][()<>"]""")
_CLOSING_MARKS = ".,;:!?'*_~`}"
_HAS_PATH = re.compile(r"[^/]/(?!/)")
_HOST_GOES_ON = re.compile(r"[^/@]{0,256}+@|.{1,3}?\.\w")  # as in https://known.example"@other.example
# In these, a space or a line break does not end the link.
_ENCLOSED = re.compile(r"""=\s*+"([^"]*+)"|=\s*+'([^']*+)'|\]\(\s*+<([^<>]*+)>""")
_TABS_AND_BREAKS = dict.fromkeys(b"\t\r\n")
_MARKDOWN_ESCAPE = re.compile(r"\\([!-/:-@\[-`{-~])")
_WIDE_MARKS = str.maketrans("\u3002\uff0e\uff61\uff0f\uff1a", ".../:")
_RELATIVE = re.compile(r"""\]\(([^\s()<>:]++)[\s)]|\bhref=["']([^\s"'<>:]++)["']""")
_MAX_DECODINGS = 3
# For hyperscan, over UTF-8: no link starts in a word that has none of these. \xbf ends a long s, which counts as an s.
_CLUES = (
    rb"://|(?:tp|to|[pws\xbf]s|\xbf):[^ \n]",
    rb"[/\\]{2}(?:[\w@:%\x80-\xff-]+\.|\[)|www\.",
    rb"\.[\w.\x80-\xff-]*(?::[0-9]+)?[/?#]",
)
_MOST_CLUES = 4096


def links_in(text: str) -> Iterator[str]:
    """Each link as it is written."""
    for word in filter(_MAY_HOLD_LINK, text.split()):
        position = 0
        while found := _START.search(word, position):
            position = found.end()
            if _starts_link(found):
                position = max(position, _end_of_link(word, found.start()))
                yield word[found.start() : position].strip(_CLOSING_MARKS)


def parts_with_links(text: bytes) -> bytes:
    """As much of `text` as `links_in` needs. It is far quicker than that, so a long text goes through it first."""
    hits = _clues().hits(text, _MOST_CLUES)
    if len(hits) == _MOST_CLUES:
        return text
    parts, end = [], 0
    for place in sorted(place for _, place in hits):
        if place > end:
            start = max(text.rfind(b" ", end, place), end)
            end = space if (space := text.find(b" ", place)) >= 0 else len(text)
            parts.append(text[start:end])
    return b"".join(parts)


@cache
def _clues() -> PatternSet:
    return PatternSet(_CLUES, caseless=True, is_built_in=True)


def links_once_rendered(text: str) -> Iterator[str]:
    """Each link that a mail or chat program might find in `text`, as plain text, Markdown or HTML."""
    yield from links_in(text)
    rendered = _MARKDOWN_ESCAPE.sub(r"\1", html.unescape(text)).translate(_WIDE_MARKS)
    if rendered != text:
        yield from links_in(rendered)
    for found in _ENCLOSED.finditer(text):
        value = html.unescape(found[found.lastindex or 0]).translate(_TABS_AND_BREAKS).strip()
        if _PLAIN_START.match(value):
            yield value


def links_inside(path: str, query: str) -> Iterator[str]:
    """The links in a URL's path and query, to which a redirect page might send its visitor."""
    for _ in range(_MAX_DECODINGS + 1):
        # Not a host followed by a path, which an ordinary path such as /index.php/Main would be.
        if found := _PLAIN_START.search(path, 1):
            yield path[found.start() :]
        yield from links_in(query.replace("&", " "))
        decoded = unquote(path), unquote(query)
        if decoded == (path, query):
            return
        path, query = decoded


def relative_links_in(text: str) -> Iterator[str]:
    """The targets without a scheme of Markdown and HTML links."""
    return (found[1] or found[2] for found in _RELATIVE.finditer(text))


def is_link(text: str) -> bool:
    """Whether `text` starts as a link does."""
    found = _START.match(text)
    return found is not None and _starts_link(found)


def _starts_link(found: re.Match[str]) -> bool:
    host = found["host"]
    return host is None or (_HOST.search(host[-80:]) is not None and not _FILE_NAME.search(host[-80:]))


def _end_of_link(word: str, start: int) -> int:
    depth = 0
    for found in _BRACKET_OR_END.finditer(word, start):
        depth += 1 if found[0] in "([" else -1
        if depth < 0 or found[0] in '<>"':
            end = found.start()
            is_cut_in_host = not _HAS_PATH.search(word, start, end) and _HOST_GOES_ON.match(word, end)
            return len(word) if is_cut_in_host else end
    return len(word)
