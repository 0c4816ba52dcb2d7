"""A refusal in the form that the agent gets: with its reference, and if the policy says so, as a tool's result."""

from dataclasses import replace
from typing import Any

from mcpfw.pipeline.exchange import Exchange
from mcpfw.pipeline.labels import REFUSAL_KEY
from mcpfw.protocol import headers
from mcpfw.protocol.messages import Call
from mcpfw.protocol.refusals import Refusal, Refused
from mcpfw.sessions.originals import OriginalRequest

_TRY_LATER = "Wait a moment, and then make the same call again. If it keeps failing, tell the user."

# Every other refusal stays an error: the client itself must act on it, or it is a fault of the server.
_NEXT_STEPS = {
    Refusal.DENIED: "The same call will be refused again. Follow the advice above if there is any. "
    "Otherwise tell the user, and do not try to get around the refusal.",
    Refusal.NOT_IN_CATALOG: "Use one of the tools that are listed, or tell the user.",
    Refusal.INVALID_ARGUMENTS: "Correct the arguments, and call the tool again.",
    Refusal.APPROVAL_REQUIRED: "Tell the user that the call needs approval, and give them the link if there is one. "
    "Once it is approved, make exactly the same call again.",
    Refusal.SIGN_IN_REQUIRED: "Tell the user how to sign in, as given above, and do not open a link yourself. "
    "Once they have, make the same call again.",
    Refusal.RECEIPT_USED: "An identical call has already been sent. Check its effect before you ask again.",
    Refusal.RATE_LIMITED: _TRY_LATER,
    Refusal.OVERLOADED: _TRY_LATER,
    Refusal.CANNOT_DECIDE: _TRY_LATER,
    Refusal.REPLY_BLOCKED: "Follow the advice above if there is any. "
    "Otherwise tell the user, and do not try to get what was withheld in another way.",
}
_HAS_RUN = "The tool ran, so any change that it makes may have been made. Do not repeat a change without checking."


def explained(exchange: Exchange, refused: Refused, request: OriginalRequest) -> Refused:
    """`request` is the one that the refusal answers."""
    if refused.result is not None or not exchange.ref:
        return refused
    refused = replace(refused, headers={**refused.headers, headers.REF: exchange.ref})
    if exchange.ruleset.policy.refuses_with_results and refused.refusal in _NEXT_STEPS and _awaits_tool_result(request):
        return replace(refused, result=_tool_result(exchange, refused, request.call))
    return replace(refused, detail=f"{refused.detail} (ref {exchange.ref})".lstrip())


def _awaits_tool_result(request: OriginalRequest) -> bool:
    """A client that starts or polls a task expects another form of result. A resumed stream has no message."""
    call = request.call
    is_call_or_resumed = call.method == "tools/call" and call.message.get("method") in ("tools/call", None)
    return is_call_or_resumed and request.id is not None and "task" not in call.params


def _tool_result(exchange: Exchange, refused: Refused, call: Call) -> dict[str, Any]:
    # A server that refuses the token has not run the tool.
    ran, ref = exchange.is_sent and refused.refusal is not Refusal.SIGN_IN_REQUIRED, exchange.ref
    lines = [
        f"mcpfw withheld the reply. {_HAS_RUN}" if ran else "mcpfw refused this call. The tool did not run.",
        f"Why: {refused.message}",
        f"Next: {_NEXT_STEPS[Refusal.REPLY_BLOCKED if ran else refused.refusal]}",
        f"Reference: {ref}. An operator can run `mcpfw why {ref}`.",
    ]
    return {
        **({"resultType": "complete"} if call.is_modern else {}),
        "content": [{"type": "text", "text": "\n".join(lines)}],
        "isError": True,
        "_meta": {REFUSAL_KEY: {"code": refused.refusal.code, "ran": ran, "ref": ref}},
    }
