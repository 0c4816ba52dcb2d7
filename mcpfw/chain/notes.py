"""The reasons and signals that a chain gathers for the audit."""

from collections.abc import Sequence

from mcpfw.util.text import visible

_MAX_REASON_LENGTH = 300


class Notes:
    __slots__ = ("reasons", "signals")

    reasons: list[str]
    signals: list[str]

    def note(self, reason: str, signals: Sequence[str] = ()) -> str:
        """Gives the reason as it is kept."""
        if not (reason.isascii() and reason.isprintable() and len(reason) <= _MAX_REASON_LENGTH):
            reason = visible(reason[:_MAX_REASON_LENGTH])
        if reason and reason not in self.reasons:
            self.reasons.append(reason)
        for signal in signals:
            if signal not in self.signals:
                self.signals.append(signal)
        return reason
