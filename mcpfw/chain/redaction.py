"""Taking found secrets out of a message."""

import base64
from collections.abc import Iterable, Iterator
from functools import reduce
from itertools import groupby
from operator import getitem
from typing import Any

from mcpfw.protocol.wirejson import Document, utf8
from mcpfw.scanning.detectors import Span
from mcpfw.scanning.partners import has_piece_near
from mcpfw.scanning.secrets import Finding, partners_in

_BASE64_MEMBERS = ("blob", "data")


def found_text(message: Any, finding: Finding) -> str:
    """The secret as it stands in `message`, still encoded if it was."""
    return next(found_texts(message, [finding]))


def found_texts(message: Any, findings: Iterable[Finding]) -> Iterator[str]:
    """`found_text` for each. A scan gives the findings of one string together, and that string is encoded once."""
    for (path, in_key), together in groupby(findings, lambda finding: (finding.path, finding.in_key)):
        text = str(path[-1] if in_key else reduce(getitem, path, message))
        encoded = utf8(text)
        for finding in together:
            yield text if finding.span is None else encoded[slice(*finding.span)].decode(errors="replace")


def redacted(value: Any, findings: Iterable[Finding]) -> Any:
    """A copy of `value` with a marker in place of each finding's secret. Only the containers on the way are copied.

    If a secret's extent is unknown, a marker takes the place of all of `value`.
    """
    findings = list(findings)
    if unknown := next((finding for finding in findings if finding.beyond.unknown), None):
        return _marker(unknown).decode()
    key_ids = {finding.beyond.partner: finding for finding in findings if finding.beyond.partner}
    unpaired = []
    for partner, key_id in key_ids.items():
        secrets = partners_in(value, partner)
        if len(secrets) < sum(finding.beyond.partner == partner for finding in findings):
            unpaired.append(_marker(key_id))
        for found in secrets:
            if found.in_key or found.beyond.unknown:
                return _marker(key_id).decode()
            findings.append(found._replace(signal=key_id.signal))
    result = _with_markers(value, findings, 0)
    return next((mark.decode() for mark in unpaired if has_piece_near(Document.of(result).text, mark)), result)


def _with_markers(value: Any, findings: list[Finding], depth: int) -> Any:
    here: list[Finding] = []
    below: dict[Any, list[Finding]] = {}
    for finding in findings:
        (below.setdefault(finding.path[depth], []) if len(finding.path) > depth else here).append(finding)
    if here:
        return _redacted_leaf(value, here)
    copy: Any = dict(value) if isinstance(value, dict) else list(value)
    for step, inner in below.items():
        copy[step] = _with_markers(value[step], inner, depth + 1)
        if step in _BASE64_MEMBERS and isinstance(value[step], str) and ("mimeType" in value or "uri" in value):
            copy[step] = base64.b64encode(_marker(inner[0])).decode()  # clients reject what does not decode
    return copy


def _redacted_leaf(value: Any, findings: list[Finding]) -> str:
    spans = [(finding.span, finding) for finding in findings if finding.span is not None]
    if len(spans) < len(findings):
        return _marker(findings[0]).decode()
    return _with_spans_marked(utf8(value), spans).decode("utf-8", "surrogatepass")


def _with_spans_marked(text: bytes, spans: list[tuple[Span, Finding]]) -> bytes:
    view, done = memoryview(text), 0
    pieces: list[bytes | memoryview] = []
    for (start, end), finding in sorted(spans, key=lambda pair: pair[0]):
        if start >= done:
            quote = finding.quote.encode()  # a bare number in JSON becomes a string
            pieces += [view[done:start], quote, _marker(finding), quote]
        done = max(done, end + finding.beyond.more)
    return b"".join([*pieces, view[done:]])


def _marker(finding: Finding) -> bytes:
    return f"[REDACTED:{finding.signal}]".encode()
