"""The values of a Kubernetes Secret, under whatever key: in YAML, in JSON that is carried as text, and parsed."""

import base64
import binascii
import re
from collections.abc import Iterator
from itertools import takewhile
from typing import Any, NamedTuple

from mcpfw.protocol.tree import Path, walk
from mcpfw.protocol.wirejson import Document
from mcpfw.scanning.budget import STEP, Budget
from mcpfw.scanning.detectors import Span
from mcpfw.scanning.extents import WHOLE, Extent, opening_quote
from mcpfw.scanning.members import end_if_closed, leaves, rest_of_string
from mcpfw.scanning.randomness import is_random
from mcpfw.scanning.values import is_disguised, is_placeholder, is_stand_in

PARSED_SECRET = "kubernetes_secret"

_SECTIONS = ("data", "stringData")
# The items of a SecretList have no `kind`, so their `type` counts too.
_TYPES = frozenset(
    ["Opaque", "helm.sh/release.v1", "bootstrap.kubernetes.io/token"]
    + [
        f"kubernetes.io/{kind}"
        for kind in ("tls", "basic-auth", "ssh-auth", "dockercfg", "dockerconfigjson", "service-account-token")
    ]
)
_MARKS = _TYPES | {"Secret"}
_TYPE = "|".join(map(re.escape, sorted(_TYPES))).encode()
_QUOTE = rb"""\\*["']"""
_NOT_A_VALUE = re.compile(r"\{\{|\.{3}|\A(?:\$[{(]|ENC\[|<[^<>]*>)")
_CERTIFICATE = re.compile(rb"\s*-----BEGIN (?:CERTIFICATE|PUBLIC KEY)-----")

_NEWLINE = re.compile(rb"\n|\\++n")
# A line number, then the indentation with the marks of a list, a diff or a quotation.
_MARGIN = re.compile(rb"(?: *+\d++(?:\t|\\++t|[:|]|\xe2\x86\x92))?(?P<indent>[+-]?(?:[ >]|- )*+)")
_SECTION = re.compile(rb"(?:data|stringData): *+(?:(?P<flow>\{(?!\{))|#|\Z)")
_ENTRY = re.compile(rb"""(?:\\*+["'])?[\w.-]++(?:\\*+["'])? *+:(?: ++(?:!!\w++ ++)?|\Z)""")
_FLOW_VALUE = re.compile(rb""": *+(?:(?P<quote>\\{0,63}+["'])|(?P<bare>[^\s,}]++))""")
_OPENING = re.compile(rb"""\\{0,63}+["']""")
_BLOCK = re.compile(rb"[|>][-+\d]*+ *+(?:#|\Z)")
_PLAIN = re.compile(rb"(?:[^ ]++| ++(?!#))*+")
_BLANK_SETTING = re.compile(rb"[\w.-]++(?::|: <[^<>]*+>)")  # a line of a file that is kept in a Secret
_BREAKS = (b"---", b"```", b"\0")
_JSON_MARK = re.compile(rb'"\\*+|[{}]')  # for text that is read backwards
_SHORTEST_VALUE = 4  # a PIN
_LONGEST_OBJECT = 2 * 1024 * 1024  # Kubernetes refuses a Secret of over 1 MiB


def _is_value(value: str) -> bool:
    """Anything but a few characters, a blank to fill in, a template, a sealed value or a certificate."""
    if len(value) < _SHORTEST_VALUE or is_placeholder(value):
        return False
    if _NOT_A_VALUE.search(value[:256]) and not is_disguised(value):
        return False
    # In a Secret, a link or a JSON document is a value too.
    if is_stand_in(value) and not value.startswith("{") and "://" not in value and not is_random(value):
        return False
    try:
        plain = base64.b64decode(value, validate=True)
    except (binascii.Error, ValueError):
        plain = value.encode(errors="replace")
    if _CERTIFICATE.match(plain):
        return b"PRIVATE" in plain
    return not (plain.isascii() and plain.strip().decode().isprintable() and is_placeholder(plain.decode()))


def holds_a_secret_object(document: Document) -> bool:
    """A quick look, which may say yes wrongly."""
    return ("data" in document.keys or "stringData" in document.keys) and not _MARKS.isdisjoint(document.strings)


