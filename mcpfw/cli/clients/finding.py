"""Which parts of a value are credentials, and which only might be.

Both kinds go to `.env`. Only the first gets a name that makes the daemon block replies that hold the value.
"""

import os
import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from mcpfw.cli.clients.references import HOLE
from mcpfw.config.variables import names_a_secret
from mcpfw.protocol.errors import InspectionError
from mcpfw.scanning.randomness import looks_generated
from mcpfw.scanning.secrets import SecretScanner

_HINTS_AT_A_SECRET = re.compile(
    r"token|secret|key|pass|pwd|(?<![a-z])(?:pw|pat|pin|sig|jwt)(?![a-z])|cred|auth|cookie|session|bearer|private|dsn"
    r"|webhook|licen[sc]e|signature|salt",
    re.IGNORECASE,
)
_DESCRIBES = re.compile(
    r"(?:id|region|version|project|workspace|tenant|org|organi[sz]ation|account|team|user|name|email|type|mode|method"
    r"|model|toolsets|tools|host|port|dir|path|file|url|uri|limit|timeout|tokens)\Z",
    re.IGNORECASE,
)
_SWITCH = re.compile(r"true|false|yes|no|on|off|none|null|0|1|", re.IGNORECASE)
_PATH = re.compile(r"(?:~|\.\.?|\0|/[\w.@ -]+)/[\w.@ /-]*")
_SCHEME = re.compile(r"\s*(?:(?:bearer|basic|token|bot|api-?key)\s+)?", re.IGNORECASE)
_URL = re.compile(r"(?<=\w)://(?:(?P<user>[^\s/:@]*)(?::(?P<password>[^\s/]*|[^\s@]*))?@)?[^\s/?#]*(?P<rest>[^\s\"']*)")
_URL_PART = re.compile(r"[?&#;](?P<name>[^=&#]*)=(?P<value>[^&#]*)|/(?P<step>[^/?#&]*)")
# NAME=value, --name value, Name: value and "name": "value". It only looks ahead, since a value may hold another.
_ASSIGNMENT = re.compile(
    r"""(?<![\w.-])(?=(?:(?P<option>--?[\w.-]++)\s+(?!-)|(?P<name>[\w.-]++)["']?\s*(?:=|:(?!//))\s*)
        (?:"(?P<double>[^"]*)"|'(?P<single>[^']*)'|(?P<bare>(?i:(?:bearer|basic|token)\ +)?[^\s;&,"']+)))""",
    re.VERBOSE,
)
_WHOLE_ASSIGNMENT = re.compile(r"([\w.-]++)(?:=|:(?!//) ?)(.*)", re.DOTALL)
_LONG_WORD = re.compile(r"[A-Za-z0-9_+=~.-]{20,}")


class Secret(NamedTuple):
    start: int
    end: int
    is_certain: bool


def secrets_in(text: str, name: str = "") -> list[Secret]:
    """In order, and apart from each other. `name` is the variable, header or option that has `text` as its value."""
    merged: list[Secret] = []
    for found in sorted([*_by_name(name, text, 0), *_in_urls(text), *_in_assignments(text), *_by_scanner(text)]):
        if merged and found.start < merged[-1].end:
            last = merged.pop()
            found = Secret(last.start, max(last.end, found.end), last.is_certain or found.is_certain)
        merged.append(found)
    return merged


def secrets_in_argument(text: str, previous: str) -> list[Secret]:
    """An argument is the value of the option before it, or has a name of its own, which takes all that follows."""
    named = _WHOLE_ASSIGNMENT.fullmatch(text)
    if named and _HINTS_AT_A_SECRET.search(named[1]) and not names_a_secret(previous):
        return [Secret(s.start + named.start(2), s.end + named.start(2), s[2]) for s in secrets_in(named[2], named[1])]
    is_value = re.fullmatch(r"--?[\w.-]+", previous) and not text.startswith("--")
    return secrets_in(text, previous if is_value else "")


def _by_name(name: str, value: str, offset: int) -> Iterator[Secret]:
    scheme = _SCHEME.match(value)
    start = scheme.end() if scheme else 0
    rest = value[start:].rstrip()
    if _SWITCH.fullmatch(rest) or _is_path(rest) or name.startswith("--no-"):
        return
    is_certain = names_a_secret(name) or bool(value[:start].strip() and looks_generated(rest))
    # Without a name, it may as well be a package or an image with its version.
    is_random = _is_long_and_random(rest) if name[:1] in ("", "-") else looks_generated(rest)
    might_be = not _DESCRIBES.search(name) and (is_random or _HINTS_AT_A_SECRET.search(name))
    if is_certain or might_be:
        yield Secret(offset + start, offset + start + len(rest), is_certain)


def _in_urls(text: str) -> Iterator[Secret]:
    for url in _URL.finditer(text):
        if url["password"]:
            yield Secret(*url.span("password"), True)
        if url["user"] and _is_long_and_random(url["user"]):
            yield Secret(*url.span("user"), True)
        for part in _URL_PART.finditer(text, *url.span("rest")):
            if part["value"]:
                yield from _by_name(part["name"], part["value"], part.start("value"))
            elif part["step"] and _is_long_and_random(part["step"]):  # some hosted servers have the key in the path
                yield Secret(*part.span("step"), False)


def _in_assignments(text: str) -> Iterator[Secret]:
    for found in _ASSIGNMENT.finditer(text):
        name, group = found["option"] or found["name"], found.lastgroup or ""
        if _HINTS_AT_A_SECRET.search(name) and not re.search(r"://[^\s/]*\Z", text[: found.start()]):
            yield from _by_name(name, found[group], found.start(group))


def _by_scanner(text: str) -> Iterator[Secret]:
    raw = text.replace(HOLE, " ").encode()
    try:
        spans = [finding.span or (0, len(raw)) for finding in _scanner().scan_text(raw)]
    except InspectionError:
        spans = [(0, len(raw))]
    for span in spans:
        start, end = (len(raw[:at].decode(errors="ignore")) for at in span)
        if "-----BEGIN" in text:  # a key's find is only its first line
            start, end = 0, len(text)
        scheme = _SCHEME.match(text, start, end)
        yield Secret(scheme.end() if scheme else start, end, True)


def _is_path(value: str) -> bool:
    """A key in Base64 may have the form of a path too."""
    may_be_a_key = re.fullmatch(r"/[A-Za-z0-9/]{20,}", value) and looks_generated(value) and not value.islower()
    return _PATH.fullmatch(value) is not None and (not may_be_a_key or os.path.lexists(value))


def _is_long_and_random(word: str) -> bool:
    """Unlike a package's name, in which each part is a word or is short, such as s3 and k8s."""
    return _LONG_WORD.fullmatch(word) is not None and any(map(looks_generated, re.split(r"[\W_]", word)))


@cache
def _scanner() -> SecretScanner:
    return SecretScanner()
