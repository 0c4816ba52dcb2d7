"""Refuses a call that would write a redaction marker back over the secret that it stands for."""

import base64
import re
from collections.abc import Iterable
from functools import lru_cache

from mcpfw.chain.core.base import CoreFilter, CoreSetup
from mcpfw.chain.verdicts import Pass, RefuseAt, Verdict
from mcpfw.policy.exemptions import MARKER_SIGNAL
from mcpfw.protocol.messages import Call
from mcpfw.protocol.tree import walk
from mcpfw.protocol.wirejson import utf8
from mcpfw.util.patternset import PatternSet

_PASS = Pass()
_WORD = "REDACTED"
_ADVICE = (
    "it holds a [REDACTED:...] marker, which the firewall put in place of a secret in an earlier reply. To write it "
    "back would destroy the real value. Edit only the lines that you change, and leave out every line with a marker"
)


class MarkerCheck(CoreFilter):
    signals = frozenset({MARKER_SIGNAL})

    def __init__(self, setup: CoreSetup, reply_signals: Iterable[str]) -> None:
        """A marker names one of `reply_signals`. Other text of that form is not the firewall's."""
        super().__init__(setup)
        self._markers = _markers(tuple(sorted(reply_signals)))

    def on_request(self, call: Call) -> Verdict:
        if call.method != "tools/call" or not self._has_marker(call.all_text):
            return _PASS
        for path, value in walk(call.arguments, ("arguments",)):
            texts = (utf8(text) for text in (path[-1], value) if isinstance(text, str))
            if any(map(self._has_marker, texts)) and not self.setup.policy.exempts(
                "request", call.method, call.tool, MARKER_SIGNAL, ("params", *path)
            ):
                return RefuseAt(_ADVICE, signals=[MARKER_SIGNAL], reason="redaction marker", place=path)
        return _PASS

    def _has_marker(self, text: bytes) -> bool:
        return self._markers.found_in(text.translate(None, b"\r\n"))  # Base64 is often cut into lines


@lru_cache(maxsize=16)
def _markers(names: tuple[str, ...]) -> PatternSet:
    patterns = [rf"{_WORD}(?::|%3[Aa])(?:{_any_of(names)})\b"]  # with no brackets, which an agent may escape
    patterns += [_any_of(_in_base64(f"[{_WORD}:{name}]", offset) for name in names) for offset in range(3)]
    return PatternSet([pattern.encode() for pattern in patterns])


def _any_of(texts: Iterable[str]) -> str:
    return "|".join(map(re.escape, texts))


def _in_base64(text: str, offset: int) -> str:
    """The characters that depend on `text` alone, when it is encoded after `offset` other bytes."""
    data = bytes(offset) + text.encode()
    return base64.b64encode(data).decode()[(offset * 8 + 5) // 6 : len(data) * 8 // 6]