def secret_values(document: Any) -> Iterator[Path]:
    for path, node in walk(document):
        if isinstance(node, dict) and _is_secret_object(node):
            for section in _SECTIONS:
                entries = node[section].items() if isinstance(node.get(section), dict) else ()
                yield from ((*path, section, key) for key, item in entries if isinstance(item, str) and _is_value(item))


def _is_secret_object(node: dict[str, Any]) -> bool:
    kind = node.get("type")
    return node.get("kind") == "Secret" or (isinstance(kind, str) and kind in _TYPES)


class SecretInJson:
    name = "kubernetes_secret_in_json"
    signal = "sensitive_key"
    extent = Extent(end_if_closed)
    pattern = rb'"(?:kind\\*": ?\\*"Secret|type\\*": ?\\*"(?:%b))\\*"' % _TYPE

    def confirm(self, text: bytes, end: int, budget: Budget) -> Iterator[Span]:
        start = _object_start(text, end, len(opening_quote(text, end)), budget)
        if start is None:
            return
        for members, leaf, span in leaves(text, start, budget):
            is_entry = len(members) == 2 and members[0] in _SECTIONS and isinstance(leaf, str)
            if is_entry and _is_value(text[slice(*span)].decode(errors="replace")):
                yield span


def _object_start(text: bytes, at: int, quote_length: int, budget: Budget) -> int | None:
    """The brace that opens the object around `at`, which is outside its strings."""
    reach = 512
    while reach <= _LONGEST_OBJECT:
        backwards = text[max(0, at - reach) : at][::-1]
        depth, in_string = 0, False
        for mark in _JSON_MARK.finditer(backwards):
            budget.spend(STEP // 16)
            if mark[0] not in b"{}":
                # Each level of quoting doubles the backslashes before a quote and adds one.
                in_string ^= len(mark[0]) % (2 * quote_length) == quote_length
            elif not in_string:
                depth += 1 if mark[0] == b"}" else -1
                if depth < 0:
                    return at - mark.end()
        budget.spend(len(backwards))
        if reach >= at or b"\0" in backwards:
            break
        reach *= 8
    return None


class _Line(NamedTuple):
    start: int  # of what follows the margin
    content: bytes
    indent: int
    starts_item: bool


class SecretInYaml:
    name = "kubernetes_secret_in_yaml"
    signal = "sensitive_key"
    extent = WHOLE
    pattern = rb"""(?:kind: +(?:%b)?Secret|type: +(?:%b)?(?:%b))(?:[\s"'\\]|\z)""" % (_QUOTE, _QUOTE, _TYPE)

    def confirm(self, text: bytes, end: int, budget: Budget) -> Iterator[Span]:
        section: int | None = None  # the indentation of `data`, while its entries are read
        entry: int | None = None
        is_certificate = False
        for line in _lines_of_object(text, end - 1, budget):
            if section is not None and line.indent <= section:
                section = None
            if section is None:
                if head := _SECTION.match(line.content):
                    section, entry = line.indent, None
                    yield from _flow_values(line, head.end(), budget) if head["flow"] else ()
                continue
            key = _ENTRY.match(line.content) if entry is None or line.indent <= entry else None
            if key:
                entry, is_certificate = line.indent, False
            elif entry is None or line.indent <= entry:
                continue
            start, stop = _scalar(line.content, key.end()) if key else (0, len(line.content))
            value = line.content[start:stop]
            is_skipped = (
                is_certificate or value.startswith(b"-----END ") or (not key and _BLANK_SETTING.fullmatch(value))
            )
            if not is_skipped and _is_value(value.decode(errors="replace")):
                yield line.start + start, line.start + stop
            is_certificate = bool(_CERTIFICATE.match(value)) or (is_certificate and not value.startswith(b"-----END"))


def _scalar(line: bytes, start: int) -> Span:
    """The value that starts at `start`, without its quotes or a comment."""
    if _BLOCK.match(line, start) or line.startswith(b"#", start):
        return start, start
    if quote := _OPENING.match(line, start):
        string = rest_of_string(quote[0]).match(line, quote.end())
        assert string
        if not line.startswith(b"''", string.end(1)):
            return string.span(1)
        return quote.end(), line.rindex(b"'")
    plain = _PLAIN.match(line, start)
    assert plain
    return start, start + len(plain[0].rstrip())


def _flow_values(line: _Line, at: int, budget: Budget) -> Iterator[Span]:
    while value := _FLOW_VALUE.search(line.content, at):
        budget.spend(STEP // 4)
        string = rest_of_string(value["quote"]).match(line.content, value.end()) if value["quote"] else None
        first, last = string.span(1) if string else value.span("bare")
        at = (string or value).end()
        if _is_value(line.content[first:last].decode(errors="replace")):
            yield line.start + first, line.start + last


def _lines_of_object(text: bytes, at: int, budget: Budget) -> list[_Line]:
    """The lines of the mapping that has a member on the line at `at`."""
    found = _NEWLINE.search(text, at, at + 64)
    if not found or text.startswith(b"\0", found.end()):  # the last line of its string
        found = max(_NEWLINE.finditer(text, max(0, at - 128), at), key=re.Match.end, default=None)
    if not found:
        return []
    reader = _Reader(text, found[0], budget)
    own = next(reader.down(reader.start_of(at)), None)
    if not own or not own.content.startswith((b"kind:", b"type:")):
        return []

    def belongs(line: _Line) -> bool:
        is_repeat = line.indent == own.indent and line.content.startswith(own.content[:5])
        return line.indent >= own.indent and not is_repeat and not line.content.startswith(_BREAKS)

    def starts_object(line: _Line) -> bool:
        return line.starts_item and line.indent == own.indent

    above = [own]
    for line in takewhile(belongs, reader.up(at)):
        if starts_object(above[-1]):
            break
        above.append(line)
    below = reader.down(reader.start_of(at))
    next(below)
    return [*reversed(above), *takewhile(lambda line: belongs(line) and not starts_object(line), below)]


class _Reader:
    """Reads lines that are not blank or comments. In a quoted text, `newline` is an escape."""

    def __init__(self, text: bytes, newline: bytes, budget: Budget) -> None:
        self._text, self._newline, self._budget = text, newline, budget
        self._return = newline[:-1] + b"r" if len(newline) > 1 else b"\r"
        # The quote that closes a quoted text has one backslash less than its line break.
        self._quote = re.compile(rb'(?<!\\)\\{0,%d}"' % (len(newline) - 2)) if len(newline) > 1 else None
        self._break = re.compile(rb"(?<!\\)" * (len(newline) > 1) + re.escape(newline) + rb"|\x00|\Z")

    def start_of(self, at: int) -> int:
        found = self._text.rfind(self._newline, 0, at)
        while found > 0 and self._quote and self._text[found - 1 : found] == b"\\":  # an escape inside a value
            self._budget.spend(STEP // 16)
            found = self._text.rfind(self._newline, 0, found)
        self._budget.spend(at - found)
        start = found + len(self._newline) if found >= 0 else 0
        if self._quote:
            start = max((quote.end() for quote in self._quote.finditer(self._text, start, at)), default=start)
        return start

    def up(self, at: int) -> Iterator[_Line]:
        start = self.start_of(at)
        while self._text.endswith(self._newline, 0, start):
            end = start - len(self._newline)
            start = self.start_of(end)
            yield from self._line(start, end)

    def down(self, start: int) -> Iterator[_Line]:
        while found := self._break.search(self._text, start):
            self._budget.spend(found.end() - start)
            closing = self._quote and self._quote.search(self._text, start, found.start())
            yield from self._line(start, closing.start() if closing else found.start())
            if closing or found[0] != self._newline:
                return
            start = found.end()

    def _line(self, start: int, end: int) -> Iterator[_Line]:
        self._budget.spend(STEP // 8)
        margin = _MARGIN.match(self._text, start, end)
        assert margin
        content = self._text[margin.end() : end].removesuffix(self._return).rstrip()
        if self._text.startswith(b"---", margin.start("indent")):
            yield _Line(start, b"---", 0, False)
        elif content and not (content.startswith(b"#") and content[1:2] in b" #"):
            yield _Line(margin.end(), content, len(margin["indent"]), margin["indent"].endswith(b"- "))
