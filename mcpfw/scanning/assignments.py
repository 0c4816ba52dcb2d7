"""Literal secrets in the lines of `.env`, YAML and INI files. Code that names or passes a secret has none."""

import re
from collections.abc import Iterator

from mcpfw.scanning.budget import STEP, Budget
from mcpfw.scanning.detectors import Span
from mcpfw.scanning.extents import Extent, opening_quote, read_on
from mcpfw.scanning.names import SENSITIVE_NAME, is_about_paging
from mcpfw.scanning.randomness import looks_generated
from mcpfw.scanning.values import is_disguised, is_literal

_OTHER_NAME = rb"token|[_.-](?:pass|pwd)|(?:access|encryption|signing|master|license|app)[_.-]?key|key_base"
_QUOTE = rb"""(?:\\*["'])?"""
_FIRST = rb"""[^\s"'\\=:$<{]"""
_HEAD = rb"(?i:%b|%b)[ \t]*[=:][ \t]*%b" % (SENSITIVE_NAME.encode(), _OTHER_NAME, _QUOTE)
# A chosen value has a digit or a capital. Hyperscan reads up to the first, so `password = args.password` is no hit.
_UP_TO_MIXED = rb"""(?:[^\s"'\\=:$<{A-Z0-9](?:[^\x00-\x20"'\\A-Z0-9]|\\[^\x00-\x20"'\\A-Z0-9nrt])*\\?)?[A-Z0-9]"""
_VARIABLE = rb"""(?:%b|[_.-](?:PASS|PWD))=%b%b""" % (SENSITIVE_NAME.upper().encode(), _QUOTE, _FIRST)
_HEADS = re.compile(rb"%b(?=%b)" % (_HEAD, _FIRST))
_REST = re.compile(rb"%b|." % _UP_TO_MIXED)
_RUN = re.compile(rb"""[^\x00-\x20"']*""")
_LONE_WORD = re.compile(rb"""[^\x00-\x20"'`\\=:]{1,255}+(?![^\x00-\x20])""")
_NAME_AT_END = re.compile(
    rb"(?<![\w.-])(?P<name>[\w.-]++)(?P<sign>[ \t]{0,16}[=:][ \t]{0,16})(?:\\{0,15}[\"'])?[^\s\"']\Z"
)
_SENSITIVE = re.compile(rb"(?:%b|[_.-](?:pass|pwd))\Z" % SENSITIVE_NAME.encode(), re.IGNORECASE)
_NOT_A_CREDENTIAL = re.compile(
    rb"(?:page|next|continuation|sync|progress|cursor|csrf|xsrf|client|idempotency|lock|resum\w+|key).?token\Z"
    rb"|(?:existing|tls|pull).?secret\Z|public|publishable|hashed",
    re.IGNORECASE,
)
# Before the name: a line's start, then perhaps a line number or a file's name, a diff's or a list's mark, `export`.
_LINE_START = re.compile(
    rb"""(?:\A|[\x00-\x08\n\r"'\x80-\xff]|\\[nr]|\[\d*m)(?:[ \t]*\d+(?:\t|\\+t|[:|])|[\w./-]+:(?:\d+:)?)?"""
    rb"(?:[ \t+#>-]|\\+t)*+(?:export |ENV |set )?\Z"
)
_ESCAPED_BREAK = re.compile(rb"\\[nrt]")
_VALUE = re.compile(
    rb"""(?P<quote>\\{0,15}["'])(?P<quoted>(?:[^\x00-\x1f"'\\]|\\(?![\\nr"'])){1,1024}+)(?P=quote)"""
    rb"""|(?P<bare>(?:[^\x00-\x20"'`\\]|\\(?![\\nrt"'])){1,4096}+)"""
)
LINE_END = re.compile(rb"""[ \t]{0,64}+(?:\Z|[\x00-\x1f#]|\\++[nr]|\\*+["'](?!\w))|[ \t]{1,64}+;""")
_DIGIT, _LETTER = re.compile("[0-9]"), re.compile("[A-Za-z]")
_ARGUMENT = re.compile(r"[,;()\]]\Z|\A(?:self|this|settings|config)\.")  # of a call that spans lines
_OPAQUE = re.compile(r"[\w+/=.:|~-]{16,}")
_CODE = re.compile(
    r"""[\w.]*[(\[<].*[])>,(\[] | .*[,;({] | [\w.]+\{\} | [a-z_]\w*\.[a-z_][\w.]*[(\[].*
    | [&*!@][\w.]+ | [A-Za-z_]\w*(?:(?:\??\.|->|::)[A-Za-z_]\w*)+
    | _*[a-z]+\d{0,3}(?:[_-]+[a-z]+\d{0,3})+ | _*[A-Z]+\d{0,3}(?:_+[A-Z]+\d{0,3})+
    | (?i:\w*(?:key|token|secret|password|passwd|array|bytes|buffer|string|type)\d?)
    | [a-z]{2,}(?:[A-Z][a-z]{2,}|I[dns]|To|Of|Or|By)+
    | \d{4}-\d\d-\d\dT[\d:.+Z-]+ | (?:u?int|bytes|[ui])(?:8|16|32|64|128|256)""",
    re.VERBOSE,
)

