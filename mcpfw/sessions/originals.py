"""Remembers which request a later result answers, so that the result is judged by that request's tool."""

from typing import NamedTuple

from mcpfw.protocol import wirejson
from mcpfw.protocol.jsonrpc import RequestId
from mcpfw.protocol.messages import Call, on_behalf_of
from mcpfw.state.store import Store

_AMBIGUOUS = wirejson.encode(["(ambiguous)", None])


class OriginalRequest(NamedTuple):
    """The request that a reply answers. It is an earlier one if the client resumes a stream or polls a task."""

    call: Call
    id: RequestId | None


async def remember_call(store: Store, key: str, call: Call, seconds: float) -> None:
    named = wirejson.encode([call.method, call.tool])
    # An id that is used twice must not lend one tool's limits and exemptions to another's result.
    await store.put(key, named if await store.get(key) in (None, named) else _AMBIGUOUS, seconds)


async def recall_call(store: Store, key: str, fetching: Call) -> Call | None:
    """A copy of `fetching` with the method and tool that were remembered under `key`, or None."""
    stored = await store.get(key)
    return None if stored is None else on_behalf_of(fetching, *wirejson.parse(stored, wirejson.TRUSTED).value)
