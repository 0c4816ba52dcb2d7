"""Matching what a server sends to the request that waits for it."""

from contextlib import suppress

from mcpfw.pipeline.exchange import Exchange
from mcpfw.protocol.inspector import Message
from mcpfw.protocol.jsonrpc import RequestId
from mcpfw.protocol.leniency import is_same_id
from mcpfw.protocol.refusals import Refusal, Refused
from mcpfw.protocol.revisions import LISTENING_METHODS
from mcpfw.util.errors import Unavailable
from mcpfw.util.offloading import offload


async def with_id_of(message: Message, request_id: RequestId | None) -> Message:
    """If `message` answers that request, it gets the id in the request's own type, so that no client misreads it."""
    if message.kind not in ("result", "error"):
        return message
    value = message.document.value
    if value.get("id") == request_id or not is_same_id(request_id, value.get("id")):
        return message
    return await offload(len(message.raw), message.changed_to, {**value, "id": request_id})


async def check_missing_result(exchange: Exchange, status: int) -> None:
    """For a reply that has ended with no result. Raises `Refused` if the agent would otherwise wait for one."""
    call = exchange.call
    # After 202 the result may come on a GET stream, and any other status is an error already.
    if call.kind != "request" or call.method in LISTENING_METHODS or status == 202 or status >= 300:
        return
    with suppress(Unavailable):
        if not call.is_modern and await exchange.session.cancellations.came_since(call.id, exchange.arrived_at):
            return
    raise Refused(Refusal.UPSTREAM_UNREACHABLE, "it ended its reply with no result; the call may have run")
