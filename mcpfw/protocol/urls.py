"""The parts of a URL that an agent sent. A URL on whose host or path clients would disagree is refused."""

import re
import string
from collections.abc import Iterable
from typing import NamedTuple
from urllib.parse import quote

from mcpfw.protocol.hosts import read_host

MAX_URL_LENGTH = 8192
DEFAULT_PORTS = {"http": 80, "https": 443, "ws": 80, "wss": 443, "ftp": 21}

_URL = re.compile(
    r"""(?P<scheme>[A-Za-z][A-Za-z0-9+.-]*+)://
        (?P<host>\[[^\]/?\#]*+\]|[^:/?\#]*+) (?::(?P<port>[0-9]{0,5}+))?
        (?P<path>/[^?\#]*+)? (?:\?(?P<query>[^\#]*+))? (?:\#(?P<fragment>.*+))?""",
    re.VERBOSE,
)
_ESCAPE = re.compile("%[0-9A-Fa-f]{2}")
_UNRESERVED = {f"%{ord(character):02X}": character for character in string.ascii_letters + string.digits + "-_~"}
_STRAY_PERCENT = re.compile("%(?![0-9A-Fa-f]{2})")
# An encoded dot, slash, backslash or control character; or `..;`, which Java servers take for `..`.
_UNCLEAR_PATH = re.compile(r"%(?:25)*+(?:2e|2f|5c)|%[01]|%7f|%c[01]|/\.\.?(?:;|%3b)", re.IGNORECASE)


class Url(NamedTuple):
    scheme: str
    host: str  # empty in a `file:` URL
    port: int | None  # the scheme's default if none is written; None if that is not known
    path: str  # starts with `/`; percent-encoded in one way only, and without dot segments
    query: str  # as written, without the `?`
    fragment: str  # as written, without the `#`


def read_url(text: str) -> Url:
    """Raises `ValueError` with the reason, which never quotes the URL."""
    if len(text) > MAX_URL_LENGTH:
        raise ValueError(f"the URL has more than {MAX_URL_LENGTH} characters")
    if not text.isprintable() or " " in text or "\\" in text:
        raise ValueError("the URL has a space, a backslash or a control character")
    if not (found := _URL.fullmatch(text)):
        raise ValueError("the URL is not of the form scheme://host:port/path")
    scheme, host, port, path, query, fragment = found.groups("")
    if not path and "@" in text:  # older clients look for the host after an `@`, even past a `?` or `#`
        raise ValueError("the URL has an @ and no path")
    scheme = scheme.lower()
    if scheme != "file":
        return Url(scheme, read_host(host), _port(port, scheme), _path(path), query, fragment)
    # Clients disagree on what a host means here, on `C|` as a drive, and on whether `..` can undo a drive.
    if host or found["port"] is not None or path.startswith("//") or "|" in path or ".." in path.split("/"):
        raise ValueError("the file: URL has a host, a | or a .. segment")
    return Url(scheme, "", None, _path(path), query, fragment)


def resolved_segments(segments: Iterable[str]) -> list[str]:
    """Without `.` and `..`. As in the URL Standard, `..` undoes an empty segment too."""
    kept: list[str] = []
    for segment in segments:
        if segment == "..":
            del kept[-1:]
        elif segment != ".":
            kept.append(segment)
    return kept


def _port(written: str, scheme: str) -> int | None:
    if not written:
        return DEFAULT_PORTS.get(scheme)
    if not 0 < int(written) < 65536:
        raise ValueError("the port is out of range")
    return int(written)


def _path(written: str) -> str:
    if _STRAY_PERCENT.search(written):
        raise ValueError("the path has a % that starts no escape")
    path = quote(_ESCAPE.sub(_normal_escape, written), safe="/%!$&'()*+,;=:@")
    if _UNCLEAR_PATH.search(path):
        raise ValueError("the path has an encoded dot, slash or control character, or a ; after a dot segment")
    segments = path.split("/")[1:]
    if ".." in segments and "//" in path:  # a server that merges the slashes first goes up one more level
        raise ValueError("the path has both // and ..")
    kept = resolved_segments(segments)
    if path.endswith(("/.", "/..")):
        kept.append("")
    return "/" + "/".join(kept)


def _normal_escape(found: re.Match[str]) -> str:
    escape = found[0].upper()
    return _UNRESERVED.get(escape, escape)
