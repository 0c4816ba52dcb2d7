"""Shortening a text of many lines before it is read as a path, which takes many copies of it."""

import re

from mcpfw.util.pieces import stretches

_LONG = 4096
_PLAIN = r"[^\n/\\%\0]*+"  # in no spelling does it hold a slash, or end a path
# The next line stays, and it is not blank, so the text still has several lines.
_SPARE_LINE = re.compile(rf"\n{_PLAIN}(?=\n[ \t\r\n]{{0,64}}+[!#$&(-.0-\[\]-~]{_PLAIN}\n)")
_SKIPPED_AT_START = re.compile(r"""[\0- "'\\]+""")
_BEFORE_A_LINE_BREAK = re.compile(r"(?=\n)")


def without_prose(text: str) -> str:
    """`text` without most of its lines that can be no part of a path. It names the same paths."""
    if len(text) < _LONG or _may_be_file_url(text):  # URL parsers join the lines
        return text
    return "".join([_SPARE_LINE.sub("", text[start:end]) for start, end in stretches(text, _BEFORE_A_LINE_BREAK)])


def _may_be_file_url(text: str) -> bool:
    start = _SKIPPED_AT_START.sub("", text[:256])[:5]
    return len(start) < 5 or not start.isascii() or "%" in start or start.lower() == "file:"
