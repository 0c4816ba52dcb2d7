"""The policy's globs, over tool names, argument keys and paths."""

import fnmatch
import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any
from urllib.parse import unquote

from mcpfw.policy.prose import without_prose
from mcpfw.policy.unicode import fold, folded_paths, normalized, without_ignored
from mcpfw.policy.windows import windows_reading

MAX_DECODINGS = 3  # rounds of percent-decoding that a path or a URI is given

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+|[^\W_]")
_WILDCARDS = re.compile(r"[*?]|\[.*\]", re.DOTALL)
_KEY_SEPARATORS = str.maketrans("", "", "_-. ")
_FILE_URL = re.compile(r"file:(?://[^/]*)?")
# URL parsers skip control characters at the start, and tabs and line breaks anywhere.
_FILE_SCHEME = re.compile(r"[\0- ]*+" + r"[\t\r\n]*+".join("file:"))
_DRIVE = re.compile(r"\A/*+(?:[?.]/)?[a-z][:|](?=/)")
_ONE_PLAIN_NAME = re.compile(r"\w[^/\\%:|\x00-\x1f]*+(?<! )").fullmatch
_UNC_PREFIX = re.compile(r"\A//[?.]/unc(?=/)")


class Globs:
    """A list of patterns. `match` gives the first that covers the whole text."""

    def __init__(self, patterns: Iterable[str], written: Mapping[str, str] | None = None) -> None:
        """`written` says what a match gives for each pattern, if the policy has it in another form."""
        self.patterns = tuple(patterns)
        self._written = written or {pattern: pattern for pattern in self.patterns}
        self._exact = frozenset(p for p in self.patterns if not any(c in p for c in "*?["))
        self._wild = [p for p in self.patterns if p not in self._exact]
        self._any_wild = re.compile("|".join(map(fnmatch.translate, self._wild)) or "(?!)").match
        # The longest plain text of each. To look for those is far quicker than to try the patterns.
        clues = {max(_WILDCARDS.split(pattern), key=len) for pattern in self._wild}
        self._has_clue = re.compile("|".join(map(re.escape, sorted(clues)))).search

    def __bool__(self) -> bool:
        return bool(self.patterns)

    def match(self, text: str) -> str | None:
        if text in self._exact:
            return self._written[text]
        if not self._has_clue(text) or not self._any_wild(text):
            return None
        return self._written[next(p for p in self._wild if fnmatch.fnmatchcase(text, p))]

    def match_name(self, name: str) -> str | None:
        """As `match`, but in any spelling of the name. For lists that restrict: one that allows must not widen."""
        if found := self._match_in_any_case(name):
            return found
        composed = normalized(name)
        if self._composed is None and composed == name:
            return None
        return (self._composed or self)._match_in_any_case(composed)

    def _match_in_any_case(self, name: str) -> str | None:
        return self.match(name) or self.match(name.lower()) or self.match(snake_case(name))

    @cached_property
    def _composed(self) -> "Globs | None":
        """The patterns in NFC, unless they are so already."""
        written = {normalized(pattern): self._written[pattern] for pattern in self.patterns}
        return None if tuple(written) == self.patterns else Globs(written, written)


def snake_case(name: str) -> str:
    """`sendEmail`, `API-delete-a-block` and `repo.Create` as lower-case words with `_` between them."""
    return "_".join(_WORD.findall(name)).lower()


def fold_key(key: str) -> str:
    """One form for `api_key`, `apiKey` and `API-KEY`."""
    return fold(key).translate(_KEY_SEPARATORS)


