"""The firewall's own secrets, found by exact match."""

import base64
import json
from collections.abc import Iterable, Iterator, Sequence
from contextvars import ContextVar
from functools import cached_property

from mcpfw.protocol.wirejson import utf8
from mcpfw.scanning.budget import Budget
from mcpfw.scanning.detectors import Span
from mcpfw.scanning.extents import WHOLE
from mcpfw.util.patternset import literal

SIGNAL = "firewall_secret"

_SHORTEST = 8
_SHORTEST_DECODED = 18  # an encoded run that holds less may not be taken for text
_HEAD = 32


class OwnSecret:
    """One way to write one secret."""

    name = signal = SIGNAL
    extent = WHOLE

    def __init__(self, form: bytes) -> None:
        self._form = form

    @cached_property
    def pattern(self) -> bytes:
        return literal(self._form[:_HEAD])

    def spans_in(self, text: bytes) -> Iterator[Span]:
        """For a secret that changes too often to compile its pattern."""
        start = -1
        while (start := text.find(self._form, start + 1)) >= 0:
            yield start, start + len(self._form)

    def confirm(self, text: bytes, end: int, budget: Budget) -> Iterator[Span]:
        start = end - min(len(self._form), _HEAD)
        if text.startswith(self._form, start):
            yield start, start + len(self._form)


CALL_SECRETS: ContextVar[Sequence[OwnSecret]] = ContextVar("call_secrets", default=())
"""The tokens that went with the call whose reply is being scanned. Every scanner looks for them too."""


def own_detectors(secrets: Iterable[str]) -> list[OwnSecret]:
    forms = {form for secret in secrets if len(secret) >= _SHORTEST for form in _forms(secret)}
    return [OwnSecret(form) for form in sorted(forms)]


def _forms(secret: str) -> Iterator[bytes]:
    yield (plain := utf8(secret))
    for ascii_only in (False, True):
        quoted = secret
        for _ in range(3):
            quoted = json.dumps(quoted, ensure_ascii=ascii_only)[1:-1]
            yield utf8(quoted)
    if len(plain) < _SHORTEST_DECODED or not plain.isascii():
        yield from (plain.hex().encode(), plain.hex().upper().encode())
        for shift in range(3):  # the characters that depend on the secret alone
            for encode in (base64.b64encode, base64.urlsafe_b64encode):
                yield encode(bytes(shift) + plain)[(4 * shift + 2) // 3 : 4 * (shift + len(plain)) // 3]
