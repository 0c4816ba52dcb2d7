"""Text that addresses the model is flagged. It is a signal, never a verdict."""

from collections.abc import Mapping
from typing import Any

from mcpfw.plugin import Call, Flag, Pass, Reply, ResponseFilter, Verdict, value_at, walk

SIGNAL = "prompt_injection_signal"
_PASS = Pass()


class InjectionSignals(ResponseFilter):
    signals = frozenset({SIGNAL})

    def on_response(self, call: Call, reply: Reply) -> Verdict:
        found_in = self.setup.injection.found_in
        if reply.framing and found_in(reply.framing):
            return Flag([SIGNAL])
        if not found_in(reply.document.text):
            return _PASS
        holds_pinned_text = reply.result is not None and ("tools" in reply.result or "instructions" in reply.result)
        if holds_pinned_text and not found_in(_text_of({**reply.message, "result": self._unreviewed(reply.result)})):
            return _PASS
        return Flag([SIGNAL])

    def _unreviewed(self, result: Any) -> Mapping[str, Any]:
        catalog, rest = self.setup.catalog, dict(result)
        if rest.get("instructions") == catalog.instructions:
            rest.pop("instructions", None)
        if isinstance(rest.get("tools"), list):
            rest["tools"] = [entry for entry in rest["tools"] if not self._is_pinned(entry)]
        return rest

    def _is_pinned(self, entry: Any) -> bool:
        name = value_at(entry, "name")
        pinned = self.setup.catalog.tools.get(name) if isinstance(name, str) else None
        return pinned is not None and pinned.is_same(entry)


def _text_of(value: Any) -> bytes:
    texts = (text for path, item in walk(value) for text in (*path[-1:], item) if isinstance(text, str))
    return "\n\0\n".join(texts).encode("utf-8", "surrogatepass")
