"""Payment card numbers and IBANs do not reach the agent."""

from mcpfw.plugin import Call, Pass, Reply, ResponseFilter, Rewrite, Verdict, map_strings
from mcpfw_payment_cards.numbers import ANY_START, cards, ibans

# IBANs go first, since the digits inside one can pass for a card.
_FINDERS = {"iban": ibans, "payment_card": cards}
_ENVELOPE = ("id", "method")  # a rewrite must keep these


class PaymentCards(ResponseFilter):
    signals = frozenset(_FINDERS)

    def on_response(self, call: Call, reply: Reply) -> Verdict:
        found: set[str] = set()

        def redact(text: str) -> str:
            if not ANY_START.search(text):
                return text
            for signal, find in _FINDERS.items():
                pieces, done = [], 0
                for start, end in find(text):
                    if start >= done:
                        pieces += [text[done:start], f"[REDACTED:{signal}]"]
                    done = max(done, end)
                    found.add(signal)
                text = "".join([*pieces, text[done:]])
            return text

        if reply.kind is None:
            message = map_strings(reply.message, redact)
        else:
            message = {
                key: item if key in _ENVELOPE else map_strings(item, redact) for key, item in reply.message.items()
            }
        return Rewrite(message, signals=sorted(found)) if found else Pass()
