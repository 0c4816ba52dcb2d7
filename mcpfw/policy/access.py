"""The allow and deny lists for resources and prompts."""

import posixpath
import re
import stringprep
from collections.abc import Iterable, Iterator
from urllib.parse import unquote

from mcpfw.policy.patterns import MAX_DECODINGS, Globs
from mcpfw.policy.unicode import fold, folded_paths, normalized, without_ignored
from mcpfw.policy.windows import windows_reading
from mcpfw.protocol.urls import DEFAULT_PORTS, resolved_segments

_URI = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*:)?(//[^/?#]*)?([^?#]*)(.*)", re.DOTALL)
_DROPPED = str.maketrans({"\t": None, "\r": None, "\n": None, "\\": "/"})  # as URL parsers read them
_BLANKS = "".join(map(chr, range(33)))
_DEFAULT_PORTS = {f"{scheme}:": str(port) for scheme, port in DEFAULT_PORTS.items()}
_SEGMENT_END = re.compile("[/?#:=]")


class NameLists:
    """An allow list, once given, denies the rest."""

    def __init__(self, section: str, allow: Iterable[str] | None, deny: Iterable[str]) -> None:
        self.section = section
        self.allow = None if allow is None else Globs(allow)
        self.deny = Globs(deny)
        self.restricts = self.allow is not None or bool(self.deny)

    def denial(self, name: object) -> str | None:
        """The part of the policy that denies it, if any does."""
        if not self.restricts:
            return None
        if not isinstance(name, str):
            return f"{self.section}: not a string"
        if pattern := self._denied_by(name):
            return f"{self.section}.deny: {pattern}"
        return None if self.allow is None or self._allowed(name, self.allow) else f"{self.section}.allow: no match"

    def _denied_by(self, name: str) -> str | None:
        return self.deny.match_name(name)

    def _allowed(self, name: str, allow: Globs) -> bool:
        return allow.match(name) is not None


class UriLists(NameLists):
    """A URI is denied if any reading of it is, and allowed only if none leads out of the allow list."""

    def __init__(self, section: str, allow: Iterable[str] | None, deny: Iterable[str]) -> None:
        super().__init__(section, allow, deny)
        self._written: dict[str, str] = {}
        for pattern in self.deny.patterns:
            *_, decoded = _decodings(pattern)
            folded = fold(decoded)
            plain = _flat(_plain_host(folded)) if _parts(folded)[0] in _DEFAULT_PORTS else _flat(folded)
            for form in (fold(pattern), _flat(folded), plain):
                self._written[form] = self._written[form.removesuffix("/*")] = pattern
        self._folded = Globs(self._written)
        self._allowed_forms = Globs(_resolved(text) for p in (allow or ()) for text in _decodings(p))

    def denial(self, name: object) -> str | None:
        if self.restricts and isinstance(name, str):
            *_, decoded = _decodings(name)
            if unquote(decoded) != decoded:
                return f"{self.section}: encoded too many times"
        return super().denial(name)

    def _denied_by(self, name: str) -> str | None:
        spellings = (folded for text in _decodings(name) for folded in folded_paths(text))
        for folded in spellings if self.deny else ():
            for cut in {folded, re.split("[?#\0]", folded, maxsplit=1)[0]}:
                readings = (cut, _resolved(cut), _plain_host(cut), _plain_host(_as_url(cut)))
                for form in {cut, *map(_flat, readings), *_on_windows(readings)}:
                    if found := self._folded.match(without_ignored(form)):
                        return self._written[found]
        return None

    def _allowed(self, name: str, allow: Globs) -> bool:
        return all(self._allowed_forms.match(_resolved(text)) and not _climbs(text) for text in _decodings(name))


def _decodings(text: str) -> Iterator[str]:
    for _ in range(MAX_DECODINGS + 1):
        yield text.strip(_BLANKS).translate(_DROPPED)
        if (decoded := unquote(text)) == text:
            return
        text = decoded


def _parts(uri: str) -> tuple[str, ...]:
    """Scheme, authority, path and the rest."""
    found = _URI.match(uri)
    return found.groups("") if found else ("", "", uri, "")


def _climbs(uri: str) -> bool:
    # Servers disagree on where `..` leads, such as after `//` or `?`, so it is never known to stay inside.
    if (folded := fold(uri)).startswith("file:"):  # a file system may ignore a part of the segment
        return any(segment.rstrip(" ") == ".." for segment in _SEGMENT_END.split(folded))
    return ".." in _SEGMENT_END.split(uri)


def _resolved(uri: str) -> str:
    scheme, authority, path, rest = _parts(uri)
    if path.startswith("/"):
        path = posixpath.normpath("/" + path.lstrip("/")).rstrip("/") + "/" * path.endswith("/")
    return scheme.lower() + authority + path + rest


def _flat(uri: str) -> str:
    """As read by a server that cuts the scheme off, and takes the rest for a path."""
    scheme = _parts(uri)[0]
    rest = uri[len(scheme) :]
    return scheme + posixpath.normpath("/" + rest.lstrip("/")) if scheme else posixpath.normpath(rest)


def _on_windows(uris: Iterable[str]) -> Iterator[str]:
    """The `file:` URIs among them as Windows reads their paths, with the drive and without."""
    for uri in set(uris):
        if uri.startswith("file:") and (reading := windows_reading(uri.removeprefix("file:"))):
            drive, path = reading
            flat = _flat(f"file:{path}")
            yield from (flat, _flat(f"file:{drive}{flat.removeprefix('file:')}"))


def _as_url(uri: str) -> str:
    """As the URL Standard reads it: any slashes before a web host, and `..` undoes an empty segment too."""
    scheme = _parts(uri)[0]
    if scheme in _DEFAULT_PORTS:
        uri = f"{scheme}//{uri[len(scheme) :].lstrip('/')}"
    scheme, authority, path, rest = _parts(uri)
    if not authority.isascii():
        kept = "".join(c for c in authority if not stringprep.in_table_b1(c))
        authority = normalized(kept, "NFKC").casefold().replace("\u3002", ".")
    first, *segments = path.split("/")
    return scheme + authority + "/".join([first, *resolved_segments(segments)]) + rest


def _plain_host(uri: str) -> str:
    scheme, authority, path, rest = _parts(_resolved(uri))
    host = authority[2:].rpartition("@")[2]
    name, colon, port = host.rpartition(":")
    if colon and port.lstrip("0") in ("", _DEFAULT_PORTS.get(scheme)):
        host = name
    return f"{scheme}//{'' if scheme == 'file:' else host.rstrip('.')}{path}{rest}"
