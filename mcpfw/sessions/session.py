"""Whose each 2025 session is. The upstream cannot tell, since it sees every caller as the firewall."""

import hashlib
import time

from mcpfw.protocol import headers, wirejson
from mcpfw.protocol.messages import ANONYMOUS, Call
from mcpfw.protocol.refusals import Refusal, Refused
from mcpfw.state.store import Store

_IDLE_SECONDS = 7 * 86400
_RENEW_SECONDS = 3600


async def note_session(store: Store, call: Call, session: str) -> None:
    if call.caller is not ANONYMOUS:
        await store.put(_key(call, session), b"%d" % time.time(), _IDLE_SECONDS)


async def check_session(store: Store, call: Call) -> None:
    """Another caller's session gets the same answer as one that never was."""
    session = call.headers.get(headers.SESSION_KEY)
    if session is None:
        return
    noted = await store.get(_key(call, session)) if headers.is_plain(session) else None
    if noted is None:
        raise Refused(Refusal.UNKNOWN_SESSION, "this caller has no such session; initialize a new one")
    if time.time() - int(noted) > _RENEW_SECONDS:
        await note_session(store, call, session)


def _key(call: Call, session: str) -> str:
    return f"session:{hashlib.sha256(wirejson.encode([call.caller.name, session])).hexdigest()}"
