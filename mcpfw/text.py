"""Making untrusted text safe to show."""

import re
from datetime import UTC, datetime

MAX_NAME_LENGTH = 128

# Python calls these printable, yet they draw nothing: fillers, joiners and variation selectors.
_BLANK_GLYPHS = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]"
)


def visible(text: str) -> str:
    """`text` with each control, invisible or direction-changing character written as its escape."""
    if text.isprintable() and (text.isascii() or not _BLANK_GLYPHS.search(text)):
        return text
    return "".join(c if c.isprintable() and not _BLANK_GLYPHS.match(c) else ascii(c)[1:-1] for c in text)


def short_name(name: str) -> str:
    """A name chosen by an agent or an upstream, fit for a record or a message."""
    shown = visible(name[: MAX_NAME_LENGTH + 1])
    return shown if len(shown) <= MAX_NAME_LENGTH else shown[: MAX_NAME_LENGTH - 3] + "..."


def timestamp(seconds: float) -> str:
    """ISO 8601 in UTC, to the millisecond."""
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
