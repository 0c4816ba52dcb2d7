"""Shortening a text of many lines before it is read as a path, which takes many copies of it."""

import re

from mcpfw.util.pieces import stretches

_LONG = 4096
# A line that has a letter or digit, and in no spelling holds a slash or ends a path.
_PROSE = r"\n[^\n/\\%\0A-Za-z0-9]*+[A-Za-z0-9][^\n/\\%\0]*+(?=\n)"
_FIRST_LINE = re.compile(_PROSE)
_SPARE_LINE = re.compile(rf"{_PROSE}(?:\n[ \t\r]*+(?=\n))*+(?={_PROSE})")
_SKIPPED_AT_START = re.compile(r"""[\0- "'\\]+""")
_BEFORE_A_LINE_BREAK = re.compile(r"(?=\n)")


def without_prose(text: str) -> str:
    """`text` without most of its lines that can be no part of a path. It names the same paths."""
    if len(text) < _LONG or _may_be_file_url(text) or not (first := _FIRST_LINE.search(text)):
        return text
    # The first such line and the last of each run stay, so that the text still has several lines.
    pieces = ((max(start, first.end()), end) for start, end in stretches(text, _BEFORE_A_LINE_BREAK))
    return "".join([text[: first.end()], *(_SPARE_LINE.sub("", text[start:end]) for start, end in pieces)])


def _may_be_file_url(text: str) -> bool:
    """URL parsers join its lines."""
    start = _SKIPPED_AT_START.sub("", text[:256])[:5]
    return len(start) < 5 or not start.isascii() or "%" in start or start.lower() == "file:"
