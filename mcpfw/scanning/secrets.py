"""Finding credentials in a JSON document or in text."""

from bisect import bisect_right
from collections.abc import Iterator
from functools import cache
from itertools import accumulate
from typing import Any, NamedTuple

from mcpfw.protocol.breach import TOO_COMPLEX, Breach
from mcpfw.protocol.tree import Path, walk
from mcpfw.protocol.wirejson import SEPARATOR, Document, utf8
from mcpfw.scanning.budget import STEP, Budget
from mcpfw.scanning.credentials import JWT, SHAPES
from mcpfw.scanning.escapes import ESCAPES
from mcpfw.scanning.members import SensitiveMember
from mcpfw.scanning.patternset import PatternSet
from mcpfw.scanning.shapes import Detector, Span
from mcpfw.scanning.values import is_secret, is_sensitive

DETECTORS: tuple[Detector, ...] = (*SHAPES, SensitiveMember())
DECODERS = (ESCAPES,)
SIGNALS = frozenset(detector.signal for detector in DETECTORS)

_MAX_DECODINGS = 4
_MAX_REMEMBERED_KEYS = 8192
_MAX_REMEMBERED_LENGTH = 64
# The protocol's own opaque values, which servers often sign as a JWT.
_OPAQUE = {(part, name) for part in ("result", "params") for name in ("requestState", "nextCursor", "cursor")}

_Match = tuple[Detector, Span]


class Finding(NamedTuple):
    signal: str
    detector: str  # a fixed name, safe to log
    path: Path  # made of the document's keys, so it is untrusted, and may hold a secret itself
    span: Span | None = None  # in the string's UTF-8; None for the whole value
    in_key: bool = False  # the secret is in the last key of `path`


class SecretScanner:
    """For any thread. A scan raises `Breach` when the text would take more than its share of work."""

    def __init__(self) -> None:
        self._patterns = _patterns()
        self._plain_keys: set[str] = set()

    def scan(self, document: Document) -> list[Finding]:
        text = document.text
        budget = Budget(len(text))
        matches = self._matches(text, budget)
        sensitive = self._sensitive(document.keys)
        if not matches and not sensitive:
            return []
        return list(_locate(document.value, _by_string(document, matches), sensitive, budget))

    def scan_text(self, text: bytes) -> list[Finding]:
        return [Finding(found.signal, found.name, (), span) for found, span in self._matches(text, Budget(len(text)))]

    def _matches(self, text: bytes, budget: Budget, decodings: int = 0) -> list[_Match]:
        hits = self._patterns.hits(text, budget.left // STEP + 1)
        if not hits:
            return []
        budget.spend(STEP * len(hits))
        matches: list[_Match] = []
        for index, end in hits:
            if index < len(DETECTORS):
                detector = DETECTORS[index]
                matches += [(detector, span) for span in detector.confirm(text, end, budget)]
                continue
            if decodings == _MAX_DECODINGS:
                raise Breach(TOO_COMPLEX)
            for view in DECODERS[index - len(DETECTORS)].views(text, budget):
                inner = self._matches(view.text, budget, decodings + 1)
                matches += [(detector, view.origin(span)) for detector, span in inner]
        return list(dict.fromkeys(matches))

    def _sensitive(self, keys: set[str]) -> set[str]:
        unknown = keys - self._plain_keys
        if not unknown:
            return unknown
        sensitive = set(filter(is_sensitive, unknown))
        if len(unknown) <= _MAX_REMEMBERED_KEYS:
            if len(self._plain_keys) + len(unknown) > _MAX_REMEMBERED_KEYS:
                self._plain_keys = set()
            self._plain_keys.update([key for key in unknown - sensitive if len(key) <= _MAX_REMEMBERED_LENGTH])
        return sensitive


@cache
def _patterns() -> PatternSet:
    patterns = [detector.pattern for detector in DETECTORS] + [decoder.pattern for decoder in DECODERS]
    return PatternSet(patterns, first=range(len(DETECTORS), len(patterns)))


def _by_string(document: Document, matches: list[_Match]) -> dict[str, dict[_Match, None]]:
    """The matches in `document.text`, under the key or string that each starts in, with spans relative to it."""
    if not matches:
        return {}
    strings = [*document.keys, *document.strings]
    starts = [0, *accumulate(len(utf8(string)) + len(SEPARATOR) for string in strings)]
    found: dict[str, dict[_Match, None]] = {}
    for detector, (start, end) in matches:
        index = bisect_right(starts, start) - 1
        first, last = starts[index], starts[index + 1] - len(SEPARATOR)
        found.setdefault(strings[index], {})[detector, (start - first, min(end, last) - first)] = None
    return found


def _locate(value: Any, found: dict[str, dict[_Match, None]], sensitive: set[str], budget: Budget) -> Iterator[Finding]:
    for path, node in walk(value):
        key = path[-1] if path else None
        if isinstance(key, str):
            for detector, span in found.get(key, ()):
                yield Finding(detector.signal, detector.name, path, span, in_key=True)
        if isinstance(node, str):
            for detector, span in found.get(node, ()):
                if detector.signal != JWT or path not in _OPAQUE:
                    yield Finding(detector.signal, detector.name, path, span)
        if isinstance(node, str | int) and not sensitive.isdisjoint(path):
            members = _members_below(path, sensitive)
            budget.spend(STEP // 4 * len(members))
            if is_secret(node, members):
                yield Finding(SensitiveMember.signal, "sensitive_key", path)


def _members_below(path: Path, sensitive: set[str]) -> list[str]:
    """The keys that follow the last sensitive one."""
    last = max(index for index, step in enumerate(path) if step in sensitive)
    return [step for step in path[last + 1 :] if isinstance(step, str)]
