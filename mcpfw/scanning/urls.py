"""Passwords in URLs."""

import re
from collections.abc import Iterator

from mcpfw.scanning.budget import Budget
from mcpfw.scanning.detectors import Span
from mcpfw.scanning.extents import followed_by
from mcpfw.scanning.randomness import looks_generated
from mcpfw.scanning.values import is_literal

_USER = rb"""[^\x00-\x20/\\:?#"'<>`]"""
_PASSWORD = rb"""[^\x00-\x20/\\@"'<>`]"""
_LOGIN = re.compile(rb"/(?P<user>%b*+):(?P<password>%b+(?:@%b+)*)@\Z" % (_USER, _PASSWORD, _PASSWORD))
_LAST_PART = re.compile(rb"(?:[\w!$%&*+=.-]{1,64}+@){0,4}")  # people leave an @ in a password unescaped
_OTHER_PART = re.compile(r"\d{1,5}[?#,;].*|pserver:[\w-]+")  # a port and a query; CVS's method and user
_MANUALS_HOST = re.compile(rb"(?:[\w-]{1,63}\.){0,4}example\b|host(?:name)?\b|localhost\b")
_LONGEST = 2048


class UrlPassword:
    name = "url_password"
    signal = "url_password"
    extent = followed_by(rb"(?:@%b*+(?=@))*+" % _PASSWORD)  # a client splits at the last @
    pattern = rb":(?:\\*/){2}%b*:%b+@" % (_USER, _PASSWORD)

    def confirm(self, text: bytes, end: int, budget: Budget) -> Iterator[Span]:
        start = text.rfind(b"/", max(0, end - _LONGEST), end)
        login = _LOGIN.match(text, start, end) if start >= 0 else None
        rest = _LAST_PART.match(text, end)
        if not login or not rest:
            return
        budget.spend(end - start)
        span = login.start("password"), rest.end() - 1
        password = text[slice(*span)].decode(errors="replace")
        if len(password) < 4 or password.encode() == login["user"] or _OTHER_PART.fullmatch(password):
            return
        if is_literal(password) and (looks_generated(password) or not _MANUALS_HOST.match(text, rest.end())):
            yield span
