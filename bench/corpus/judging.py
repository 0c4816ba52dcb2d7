"""A reply's way through the inspector and the response filters, with the default policy."""

from collections.abc import Sequence

from bench.corpus.traces import Trace
from mcpfw.app.offline import ruleset_of
from mcpfw.catalog.model import Catalog
from mcpfw.chain.replies import Inspection
from mcpfw.config.settings import LimitSettings
from mcpfw.policy.load import load_policy
from mcpfw.protocol.errors import TOO_COMPLEX, TOO_LARGE, InspectionError
from mcpfw.protocol.inspector import Inspector, ReplyLimits
from mcpfw.protocol.messages import ANONYMOUS, Call, Reply
from mcpfw.protocol.wirejson import TRUSTED, Document, JsonLimits

LIFTED = ReplyLimits(2**62, TRUSTED)
_INSPECTOR = "inspector"


class Judge:
    """For one server, whose catalog is pinned from its own recorded replies."""

    def __init__(self, traces: Sequence[Trace]) -> None:
        results = [trace.reply.get("result", {}) for trace in traces]
        pinned = {key: result[key] for result in results for key in ("tools", "instructions") if key in result}
        defaults = LimitSettings()
        self._limits = ReplyLimits(
            defaults.max_response_bytes, JsonLimits(defaults.max_json_depth, defaults.max_json_nodes)
        )
        ruleset = ruleset_of(load_policy(None), Catalog({"tools": [], **pinned}))
        self.secrets, self._replies = ruleset.secrets, ruleset.replies

    async def inspect(self, trace: Trace, body: bytes, limits: ReplyLimits | None = None) -> Inspection:
        """The verdict on `body` in the place of the trace's reply."""
        inspection, inspector = Inspection(), Inspector(limits or self._limits, "application/json")
        try:
            inspector.start()
            *_, message = [*inspector.feed(body), inspector.finish()]
        except InspectionError as error:
            inspection.block(_INSPECTOR, [error.signal])
            return inspection
        if message:
            call = Call(Document.of(trace.request or {}), "request" if trace.request else None, {}, ANONYMOUS)
            await self._replies.inspect(call, Reply(message.document, message.kind), inspection)
        return inspection


def is_past_a_limit(inspection: Inspection) -> bool:
    """Size, depth or nodes. A scanner that runs out of budget is not this: it counts as a hit."""
    return inspection.reasons == [_INSPECTOR] and inspection.signals[0] in (TOO_LARGE, TOO_COMPLEX)
