"""Injection signals on arguments. They are recorded, and never decide."""

from mcpfw.plugin import Call, Flag, Pass, RequestFilter, Verdict, walk

SIGNAL = "prompt_injection_signal"
_PASS = Pass()


class ArgumentSignals(RequestFilter):
    signals = frozenset({SIGNAL})

    def on_request(self, call: Call) -> Verdict:
        # The whole message is tried first, since that needs no walk and nearly always settles it.
        if not call.arguments or not self._found_in(call.document.text):
            return _PASS
        is_untrusted = self.setup.policy.is_untrusted_field
        texts = [
            value
            for path, value in walk(call.arguments)
            if isinstance(value, str) and any(isinstance(key, str) and is_untrusted(key) for key in path)
        ]
        found = self._found_in("\n\0\n".join(texts).encode("utf-8", "surrogatepass"))
        return Flag([SIGNAL], reason="injection_signals") if found else _PASS

    def _found_in(self, text: bytes) -> bool:
        patterns = self.setup.policy.injection_patterns
        return self.setup.injection.found_in(text) or bool(patterns and patterns.hits(text))
