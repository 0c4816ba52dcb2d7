"""A reply's way through the inspector and the response filters, with the default policy."""

from collections.abc import Sequence

from bench.corpus.traces import Trace
from mcpfw.catalog.model import Catalog
from mcpfw.chain.base import Setup
from mcpfw.chain.loading import build_chains, installed_filters
from mcpfw.chain.replies import Inspection
from mcpfw.chain.verdicts import Refuse, Verdict
from mcpfw.config.settings import LimitSettings
from mcpfw.policy.load import load_policy
from mcpfw.protocol.errors import TOO_COMPLEX, TOO_LARGE, InspectionError
from mcpfw.protocol.inspector import Inspector, ReplyLimits
from mcpfw.protocol.messages import ANONYMOUS, Call, Reply
from mcpfw.protocol.wirejson import TRUSTED, Document, JsonLimits
from mcpfw.scanning.injection import InjectionScanner
from mcpfw.scanning.secrets import SecretScanner

LIFTED = ReplyLimits(2**62, TRUSTED)
_INSPECTOR = "inspector"


class _NoApprovals:
    async def settle(self, call: Call) -> Verdict:
        return Refuse("replies need no approval")


class Judge:
    """For one server, whose catalog is pinned from its own recorded replies."""

    def __init__(self, traces: Sequence[Trace]) -> None:
        results = [trace.reply.get("result", {}) for trace in traces]
        pinned = {key: result[key] for result in results for key in ("tools", "instructions") if key in result}
        defaults = LimitSettings()
        self._limits = ReplyLimits(
            defaults.max_response_bytes, JsonLimits(defaults.max_json_depth, defaults.max_json_nodes)
        )
        self.secrets = SecretScanner()
        setup = Setup(
            options={},
            policy=load_policy(None),
            catalog=Catalog({"tools": [], **pinned}),
            secrets=self.secrets,
            injection=InjectionScanner(),
            approvals=_NoApprovals(),
        )
        _, self._replies = build_chains(setup, installed_filters())

    async def inspect(self, trace: Trace, body: bytes, limits: ReplyLimits | None = None) -> Inspection:
        """The verdict on `body` in the place of the trace's reply."""
        inspection, inspector = Inspection(), Inspector(limits or self._limits, "application/json")
        try:
            inspector.start()
            *_, message = [*inspector.feed(body), inspector.finish()]
        except InspectionError as breach:
            inspection.block(_INSPECTOR, [breach.signal])
            return inspection
        if message:
            call = Call(Document.of(trace.request or {}), "request" if trace.request else None, {}, ANONYMOUS)
            await self._replies.inspect(call, Reply(message.document, message.kind), inspection)
        return inspection


def is_past_a_limit(inspection: Inspection) -> bool:
    """Size, depth or nodes. A scanner that runs out of budget is not this: it counts as a hit."""
    return inspection.reasons == [_INSPECTOR] and inspection.signals[0] in (TOO_LARGE, TOO_COMPLEX)
