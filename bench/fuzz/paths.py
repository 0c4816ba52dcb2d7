"""Path and URI normalising. Any text gets a verdict, and a detour through it does not hide a protected place."""

import re
from functools import cache

from bench.fuzz.inputs import as_text
from mcpfw.policy.access import UriLists
from mcpfw.policy.patterns import PathGlobs, fold_key, snake_case

_SEGMENT = re.compile(r"[\w.~-]+", re.ASCII)

WORDS = b"/ // \\ .. /../ /./ %2e %2F %25 %00 %0a file: file:// https: c: ? # @ :443 etc .ssh docs.test private".split()
WORDS += [b"\0", b"\n", b"\t", b" ", b"\\\\?\\", *(letter.encode() for letter in "ß。\xad\u0301\u2100")]


def seeds() -> list[bytes]:
    return [
        b"/srv/../etc/passwd",
        b"C:\\Users\\a\\.ssh\\id",
        b"file://host/%2565tc/passwd?a#b",
        b"see\n/etc/passwd\nfile:/a/b",
        b"https://user@docs.test.:443/public/../private/a",
        b"https://docs.test/public/a",
        b"folder",
    ]


@cache
def _lists() -> tuple[PathGlobs, UriLists, UriLists]:
    return (
        PathGlobs(["/etc/*", "~/.ssh/", "*.pem"]),
        UriLists("resources", None, ["file:///etc/*", "https://docs.test/private/*"]),
        UriLists("resources", ["https://docs.test/public/*"], []),
    )


def check(data: bytes) -> None:
    text = as_text(data)
    paths, denying, allowing = _lists()
    fold_key(snake_case(text))
    assert paths.match(text) in (None, *paths.patterns)
    denying.denial(text)
    if allowing.denial(text) is None:
        assert not re.search(r"/\.\./", text), "a URI that climbs was allowed"
    if _SEGMENT.fullmatch(text) and text.strip("."):
        assert paths.match(f"/{text}/../etc/passwd")
        assert denying.denial(f"https://docs.test/{text}/../private/a")
