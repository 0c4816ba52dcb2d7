"""Random values that stand next to a name, anywhere in code, a command or a configuration."""

import re
from collections.abc import Iterator

from mcpfw.scanning.assignments import starts_line, value_end
from mcpfw.scanning.budget import STEP, Budget
from mcpfw.scanning.detectors import Span
from mcpfw.scanning.extents import WHOLE, Extent
from mcpfw.scanning.members import rest_of_string
from mcpfw.scanning.names import has_a_token_as_id, is_public, is_sensitive, may_hold_a_token
from mcpfw.scanning.values import is_token

_PASSWORD = rb"(?i:pass(?:word|wd|phrase)?|pwd|secret)"
_TOKEN = rb"(?i:token|[\w.-]key)"  # `key` alone is the name of any entry
_SPACE = rb"(?:\s|\\+[nrt])*"
# Between a name and a string: `=`, `:`, `:=`, `=>`, `: str =`, `"] =`, `(`, `", `, ` ||`, or a space as in `#define`.
_JOIN = rb"""(?:\\*["']\]?)?(?:[ \t]*(?:(?:: ?&?\w+ ?| string )?=|:=?|=>|[(,]|\|\||\?\?)%b| +)[bru@]?""" % _SPACE
_QUOTE = rb"""\\*["'`]"""
_IN_QUOTES = rb"[!#-&(-\[\]-_a-~]"
_BARE = rb"[\w+/-]"
_ENDINGS = (b"token", b"key", b"secret", b"pass", b"password", b"passwd", b"passphrase", b"pwd")
_NAME = rb"(?<![\w.-])(?P<name>[\w.-]++)(?i:%b)" % b"|".join(b"(?<=%b)" % ending for ending in _ENDINGS)
_QUOTED_HEAD = re.compile(rb"%b(?P<join>%b)(?P<quote>%b)%b++\Z" % (_NAME, _JOIN, _QUOTE, _IN_QUOTES))
_BARE_HEAD = re.compile(rb"%b(?P<join>[ \t]*+[=:][ \t]*+| )%b{16}\Z" % (_NAME, _BARE))
_ESCAPE_BEFORE = re.compile(rb"(?<=\\)(?:[nrt]|u00[0-9a-fA-F]{2})")
_PARENT = re.compile(rb"""(\w{1,32})\\*+["']?: ?\{[^{}]*+\Z""")
_TO_A_SPACE = re.compile(rb"""(?:[^\x00-\x20"'`\\]|\\(?![\\nrt"'])){1,4096}+""")
_TO_A_SEPARATOR = re.compile(rb"""(?:[^\x00-\x20"'`\\&;,<>()\[\]{}]|\\++/){1,4096}+""")
_SEPARATORS = b"&;,<>()[]{}"
_CALL = re.compile(rb"[\w.]++[(\[<]")
_REACH = 192


def _bare_end(text: bytes, span: Span) -> int | None:
    return span[1] if text[span[1] : span[1] + 1] in _SEPARATORS else value_end(text, span)


class QuotedToken:
    name = "quoted_token"
    signal = "sensitive_key"
    extent = WHOLE
    pattern = b"|".join(
        b"%b%b%b%b{%d}" % (name, _JOIN, _QUOTE, _IN_QUOTES, length) for name, length in ((_PASSWORD, 10), (_TOKEN, 14))
    )

    def confirm(self, text: bytes, end: int, budget: Budget) -> Iterator[Span]:
        head = _head(_QUOTED_HEAD, text, end)
        if not head:
            return
        name, join = _name(text, head), head["join"].lstrip(b"\\")
        in_json, sensitive = join[:2] in (b'":', b"':"), is_sensitive(name)
        if sensitive and (in_json or is_public(name)):  # members.py reads JSON
            return
        # In a call or a list, as in `get_token("…")`, the string is more often an id.
        if not sensitive and (b"(" in join or b"," in join or not may_hold_a_token(name, in_json=in_json)):
            return
        string = rest_of_string(head["quote"]).match(text, head.end("quote"))
        assert string
        budget.spend(STEP + len(string[0]))
        value = string[1].replace(b"\\/", b"/").decode(errors="replace")
        is_closed = string.end() > string.end(1)
        if not is_closed or not is_token(value, in_json=in_json, least=10 if sensitive else 14):
            return
        parent = _PARENT.search(text, max(0, head.start() - _REACH), head.start())
        if sensitive or not (parent and has_a_token_as_id(parent[1].decode())):
            yield string.span(1)


class BareToken:
    name = "bare_token"
    signal = "sensitive_key"
    extent = Extent(_bare_end)
    pattern = rb"(?:%b|%b)[ \t]*[=:][ \t]*%b{16}|--[a-z-]*(?:password|secret|token|-key) %b{16}" % (
        _PASSWORD,
        _TOKEN,
        _BARE,
        _BARE,
    )

    def confirm(self, text: bytes, end: int, budget: Budget) -> Iterator[Span]:
        head = _head(_BARE_HEAD, text, end)
        if not head:
            return
        name, start = _name(text, head), head.end("join")
        sensitive = is_sensitive(name)
        if is_public(name) or not (sensitive or may_hold_a_token(name, in_json=False)):
            return
        name_start = head.end("name") - len(name)
        is_variable = name.isupper() and head["join"] == b"="
        is_setting = is_variable or name.startswith("--") or starts_line(text, name_start)
        if not (is_setting or sensitive) or _CALL.match(text, start, start + _REACH):
            return
        in_query = text.endswith((b"?", b"&", b"\\u0026"), 0, name_start)
        value = (_TO_A_SEPARATOR if in_query else _TO_A_SPACE).match(text, start)
        assert value
        budget.spend(STEP + len(value[0]))
        word = value[0].rstrip(b",;)]}")
        is_expression = (
            word != value[0] and head["join"].endswith(b" ") and word.decode(errors="replace").isidentifier()
        )
        if not is_expression and is_token(word.decode(errors="replace")):
            yield start, start + len(word)


def _head(pattern: re.Pattern[bytes], text: bytes, end: int) -> re.Match[bytes] | None:
    """The name and what follows it, up to `end`. The nearest names are tried first, since a search costs more."""
    return pattern.search(text, max(0, end - 48), end) or pattern.search(text, max(0, end - _REACH), end)


def _name(text: bytes, head: re.Match[bytes]) -> str:
    """Without the end of an escape, such as the `n` of a line break, which reads as a part of the name."""
    escape = _ESCAPE_BEFORE.match(text, head.start())
    return text[escape.end() if escape else head.start() : head.end("name")].decode()
