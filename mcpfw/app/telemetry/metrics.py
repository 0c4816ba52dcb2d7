"""The instruments. A call adds to a plain tally, which the SDK reads when it collects."""

from collections import Counter
from collections.abc import Mapping

from opentelemetry.metrics import CallbackOptions, Meter, Observation

from mcpfw.catalog.compare import Status

Tally = Counter[tuple[str, ...]]

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)


class Metrics:
    def __init__(self, meter: Meter, labels: Mapping[str, str]) -> None:
        self._meter, self._labels = meter, labels
        self.decisions = self._tally("policy.decisions", "Requests decided", "decision", "risk", "method_family")
        self.validations = self._tally("schema.validations", "Checks of tool calls", "check", "outcome", "phase")
        self.approvals = self._tally("approval.events", "Receipts issued, verified and consumed", "phase", "outcome")
        self.inspections = self._tally("output.inspections", "Upstream messages inspected", "outcome", "signal_class")
        self.degraded = self._tally("degraded", "Faults that the firewall worked around or refused for", "mode")
        self.drift = self._tally("catalog.drift", "Changes in how the server differs from the pin", "status")
        self.drift.update({(status.value,): 0 for status in Status})  # or a rate would miss the first change
        self._duration = meter.create_histogram(
            "mcp.firewall.upstream.duration",
            unit="s",
            description="From sending a call to the end of its reply",
            explicit_bucket_boundaries_advisory=_SECONDS,
        )

    def count_fault(self, mode: str) -> None:
        self.degraded[(mode,)] += 1

    def upstream_took(self, seconds: float, outcome: str) -> None:
        self._duration.record(seconds, {"outcome": outcome, **self._labels})

    def _tally(self, name: str, description: str, *dimensions: str) -> Tally:
        tally: Tally = Counter()

        def observe(options: CallbackOptions) -> list[Observation]:
            return [
                Observation(count, {**dict(zip(dimensions, values, strict=True)), **self._labels})
                for values, count in dict(tally).items()  # a copy, since calls go on in another thread
            ]

        self._meter.create_observable_counter(f"mcp.firewall.{name}", [observe], description=description)
        return tally
