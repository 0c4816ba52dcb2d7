"""Making untrusted text safe to show."""

import re
from datetime import UTC, datetime

MAX_NAME_LENGTH = 128

# A caller's or an approver's. No colon, so that no key can be named as a token's subject is.
HOLDER_NAME = r"[A-Za-z0-9][A-Za-z0-9._@+-]{0,63}"
HOLDER_NAME_RULE = "must be up to 64 ASCII letters, digits and . _ @ + -, with a letter or a digit first"

# Python calls these printable, yet they draw nothing: fillers, joiners and variation selectors.
_BLANK_GLYPHS = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\ufffc"
    "\U00016fe4\U0001d159\U000e0100-\U000e01ef]"
)


def visible(text: str) -> str:
    """`text` with each control, invisible or direction-changing character written as its escape."""
    if text.isprintable() and (text.isascii() or not _BLANK_GLYPHS.search(text)):
        return text
    return "".join(c if c.isprintable() and not _BLANK_GLYPHS.match(c) else ascii(c)[1:-1] for c in text)


def quoted(text: str) -> str:
    """`text` as a YAML string. Each escape that `visible` writes means the same between double quotes."""
    return '"' + visible(text.replace("\\", "\\\\").replace('"', '\\"')) + '"'


def short_name(name: str) -> str:
    """A name chosen by an agent or an upstream, fit for a record or a message."""
    shown = visible(name[: MAX_NAME_LENGTH + 1])
    return shown if len(shown) <= MAX_NAME_LENGTH else shown[: MAX_NAME_LENGTH - 3] + "..."


def timestamp(seconds: float) -> str:
    """ISO 8601 in UTC, to the millisecond."""
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
