"""Faults that are not a verdict on traffic."""

import difflib
from collections.abc import Iterable


class ConfigError(Exception):
    """A bad setting or file. The message is one line: the file, the place and the fix."""


class Unavailable(Exception):
    """Something that a verdict needs cannot be reached. The message is fixed text that a caller may read."""


def suggestion(word: str, known: Iterable[str]) -> str:
    """The end of an error message about a name that is not one of `known`."""
    names = sorted(known)
    if not names:
        return "none is taken here"
    close = difflib.get_close_matches(word, names, n=1)
    return f"did you mean {close[0]}?" if close else f"use one of: {', '.join(names)}"
