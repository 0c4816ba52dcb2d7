"""A credential that its issuer marks with a prefix."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from mcpfw.scanning.budget import Budget
from mcpfw.scanning.detectors import REACH, WORD_START, Span
from mcpfw.scanning.extents import WHOLE, WHOLE_BASE64, Extent
from mcpfw.scanning.randomness import is_random

_ALPHABETS = {"@a": "[A-Za-z0-9]", "@b": "[A-Za-z0-9+/]", "@u": r"[\w-]", "@h": "[0-9a-fA-F]", "@l": "[a-z0-9]"}
_UUID = "@h{8}-@h{4}-@h{4}-@h{4}-@h{12}"
_FIRST_RUN = re.compile(rb"(\[[^]]+\])\{(\d+)")
_GLANCE = 12  # hyperscan reads this much of a body, since long repeats are slow to compile
_UNMISTAKABLE = re.compile(rb"gh\[|github_pat")  # counts even when glued to the word before it
_BEFORE = re.compile(WORD_START + rb"\Z")
_AMID_BASE64 = re.compile(rb"[A-Za-z0-9+/]{47}[+/]\Z")
# A line of wrapped Base64, or more of it on the same line.
_BASE64_LINE = rb"(?=[A-Za-z0-9]*+[+/])[A-Za-z0-9+/]{60,76}"
_BASE64_BEFORE = re.compile(rb"(?<![A-Za-z0-9+/])%b(?:\s|\\++[rn])++\Z" % _BASE64_LINE)
_BASE64_AFTER = re.compile(rb"[+/][A-Za-z0-9+/]{8}|(?:\s|\\{1,8}+[rn]){1,32}+%b" % _BASE64_LINE)
_COUNT = re.compile(r"\{(\d+)")
_PLAIN_BODY = re.compile(r"(?:(?:@[aulh]|\[A-Z0-9\]|\[0-9\])\{[\d,]+\}[_-]?)+")
_SHORTEST_LOOSE = 20
FILLER = re.compile(rb"(?i:example|placeholder|redacted|your[_-]|x{6,})|0{12,}")
_WORDS = re.compile(rb"[a-z]+(?:[_-]+[a-z]+){2,}|[A-Z]+(?:[_-]+[A-Z]+){2,}")


def _expanded(shorthand: str) -> bytes:
    return re.sub("@.", lambda name: _ALPHABETS[name[0]], shorthand.replace("@uuid", _UUID)).encode()


@dataclass(frozen=True)
class Token:
    name: str
    signal: str
    prefix: str
    body: str  # starts with a counted run; only the last run may be unbounded, so a miss reads little
    extent: Extent
    # For a prefix that ordinary text has too: what the body must pass, besides being random.
    check: Callable[[bytes], bool] | None = None

    @cached_property
    def pattern(self) -> bytes:
        # A common prefix has many hits inside words. Where it is no literal, that test would triple the scan's time.
        return (WORD_START if self.check and not self.prefix.startswith("[") else b"") + self._head

    @cached_property
    def _head(self) -> bytes:
        run = _FIRST_RUN.match(_expanded(self.body))
        assert run
        alphabet = _expanded("@a") if self._loose_body and not self.body.startswith("@u") else run[1]
        glance = 2 * _GLANCE if self.check else _GLANCE
        return b"%b%b{%d}" % (_expanded(self.prefix), alphabet, min(int(run[2]), glance))

    @cached_property
    def _loose_body(self) -> str | None:
        """Providers change lengths and alphabets without notice. After a clear prefix, any long random body counts."""
        if self.check or not self.prefix.endswith(("_", "-")) or not _PLAIN_BODY.fullmatch(self.body):
            return None
        usual = sum(map(int, _COUNT.findall(self.body)))
        return f"@u{{{max(_SHORTEST_LOOSE, 3 * usual // 4)},}}"

    @cached_property
    def _expressions(self) -> tuple[re.Pattern[bytes], re.Pattern[bytes]]:
        return re.compile(self._head + rb"\Z"), self._whole(self.body)

    @cached_property
    def _loosely(self) -> re.Pattern[bytes] | None:
        return self._whole(self._loose_body) if self._loose_body else None

    def _whole(self, body: str) -> re.Pattern[bytes]:
        return re.compile(b"%b(?P<body>%b)(?![A-Za-z0-9])" % (_expanded(self.prefix), _expanded(body)))

    def confirm(self, text: bytes, end: int, budget: Budget) -> Iterator[Span]:
        heads, wholes = self._expressions
        head = heads.search(text, max(0, end - REACH), end)
        if not head:
            return
        before = text[max(0, head.start() - 48) : head.start()]
        if not (_UNMISTAKABLE.match(self.pattern) or _BEFORE.search(before[-12:])):
            return
        token = wholes.match(text, head.start())
        if not token and self._loosely:
            token = self._loosely.match(text, head.start())
        if not token:
            return
        budget.spend(len(token[0]))
        body = FILLER.sub(b"", token["body"])  # taken out, not just noticed, so that adding it hides nothing
        if not token.re.match(text[token.start() : token.start("body")] + body) or _WORDS.fullmatch(token["body"]):
            return
        if token[0].isalnum() and _AMID_BASE64.match(before):
            return
        if token.re is not wholes and self.body.startswith(("@a", "@u")) and (body.islower() or body.isupper()):
            return  # an id in hexadecimal or Base32, whose prefix happens to be the same
        if (self.check or token.re is not wholes) and not is_random(body.decode(), min(len(body) // 2, 14)):
            return
        if not self.check or (self.check(body) and not _is_in_base64(text, token)):
            yield token.span()


def _is_in_base64(text: bytes, token: re.Match[bytes]) -> bool:
    start, end = token.span()
    if not token[0].isalnum():
        return False
    return bool(_BASE64_AFTER.match(text, end, end + 256) or _BASE64_BEFORE.search(text[max(0, start - 128) : start]))


def tokens(
    signal: str, rows: str, extents: Mapping[str, Extent], checks: Mapping[str, Callable[[bytes], bool]]
) -> list[Token]:
    """Each row holds a name, a prefix and a body. A token that `extents` does not name is the whole secret."""
    found = []
    for name, prefix, body in map(str.split, rows.strip().splitlines()):
        extent = extents.get(name, WHOLE_BASE64 if b"+/" in _expanded(body) else WHOLE)
        found.append(Token(name, signal, prefix, body, extent, checks.get(name)))
    return found
