"""Finding credentials in a JSON document or in text."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import accumulate
from typing import Any, NamedTuple

from mcpfw.protocol.errors import TOO_COMPLEX, InspectionError
from mcpfw.protocol.tree import Path, walk
from mcpfw.protocol.wirejson import SEPARATOR, Document, utf8
from mcpfw.scanning.budget import STEP, Budget
from mcpfw.scanning.credentials import FALLBACKS, FORMATS, JWT
from mcpfw.scanning.decoding import DECODER_TRIGGERS, RUN_TRIGGERS, Trigger, Triggers
from mcpfw.scanning.detectors import Detector, Span
from mcpfw.scanning.extents import Beyond
from mcpfw.scanning.kubernetes import PARSED_SECRET, holds_a_secret_object, secret_values
from mcpfw.scanning.matches import Match, without_repeats
from mcpfw.scanning.members import SensitiveMember
from mcpfw.scanning.names import has_a_token_as_id, is_sensitive, may_hold_a_token
from mcpfw.scanning.own import CALL_SECRETS, OwnSecret, own_detectors
from mcpfw.scanning.own import SIGNAL as OWN_SIGNAL
from mcpfw.scanning.partners import PARTNERS
from mcpfw.scanning.values import is_secret, is_token
from mcpfw.scanning.views import View, excerpts
from mcpfw.util.patternset import PatternSet

DETECTORS: tuple[Detector, ...] = (*FORMATS, SensitiveMember(), *FALLBACKS)
SIGNALS = frozenset(detector.signal for detector in DETECTORS) | {OWN_SIGNAL}

_SHORT = 2048  # up to here, a second pass after a hit costs next to nothing
_MAX_DECODINGS = 8
_MAX_REMEMBERED_KEYS = 8192
_MAX_REMEMBERED_LENGTH = 64
# The protocol's own opaque values, which servers often sign as a JWT.
_OPAQUE = {(part, name) for part in ("result", "params") for name in ("requestState", "nextCursor", "cursor")}
_BARE_NUMBER = re.compile(rb"""(\\*+["'])(?:[\s\w,\[\]{}.:+-]|\\++[nrt])*+\Z""")
_KEY_LINES = re.compile(rb"(?s:.*)[A-Za-z0-9+/]{32}")
_SEPARATOR = SEPARATOR.encode()

_Pass = tuple[Sequence[Detector], PatternSet]  # a pattern for each detector, and after them perhaps DECODER_TRIGGERS


class Finding(NamedTuple):
    signal: str
    detector: str  # a fixed name, safe to log
    path: Path  # made of the document's keys, so it is untrusted, and may hold a secret itself
    span: Span | None = None  # in the string's UTF-8; None for the whole value
    in_key: bool = False  # the secret is in the last key of `path`
    quote: str = ""  # for a bare number in JSON that is carried as text: what must stand on each side of a replacement
    beyond: Beyond = Beyond()  # apart from `span`, whose text exemptions know by its hash


class SecretScanner:
    """For any thread. A scan raises `InspectionError` when the text would take more than its share of work."""

    def __init__(self, own_secrets: Iterable[str] = (), *, only: Sequence[Detector] | None = None) -> None:
        main_pass, own = _main_pass() if only is None else _pass_of(only), tuple(own_secrets)
        self._passes = [main_pass, *_own_pass(own)]
        self._main_patterns, self._own_and_runs = main_pass[1], _own_secrets_and_runs(own)
        self._fetched: tuple[str, ...] = ()
        self._fetched_secrets: list[OwnSecret] = []
        self._triggers = Triggers()
        self._plain_keys: set[str] = set()

    def know_fetched(self, tokens: tuple[str, ...]) -> None:
        """Own secrets that no setting holds, in place of those given last."""
        if tokens != self._fetched:
            self._fetched, self._fetched_secrets = tokens, own_detectors(tokens)

    def scan(self, document: Document) -> list[Finding]:
        text, has_objects = document.text, holds_a_secret_object(document)
        if not has_objects and self._plain_keys.issuperset(document.keys) and self._is_short_and_clean(text):
            return []
        budget = Budget(len(text))
        matches = self._matches(text, budget)
        sensitive = self._sensitive(document.keys)
        if not matches and not sensitive and not has_objects:
            return []
        findings = list(_locate(document.value, _by_string(document, matches), sensitive, budget))
        if has_objects:
            taken = {finding.path for finding in findings if finding.span is None}
            paths = (path for path in secret_values(document.value) if path not in taken)
            findings += [Finding(SensitiveMember.signal, PARSED_SECRET, path) for path in paths]
        return findings

    def scan_text(self, text: bytes) -> list[Finding]:
        if self._is_short_and_clean(text):
            return []
        return [_finding(match, (), text) for match in self._matches(text, Budget(len(text)))]

    def _is_short_and_clean(self, text: bytes) -> bool:
        """Whether no detector has a candidate in `text`, and no decoder has work."""
        if len(text) > _SHORT or self._main_patterns.found_in(text) or self._own_and_runs.found_in(text):
            return False
        return not (tokens := self._tokens()) or not any(any(token.spans_in(text)) for token in tokens)

    def _tokens(self) -> Sequence[OwnSecret]:
        """They are searched for one by one, since the patterns take too long to compile while calls wait."""
        of_call = CALL_SECRETS.get()
        return [*self._fetched_secrets, *of_call] if of_call else self._fetched_secrets

    def _matches(self, text: bytes, budget: Budget, decodings: int = 0) -> list[Match]:
        before = budget.left
        matches, triggers = self._plain_matches(text, budget)
        confirming = before - budget.left
        encoded = self._triggers.survey(text, triggers)
        if not encoded.places:
            return without_repeats(matches)

        def inside(view: View) -> list[Match]:
            if not view.text:
                return []
            if decodings == _MAX_DECODINGS:
                raise InspectionError(TOO_COMPLEX)
            budget.spend(len(view.text))
            return [match.in_source(view) for match in self._matches(view.text, budget, decodings + 1)]

        # A few escapes get a look at their surroundings. That may cut a secret short, so a find is made again in all.
        places = encoded.spelled()
        few = not matches and 2 * sum(end - start for start, end in places) < len(text)
        if places and (not few or inside(encoded.respelled(excerpts(text, places).text, budget))):
            view = encoded.respelled(text, budget)
            if view.text != text:
                if not decodings:
                    budget.left += confirming  # the same candidates are about to be met again
                return without_repeats(matches + inside(view))  # which unpacks Base64 too, with its escapes gone
        for view in encoded.unpacked(budget):
            matches += inside(view)
        return without_repeats(matches)

    def _plain_matches(self, text: bytes, budget: Budget) -> tuple[list[Match], list[Trigger]]:
        """The matches in `text` as it stands, and those of DECODER_TRIGGERS that it sets off."""
        matches: list[Match] = []
        triggers: list[Trigger] = []
        for detectors, patterns in self._passes:
            found = patterns.hits(text, budget.left // STEP + 1 + len(DECODER_TRIGGERS))
            hits = [hit for hit in found if hit[0] < len(detectors)]
            triggers += [DECODER_TRIGGERS[index - len(detectors)] for index, _ in found if index >= len(detectors)]
            budget.spend(STEP * len(hits))
            for index, end in hits:
                detector = detectors[index]
                for span in detector.confirm(text, end, budget):
                    matches.append(Match(detector, span, _reach(detector, text, span)))
        for token in self._tokens():
            for span in token.spans_in(text):
                budget.spend(max(STEP, span[1] - span[0]))
                matches.append(Match(token, span, _reach(token, text, span)))
        return matches, triggers

    def _sensitive(self, keys: set[str]) -> set[str]:
        unknown = keys - self._plain_keys
        if not unknown:
            return unknown
        sensitive = {key for key in unknown if is_sensitive(key) or may_hold_a_token(key, in_json=True)}
        if len(unknown) <= _MAX_REMEMBERED_KEYS:
            if len(self._plain_keys) + len(unknown) > _MAX_REMEMBERED_KEYS:
                self._plain_keys = set()
            self._plain_keys.update([key for key in unknown - sensitive if len(key) <= _MAX_REMEMBERED_LENGTH])
        return sensitive


def partners_in(value: Any, partner: str) -> list[Finding]:
    """All in `value` that could be the secret of a key's id, in any encoding that a scan reads."""
    document = Document.of(value)  # parsed again, since a plugin's read-only value has other types
    return [found for found in _scanner_for(partner).scan(document) if found.detector == partner]


def reveals(text: bytes, tokens: Iterable[str]) -> bool:
    """Whether one of `tokens` is in `text`, in any encoding that a scan reads."""
    before = CALL_SECRETS.set(own_detectors(tokens))
    try:
        return bool(_scanner_for().scan_text(text))
    finally:
        CALL_SECRETS.reset(before)


@cache
def _scanner_for(*partners: str) -> SecretScanner:
    return SecretScanner(only=[PARTNERS[partner] for partner in partners])


@cache
def _main_pass() -> _Pass:
    return _pass_of(DETECTORS)


@lru_cache(maxsize=4)
def _own_pass(secrets: tuple[str, ...]) -> list[_Pass]:
    """Apart, so that the main pass, which takes half a second to compile, can be kept on disk."""
    own = own_detectors(secrets)
    return [(own, PatternSet([detector.pattern for detector in own]))] if own else []


@lru_cache(maxsize=4)
def _own_secrets_and_runs(secrets: tuple[str, ...]) -> PatternSet:
    """One set for both, since on a short text it costs more to start a scan than to read the text."""
    patterns = [each.pattern for each in own_detectors(secrets)] + [each.pattern for each in RUN_TRIGGERS]
    return PatternSet(patterns, is_built_in=not secrets)  # a secret must never reach the cache on disk


def _pass_of(detectors: Sequence[Detector]) -> _Pass:
    patterns = [detector.pattern for detector in detectors] + [each.clue or each.pattern for each in DECODER_TRIGGERS]
    return detectors, PatternSet(patterns, first=range(len(detectors), len(patterns)), is_built_in=True)


def _reach(detector: Detector, text: bytes, span: Span) -> int | None:
    if text.find(_SEPARATOR, *span) >= 0:  # it goes on in another string
        return None
    end = detector.extent.end
    return end(text, span) if end else span[1]


def _finding(match: Match, path: Path, text: bytes, *, in_key: bool = False) -> Finding:
    detector, (first, last), reach = match
    start, end = _replaceable(detector, text, match.span)
    more = max(0, _replaceable(detector, text, (first, reach))[1] - end) if reach and reach > last else 0
    quote = ""
    if detector.name == SensitiveMember.name and text[start:end].isdigit() and text[start - 1] not in b"\"'":
        key = _BARE_NUMBER.search(text, max(0, start - 256), start)
        quote = key[1].decode() if key else ""
    beyond = Beyond(more, detector.extent.partner, unknown=reach is None)
    return Finding(detector.signal, detector.name, path, (start, end), in_key, quote, beyond)


def _replaceable(detector: Detector, text: bytes, span: Span) -> Span:
    """The span, so that it cuts no backslash escape in two."""
    start, end = span
    if detector.signal == "private_key" and not text.endswith(b"-----", start, end):
        # A key that is cut off ends with the string that holds its last line.
        lines = _KEY_LINES.match(text, start, end)
        if lines and (closing := text.find(b'"', lines.end(), end)) > 0:
            end = closing
    if text.endswith((b"%22", b"%2522"), 0, start) and (closing := text.find(b'"', start + 1, end)) > 0:
        end = closing  # an encoded string that is cut off ends with the string that carries it
    if text[start - 1 : start] == b"\\" and text[start : start + 1] == b"/":
        start -= _backslashes_before(text, start)
    if text[end : end + 1] == b'"' and (cut := _backslashes_before(text, end)) % 2 and cut < end - start:
        end -= cut
    return start, end


def _backslashes_before(text: bytes, at: int) -> int:
    before = text[max(0, at - 64) : at]
    return len(before) - len(before.rstrip(b"\\"))


def _by_string(document: Document, matches: list[Match]) -> dict[str, list[Match]]:
    """The matches in `document.text`, under the key or string that each starts in, with spans relative to it."""
    if not matches:
        return {}
    strings = document.parts()
    starts = [0, *accumulate(len(utf8(string)) + len(SEPARATOR) for string in strings)]
    by_index: dict[int, list[Match]] = {}
    for detector, (start, end), reach in matches:
        index = bisect_right(starts, start) - 1
        first, last = starts[index], starts[index + 1] - len(SEPARATOR)
        within = reach - first if reach is not None and reach <= last else None
        by_index.setdefault(index, []).append(Match(detector, (start - first, min(end, last) - first), within))
    found: dict[str, list[Match]] = {}
    for index, inside in by_index.items():  # not for each match: to look up a string's copy is to compare all of it
        found.setdefault(strings[index], []).extend(inside)
    return {string: _once_each(inside) for string, inside in found.items()}


def _once_each(matches: list[Match]) -> list[Match]:
    """Each copy of a string gives its matches again. If their extents differ, the one that takes out more is kept."""
    kept: dict[tuple[Detector, Span], Match] = {}
    for match in matches:
        other = kept.setdefault((match.detector, match.span), match)
        if other.reach is not None and (match.reach is None or match.reach > other.reach):
            kept[match.detector, match.span] = match
    return list(kept.values())


def _locate(value: Any, found: dict[str, list[Match]], names: set[str], budget: Budget) -> Iterator[Finding]:
    """`names` are the keys that are sensitive, or that may hold a token."""
    sensitive = set(filter(is_sensitive, names))
    for path, node in walk(value):
        key = path[-1] if path else None
        if isinstance(key, str) and key in found:
            text = utf8(key)
            for match in found[key]:
                yield _finding(match, path, text, in_key=True)
        if isinstance(node, str) and node in found:
            text = utf8(node)
            for match in found[node]:
                if match.detector.signal != JWT or path not in _OPAQUE:
                    yield _finding(match, path, text)
        if not isinstance(node, str | int) or names.isdisjoint(path):
            continue
        if not sensitive.isdisjoint(path):
            name, *members = _from_last_sensitive(path, sensitive)
            budget.spend(STEP // 4 * len(members))
            if is_secret(node, members, name):
                yield Finding(SensitiveMember.signal, "sensitive_key", path)
                continue
        if key in names and key not in sensitive and isinstance(node, str) and _is_unclaimed_token(node, path, found):
            yield Finding(SensitiveMember.signal, "token_member", path)


def _is_unclaimed_token(value: str, path: Path, found: dict[str, list[Match]]) -> bool:
    """As with the FALLBACKS, a value that a detector has found whole is not found again."""
    parent = path[-2] if len(path) > 1 else None
    if (isinstance(parent, str) and has_a_token_as_id(parent)) or not is_token(value, in_json=True):
        return False
    return not any(match.span[0] == 0 and (match.reach or 0) >= len(value) for match in found.get(value, ()))


def _from_last_sensitive(path: Path, sensitive: set[str]) -> list[str]:
    """The last sensitive key, and those that follow it."""
    last = max(index for index, step in enumerate(path) if step in sensitive)
    return [step for step in path[last:] if isinstance(step, str)]
