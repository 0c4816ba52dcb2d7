"""Taking found secrets out of a message."""

import base64
from collections.abc import Iterable
from typing import Any

from mcpfw.protocol.wirejson import utf8
from mcpfw.scanning.secrets import Finding

_BASE64_MEMBERS = ("blob", "data")


def found_text(message: Any, finding: Finding) -> str:
    """The secret as it stands in `message`, still encoded if it was."""
    if finding.in_key:
        holder = finding.path[-1]
    else:
        holder = message
        for step in finding.path:
            holder = holder[step]
    text = str(holder)
    return text if finding.span is None else utf8(text)[slice(*finding.span)].decode(errors="replace")


def redacted(value: Any, findings: Iterable[Finding], depth: int = 0) -> Any:
    """A copy of `value` with a marker in place of each finding. Only the containers on the way are copied."""
    here: list[Finding] = []
    below: dict[Any, list[Finding]] = {}
    for finding in findings:
        (below.setdefault(finding.path[depth], []) if len(finding.path) > depth else here).append(finding)
    if here:
        return _redacted_leaf(value, here)
    copy: Any = dict(value) if isinstance(value, dict) else list(value)
    for step, inner in below.items():
        copy[step] = redacted(value[step], inner, depth + 1)
        if step in _BASE64_MEMBERS and isinstance(value[step], str) and ("mimeType" in value or "uri" in value):
            copy[step] = base64.b64encode(_marker(inner[0])).decode()  # clients reject what does not decode
    return copy


def _redacted_leaf(value: Any, findings: list[Finding]) -> str:
    spans = [(finding.span, finding) for finding in findings if finding.span is not None]
    if len(spans) < len(findings):
        return _marker(findings[0]).decode()
    text, pieces, done = utf8(value), [], 0
    for (start, end), finding in sorted(spans, key=lambda pair: pair[0]):
        if start >= done:
            quote = finding.quote.encode()  # a bare number in JSON becomes a string
            pieces += [text[done:start], quote, _marker(finding), quote]
        done = max(done, end)
    return b"".join([*pieces, text[done:]]).decode("utf-8", "surrogatepass")


def _marker(finding: Finding) -> bytes:
    return f"[REDACTED:{finding.signal}]".encode()
