"""Secrets that a syntax marks as such: a login on a command line, a header, XML, a connection string, a passphrase."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from mcpfw.scanning.assignments import LINE_END, is_chosen, starts_line
from mcpfw.scanning.budget import STEP, Budget
from mcpfw.scanning.detectors import Span
from mcpfw.scanning.extents import WHOLE, WHOLE_WORD, Extent
from mcpfw.scanning.members import rest_of_string
from mcpfw.scanning.names import is_public, is_sensitive, may_hold_a_token
from mcpfw.scanning.public import is_authorization_id
from mcpfw.scanning.values import is_literal, is_token

_REACH = 192
_ENDING = rb"(?i:pass(?:word|wd|phrase)?|pwd|secret|token|[\w.-]key)"
_PASSWORD = rb"(?i:pass(?:word|wd|phrase)|secret|[_.-]pass)"
_NAME = rb"(?<![\w.-])(?P<name>[\w.-]++)"
_QUOTE = rb"""\\*["']"""
_OPEN = rb"""(?P<quote>\\*+["'])"""
_SPACE = rb"(?:\s|\\+[nrt])+"
_WORD = rb"""(?:[^\x00-\x20"'`\\]|\\(?![\\nrt"']))*+"""
_USER = rb"""[^\x00-\x20"'`\\:]"""
_IN_A_TAG = re.compile(rb"""<[A-Za-z][\w:.-]*+(?:\s|\\++[nrt])(?:[^<>"'(){};]++|"[^"<]*+"|'[^'<]*+')*+\Z""")
_SINGLE_QUOTED = re.compile(rb"((?:[^'\n]++|'')*+)'?")  # YAML doubles a quote inside a string
_NEXT_COMMAND = re.compile(rb"\x00|; |&& |\| |docker")
_TEMPLATE = re.compile(r"[$#%@]\{|\{\{|\{\w*\}|\$\(|%[sd(]|<%|\$[A-Za-z_]+(?: |\Z)|\A\s|\s\Z")
_OTHER_SCHEMES = (b"bearer", b"basic", b"digest", b"aws")  # the first two have detectors, the others send no secret


@dataclass(frozen=True)
class Setting:
    name: str
    signal: str
    pattern: bytes  # for hyperscan; it ends inside the value, or where that starts
    head: bytes  # the same stretch for `re`, with the group `start` where the value starts, and perhaps `quote`
    bare: bytes  # a value that has no quotes
    check: Callable[[str, re.Match[bytes], int], bool]  # given the value, the head, and where the value ends
    extent: Extent = field(kw_only=True, default=WHOLE)

    @cached_property
    def _expressions(self) -> tuple[re.Pattern[bytes], re.Pattern[bytes]]:
        return re.compile(self.head + rb"\Z"), re.compile(self.bare)

    def confirm(self, text: bytes, end: int, budget: Budget) -> Iterator[Span]:
        heads, bare = self._expressions
        head = heads.search(text, max(0, end - _REACH), end)
        if not head:
            return
        start, quote = head.start("start"), head.groupdict().get("quote")
        stop, after = _quoted(text, start, quote) if quote else _bare(text, start, bare)
        budget.spend(STEP // 2 + after - start)
        if (after > stop or not quote) and self.check(text[start:stop].decode(errors="replace"), head, after):
            yield start, stop


def _quoted(text: bytes, start: int, quote: bytes) -> Span:
    """Where a string's content ends, and where its closing quote does."""
    string = (_SINGLE_QUOTED if quote == b"'" else rest_of_string(quote)).match(text, start)
    assert string
    return string.end(1), string.end()


def _bare(text: bytes, start: int, pattern: re.Pattern[bytes]) -> Span:
    value = pattern.match(text, start)
    assert value
    return value.end(), value.end()


def _is_under_its_name(value: str, head: re.Match[bytes], end: int) -> bool:
    name = head["name"].decode()
    if is_public(name) or _TEMPLATE.search(value):
        return False
    if not is_sensitive(name):
        return may_hold_a_token(name, in_json=True) and is_token(value)
    return len(value) >= 6 and is_literal(value, name) and (is_chosen(value) or "pass" in name.lower())


def _is_attribute(value: str, head: re.Match[bytes], end: int) -> bool:
    tag = head.string.rfind(b"<", max(0, head.start() - 1024), head.start())
    return tag >= 0 and bool(_IN_A_TAG.match(head.string, tag, head.start())) and _is_under_its_name(value, head, end)


def _is_element(value: str, head: re.Match[bytes], end: int) -> bool:
    """`<password>` with no closing tag is a placeholder in a manual."""
    return head.string.startswith((b"</", b"<\\/", b"]]>"), end) and _is_under_its_name(value, head, end)


def _is_login_password(value: str, head: re.Match[bytes], end: int) -> bool:
    if len(value) < 4 or value.startswith("//") or value.encode() == head["user"] or head["user"].startswith(b"["):
        return False
    if _TEMPLATE.search(value) or not is_literal(value):
        return False
    # Other commands take a user and a group after `-u`.
    curl = head.string.rfind(b"curl", max(0, head.start() - 512), head.start())
    return is_token(value) or (curl >= 0 and not _NEXT_COMMAND.search(head.string, curl, head.start()))


def _is_header_token(value: str, head: re.Match[bytes], end: int) -> bool:
    scheme = (head["scheme"] or b"").lower()
    return not scheme.startswith(_OTHER_SCHEMES) and is_token(value) and not is_authorization_id(value, "authorization")


def _is_passphrase(value: str, head: re.Match[bytes], end: int) -> bool:
    text, name = head.string, head["name"]
    start = head.start() + (text[head.start() - 1 : head.start()] == b"\\")  # past the letter of an escaped line break
    if not (starts_line(text, start) and LINE_END.match(text, end)) or _TEMPLATE.search(value):
        return False
    return len(value) >= 6 and is_literal(value, name.decode())


SETTINGS = (
    Setting(
        "command_login",
        "basic_credential",
        rb"\s(?:-[a-zA-Z]*u +|-u|--(?:proxy-)?user[ =])(?:%b)?%b+:%b" % (_QUOTE, _USER, _USER),
        rb"\s(?:-[a-zA-Z]*u +|-u|--(?:proxy-)?user[ =])%b?(?P<user>%b++):(?P<start>)." % (_OPEN, _USER),
        _WORD,
        _is_login_password,
    ),
    Setting(  # some APIs take the key as the user's name, with no password
        "command_key",
        "basic_credential",
        rb"\s(?:-u ?|--user[ =])(?:%b)?[\w-]{16,}:" % _QUOTE,
        rb"\s(?:-u ?|--user[ =])(?:%b)?(?P<start>)[\w-]++:" % _QUOTE,
        rb"[\w-]*+",
        lambda value, head, end: is_token(value) and not re.match(rb":[^\s\"'\\]{4}", head.string[end : end + 5]),
    ),
    Setting(
        "authorization_header",
        "bearer_credential",
        rb"(?i:authori[sz]ation)(?:%b\]?)?(?::| ?=>?|,) *(?:%b)?(?:[A-Za-z-]+ +(?:\w+=(?:%b)?)?)?[\w+/.-]{16}"
        % (_QUOTE, _QUOTE, _QUOTE),
        rb"(?i:authori[sz]ation)(?:%b\]?)?(?::| ?=>?|,) *(?:%b)?"
        rb"(?:(?P<scheme>[A-Za-z-]++) +(?:(?i:token|key|apikey)=(?:%b)?)?)?(?P<start>)[\w+/.-]{16}"
        % (_QUOTE, _QUOTE, _QUOTE),
        rb"[\w+/.-]*+=*+",
        _is_header_token,
        extent=WHOLE_WORD,
    ),
    Setting(
        "xml_attribute",
        "sensitive_key",
        rb"""%b=%b[^"'\\]""" % (_ENDING, _QUOTE),
        rb"%b=%b(?P<start>)(?s:.)" % (_NAME, _OPEN),
        b"",
        _is_attribute,
    ),
    Setting(
        "xml_name_and_value",
        "sensitive_key",
        rb"%b%b%b[Vv]alue=%b" % (_ENDING, _QUOTE, _SPACE, _QUOTE),
        rb"%b%b%b[Vv]alue=%b(?P<start>)" % (_NAME, _QUOTE, _SPACE, _OPEN),
        b"",
        _is_under_its_name,
    ),
    Setting(
        "xml_element",
        "sensitive_key",
        rb"%b(?:%b| \w+=[^<>\n]*)?>(?:<!\[CDATA\[)?[^\s<]" % (_ENDING, _QUOTE),
        rb"""(?:<(?:\w+:)?|(?:name|key)=%b)(?P<name>[\w.-]++)(?:%b| (?!name=|key=)\w+=[^<>]*+)?>"""
        rb"""(?:<!\[CDATA\[)?(?P<start>)(?s:.)""" % (_QUOTE, _QUOTE),
        rb"(?<=CDATA\[)(?:[^\]\x00\r\n]|\](?!\]>)){0,4096}+|[^<\x00\r\n]{0,4096}+",
        _is_element,
    ),
    Setting(
        "yaml_name_and_value",
        "sensitive_key",
        rb"""%b(?:%b)?(?:\r?\n|(?:\\+r)?\\+n) +value: +(?:%b)?[^\s"'\\]""" % (_ENDING, _QUOTE, _QUOTE),
        rb"name: (?:%b)?(?P<name>[\w.-]++)(?:%b)?%bvalue: +%b?(?P<start>)[^|>&*!]" % (_QUOTE, _QUOTE, _SPACE, _OPEN),
        rb"%b(?: ++(?![#\r\n\"'`\\])%b)*+" % (_WORD, _WORD),
        _is_under_its_name,
    ),
    Setting(
        "php_constant",
        "sensitive_key",
        rb"(?:PASSWORD|SECRET)%b, ?%b" % (_QUOTE, _QUOTE),
        rb"define\( ?%b(?P<name>\w++)%b, ?%b(?P<start>)" % (_QUOTE, _QUOTE, _OPEN),
        b"",
        _is_under_its_name,
    ),
    Setting(
        "connection_string",
        "sensitive_key",
        rb"""; ?(?i:password|pwd)=[^\s"'\\;]""",
        rb"=[^=;\n]*+; ?(?P<name>(?i:password|pwd))=(?P<start>)(?s:.)",
        rb"""(?:[^\x00-\x1f"'`\\;<]|\\(?![\\nrt"']))*+""",
        lambda value, head, end: is_chosen(value) and is_literal(value),
    ),
    Setting(
        "quoted_passphrase",
        "sensitive_key",
        rb"""%b ?[:=] *%b[^\s"'\\]+(?:'+[a-z]+)? """ % (_PASSWORD, _QUOTE),
        rb"%b ?[:=] *%b(?P<start>)\S++ " % (_NAME, _OPEN),
        b"",
        _is_passphrase,
    ),
)
