"""Values under sensitive names in JSON that is carried as text: at any level of quoting, cut off or amid prose."""

import re
from collections.abc import Iterator
from functools import cache

from mcpfw.protocol.wirejson import SEPARATOR
from mcpfw.scanning.budget import STEP, Budget
from mcpfw.scanning.detectors import Span
from mcpfw.scanning.escapes import unescaped
from mcpfw.scanning.extents import Extent, opening_quote
from mcpfw.scanning.names import SENSITIVE_NAME
from mcpfw.scanning.values import is_literal, is_secret, is_stub_in_code

_GAP = rb"(?:\s|\\+[nrt])*"
_TOKEN = re.compile(rb"""(?:[\s,]|\\++[nrt])*+(?:(?P<quote>\\{0,63}+["'])|(?P<word>[\w.+-]++)|(?P<mark>[][{}:]))?""")
_CHOICE = re.compile(rb"""\?\s*\\*["'][\w-]+\\*["']\s*:\s*\\*["']\Z""")  # shown ? "password" : "text"
_JSON_START = re.compile(rb"""[\s\\"]{0,16}(?:\[\s{0,16}){0,4}\{(?:\s|\\+[nrt]){0,16}\\*["']""")
_STUB_REACH = 4096
_DEEPEST = 32


def end_if_closed(text: bytes, span: Span) -> int | None:
    """A string that is cut off, or broken by a new line, goes on elsewhere."""
    return span[1] if text.startswith(opening_quote(text, span[0]), span[1]) else None


class SensitiveMember:
    name = "sensitive_key_in_text"
    signal = "sensitive_key"
    extent = Extent(end_if_closed)
    pattern = rb"""(?i:%b)\\*["']%b:%b(?:\\*["']|[\[{1-9])""" % (SENSITIVE_NAME.encode(), _GAP, _GAP)

    def confirm(self, text: bytes, end: int, budget: Budget) -> Iterator[Span]:
        if _CHOICE.search(text, max(0, end - 64), end):
            return
        name = _name_before(text, end)
        for members, leaf, span in leaves(text, _value_start(text, end), budget):
            if is_secret(leaf, members, name) and not (is_stub_in_code(leaf) and _in_code_or_prose(text, end)):
                yield span


class NamedValue:
    """A header or a variable as HAR files and deployment manifests list it: a name, then a value."""

    name = "sensitive_name_and_value"
    signal = "sensitive_key"
    extent = Extent(end_if_closed)
    pattern = rb"""(?i:%b)\\*["'],%b\\*["'][Vv]alue\\*["']:%b\\*["']""" % (SENSITIVE_NAME.encode(), _GAP, _GAP)

    def confirm(self, text: bytes, end: int, budget: Budget) -> Iterator[Span]:
        for _, leaf, span in leaves(text, _value_start(text, end), budget):
            if is_secret(leaf) and is_literal(str(leaf)):
                yield span


def _name_before(text: bytes, end: int) -> str:
    """The name of the member whose value starts just before `end`."""
    head = text[max(0, end - 160) : end].rpartition(b":")[0].rstrip(b"\\\"' \t\r\n")
    return head[max(head.rfind(b'"'), head.rfind(b"'")) + 1 :].decode(errors="replace")


def _in_code_or_prose(text: bytes, at: int) -> bool:
    """Whether the string around `at` is other than a JSON document, whose values are data however weak they are."""
    earliest = max(0, at - _STUB_REACH)
    start = text.rfind(SEPARATOR.encode(), earliest, at)
    if start < 0 and earliest:
        return True
    return not _JSON_START.match(text, start + len(SEPARATOR) if start >= 0 else 0)


def _value_start(text: bytes, end: int) -> int:
    """Where the value whose first character ends at `end` begins, with the backslashes that quote it."""
    before = text[max(0, end - 64) : end - 1]
    return end - 1 - (len(before) - len(before.rstrip(b"\\")))


def leaves(text: bytes, at: int, budget: Budget) -> Iterator[tuple[list[str], str | int, Span]]:
    """The strings and integers of the value that starts at `at`, as far as it reads as JSON."""
    members: list[str | None] = []  # for each open container, the member that is being read
    while token := _TOKEN.match(text, at):
        start = end = after = token.end()
        leaf: str | int | None = None
        if quote := token["quote"]:
            string = rest_of_string(quote).match(text, start)
            assert string
            end, after = string.end(1), string.end()
            leaf = unescaped(string[1][:1024]).decode(errors="replace")
        elif word := token["word"]:
            start -= len(word)
            leaf = int(word[:32]) if word.isdigit() else None
        budget.spend(STEP // 4 + after - at)
        at = after
        if quote and members and string and string["colon"]:
            members[-1] = str(leaf)
        elif leaf is not None:
            budget.spend(STEP // 4 * len(members))
            yield [name for name in members if name is not None], leaf, (start, end)
        elif token["mark"] in (b"{", b"["):
            members.append(None)
            if len(members) > _DEEPEST:
                budget.spend(budget.left + 1)
        elif token["mark"] in (b"}", b"]") and members:
            members.pop()
        elif not token["word"]:
            return
        if not members:
            return


@cache
def rest_of_string(quote: bytes) -> re.Pattern[bytes]:
    """The rest of a string that `quote` opened. Each level of quoting doubles the backslashes and adds one."""
    mark, escape = quote[-1:], 2 * len(quote) - 1
    content = rb"(?:[^\\\n%b]++|\\{%d}[\\%b]|\\++(?!%b))*+" % (mark, escape, mark, mark)
    return re.compile(rb"(%b)(?:\\*+%b(?P<colon>\s{0,64}+:)?)?" % (content, mark))
