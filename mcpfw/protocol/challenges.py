"""Reading a server's `WWW-Authenticate` headers (RFC 9110 and RFC 6750)."""

import re
from collections.abc import Iterable
from typing import NamedTuple

MAX_SCOPES = 100

# A scheme, or a parameter with its value.
_PART = re.compile(r"""([^\s,="]++)(?:[ \t]*+=[ \t]*+(?:"((?:[^"\\]|\\.)*+)"|([^\s,]*+)))?""")
_ESCAPE = re.compile(r"\\(.)")
_SCOPE = re.compile(r"[!#-\[\]-~]{1,256}")


class Challenge(NamedTuple):
    error: str | None = None
    scopes: tuple[str, ...] = ()
    metadata_url: str | None = None


def bearer_challenge(headers: Iterable[str]) -> Challenge:
    """It is empty if no header has the scheme Bearer."""
    scheme, fields = "", dict[str, str]()
    for header in headers:
        for part in _PART.finditer(header):
            name, quoted, plain = part.groups()
            if quoted is None and plain is None:
                scheme = name.lower()
            elif scheme == "bearer":
                fields.setdefault(name.lower(), plain or _ESCAPE.sub(r"\1", quoted or ""))
    return Challenge(fields.get("error"), scopes_in(fields.get("scope")), fields.get("resource_metadata"))


def scopes_in(text: str | None) -> tuple[str, ...]:
    """Each valid scope once, in order, up to MAX_SCOPES."""
    return tuple(dict.fromkeys(filter(_SCOPE.fullmatch, (text or "").split())))[:MAX_SCOPES]