class PathGlobs:
    """Path patterns, tried on each way in which a server might read a string as a path."""

    def __init__(self, entries: Iterable[str | Mapping[str, Any]]) -> None:
        """An entry is a pattern, or a `pattern` with the patterns in `except` that it leaves out."""
        entries = list(entries)
        self._globs = _path_globs(entry for entry in entries if isinstance(entry, str))
        self._with_exceptions = [
            (_path_globs([entry["pattern"]]), _path_globs(entry.get("except", ())))
            for entry in entries
            if not isinstance(entry, str)
        ]
        self.patterns = tuple(entry if isinstance(entry, str) else entry["pattern"] for entry in entries)

    def match(self, text: str) -> str | None:
        if text.isascii() and _ONE_PLAIN_NAME(text):  # most arguments; these are all of its readings
            name = text.lower()
            paths: Iterable[str] = ("/" + name, name)
            if name[-1] == ".":
                paths = (*paths, *_trimmed_forms(name.rstrip(". ")))
        else:
            paths = _readings(text) if self.patterns else ()
        for path in paths:
            if found := self._globs.match(path):
                return found
            for globs, exceptions in self._with_exceptions:
                if (found := globs.match(path)) and not exceptions.match(path):
                    return found
        return None


def _path_globs(patterns: Iterable[str]) -> Globs:
    written: dict[str, str] = {}
    for pattern in patterns:
        folded = _normal_pattern(pattern)
        written[folded] = pattern
        if folded.endswith("/*"):
            written[folded[:-2]] = pattern
    return Globs(written, written)


def _normal_pattern(pattern: str) -> str:
    """A pattern is tried on normal forms only, so in any other form it would protect nothing."""
    folded = _UNC_PREFIX.sub("", fold(pattern).replace("\\", "/"))
    if url := _FILE_URL.match(folded):
        folded = folded[url.end() :] or "/"
    folded = re.sub("/+", "/", _DRIVE.sub("", folded))
    if folded.startswith("~/"):  # the server's home folder could be anywhere
        folded = "*" + folded[1:]
    return posixpath.normpath(folded + "*" if folded.endswith("/") else folded)


def _readings(text: str) -> Iterator[str]:
    for spelling in map(str.strip, path_spellings(without_prose(text))):
        for path in dict.fromkeys((spelling, spelling.partition("\0")[0])):
            yield from map(without_ignored, dict.fromkeys(_normal_forms(path)))


def path_spellings(text: str) -> Iterator[str]:
    """Folded and with forward slashes, as it stands and after each round of percent-decoding."""
    for _ in range(MAX_DECODINGS + 1):
        for spelling in folded_paths(text):
            yield spelling.replace("\\", "/")
        if "%" not in text or (decoded := unquote(text)) == text:
            return
        text = decoded


def _normal_forms(path: str) -> Iterator[str]:
    for reading in (*file_url_readings(path), path):
        yield from _plain_forms(reading)


def file_url_readings(path: str) -> Iterator[str]:
    """If this spelling is a `file:` URL, each path that a server might take from it."""
    if scheme := _FILE_SCHEME.match(path):
        url = re.split("[?#]", re.sub("[\t\r\n]", "", path[scheme.end() :]), maxsplit=1)[0]
        rest = path[scheme.end() :]  # as read by a server that only cuts the scheme off
        yield from dict.fromkeys((_FILE_URL.sub("", "file:" + url, count=1), url, rest))


def _plain_forms(path: str) -> Iterator[str]:
    whole = path
    if drive := _DRIVE.match(path):
        path = path[drive.end() :]
    forms = _resolved(path)
    if "\n" not in forms[0]:
        yield from forms
        if on_windows := windows_reading(whole):
            yield from _trimmed_forms(on_windows[1])
        return
    # Text of several lines is no path, though a line of it can be one. Prose that mentions a path passes.
    for line in dict.fromkeys(map(str.strip, path.split("\n"))):
        if "/" in line and " " not in line:
            yield from _normal_forms(line)


def _trimmed_forms(path: str) -> tuple[str, ...]:
    """For what Windows leaves of a path. A bare word is not tried from the root: "etc." is prose."""
    return (f"./{path}", path) if path.isalpha() else _resolved(path)


def _resolved(path: str) -> tuple[str, ...]:
    """From the root, and a relative path also as it stands."""
    rooted = posixpath.normpath("/" + path.lstrip("/"))
    return (rooted,) if path.startswith("/") else (rooted, posixpath.normpath(path))