# What may still belong to a bare value: more words on its line, or more lines of Base64.
_MORE_WORDS = re.compile(rb"""(?:[ \t]++(?![#;])(?:[^\x00-\x20"'`\\]|\\(?![\\nrt"']))++)*+""")
_NEXT_LINE = rb"""(?:\r?\n|(?:\\++r)?\\++n)[ \t]*+[A-Za-z0-9+/]{%d,}+={0,2}(?=[\r\n]|\\++[nr]|\\*+["']|\Z)"""
_MORE_LINES = re.compile(rb"(?:(?:%b)++(?:%b)?)?" % (_NEXT_LINE % 16, _NEXT_LINE % 1))
_SHORTEST_WRAPPED = 32
# The value was too long to read, or has a quote or an escaped backslash in it.
_GOES_ON = re.compile(
    rb"""[^\x00-\x20"'`\\]|\\{2,64}+[^\s\\nrt"']|(?:\\{0,64}+["'`]){1,5}+[^\x00-\x20,;:.*/)\]}<>\\"'`]"""
)


def value_end(text: bytes, span: Span) -> int | None:
    start = span[0]
    end: int | None = span[1]
    if not opening_quote(text, start):
        # Amid a line, as in a command, the next word is no part of the value.
        head = _NAME_AT_END.search(text, _line_from(text, start - 127, start), start + 1)
        if head and starts_line(text, _name_start(text, head)):
            end = read_on(_MORE_WORDS, text, span[1])
        if end == span[1] and end - start >= _SHORTEST_WRAPPED:
            end = read_on(_MORE_LINES, text, end)
    return None if end is None or _GOES_ON.match(text, end) else end


class Assignment:
    name = "secret_assignment"
    signal = "sensitive_key"
    extent = Extent(value_end)
    pattern = b"%b%b|%b" % (_HEAD, _UP_TO_MIXED, _VARIABLE)

    def confirm(self, text: bytes, end: int, budget: Budget) -> Iterator[Span]:
        if _is_code_after_space(text, end):
            return
        run = _RUN.match(text[max(0, end - 256) : end][::-1])
        assert run
        budget.spend(run.end())
        heads = _HEADS.finditer(text, _line_from(text, end - run.end() - 64, end), end)
        for number, start in enumerate(head.end() for head in heads if _REST.fullmatch(text, head.end(), end)):
            budget.spend(STEP if number else 0)
            yield from self._value(text, start + 1, budget)

    def _value(self, text: bytes, end: int, budget: Budget) -> Iterator[Span]:
        """For a value whose first character ends at `end`."""
        head = _NAME_AT_END.search(text, _line_from(text, end - 128, end), end)
        value = head and _VALUE.match(text, head.end("sign"))
        if not head or not value:
            return
        budget.spend(len(value[0]))
        start = _name_start(text, head)
        name, part = text[start : head.end("name")], "quoted" if value["quote"] else "bare"
        literal = value[part].decode(errors="replace")
        variable = name.isupper() and head["sign"] == b"="
        chosen = is_chosen(literal)
        if not (chosen or variable) or _NOT_A_CREDENTIAL.search(name) or not is_literal(literal, name.decode()):
            return
        budget.spend(STEP)
        whole_line = bool(LINE_END.match(text, value.end()) and starts_line(text, start))
        if not _SENSITIVE.search(name):
            found = (whole_line or variable) and bool(_OPAQUE.fullmatch(literal)) and chosen
            found = found and not is_about_paging(name.decode())
        elif variable:
            found = chosen or (whole_line and len(literal) >= 6 and not _ARGUMENT.search(literal))
        else:
            found = whole_line
        if found:
            yield value.span(part)


def _name_start(text: bytes, head: re.Match[bytes]) -> int:
    """Past the letter of an escaped line break, which reads as a part of the name."""
    return head.start() + bool(head.start() and _ESCAPED_BREAK.match(text, head.start() - 1))


def starts_line(text: bytes, at: int) -> bool:
    return _LINE_START.search(text[max(0, at - 96) : at]) is not None


def _is_code_after_space(text: bytes, end: int) -> bool:
    """The usual hit in source, `secret = sha256(key)`: the word at `end` is the whole value, and nobody chose it."""
    start = text.rfind(b" ", max(0, end - 256), end) + 1
    word = _LONE_WORD.match(text, start) if start else None
    return word is not None and word.end() >= end and not is_chosen(word[0].decode(errors="replace"))


def _line_from(text: bytes, earliest: int, end: int) -> int:
    """Where to search from for what cannot span lines."""
    earliest = max(0, earliest)
    return max(earliest, text.rfind(b"\n", earliest, end))


def is_chosen(value: str) -> bool:
    """Made up by a person or a generator, as against a word, a name or an expression."""
    word = value[:256]
    if _OPAQUE.fullmatch(word) and "." not in word and is_disguised(word):
        return True
    if len(word) < 6 or " " in word or _CODE.fullmatch(word):
        return False
    return looks_generated(word) or bool(_DIGIT.search(word) and _LETTER.search(word))
