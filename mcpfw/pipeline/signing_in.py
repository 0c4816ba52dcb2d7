"""Calls to a server that needs a person's sign-in: asking for it, and waiting for it."""

import asyncio
import time
from contextlib import suppress
from dataclasses import replace
from secrets import token_hex

from mcpfw.approvals.binding import ROUND_MEMBERS, first_round
from mcpfw.chain.requests import rewritten_call
from mcpfw.pipeline import stand_in
from mcpfw.pipeline.exchange import Exchange
from mcpfw.protocol.elicitation import ask_to_open, can_ask_to_open, has_declined
from mcpfw.protocol.refusals import Refusal, Refused
from mcpfw.scanning.own import CALL_SECRETS, own_detectors
from mcpfw.upstream.transport import SignInNeeded, SignIns, SignInStatus
from mcpfw.util.errors import Unavailable
from mcpfw.util.shutdown import Shutdown

_ASKED = "mcpfw-sign-in"
_POLL_SECONDS = 0.25


class SignInWait:
    """A client that has shown the link repeats its call at once, long before the person has finished."""

    def __init__(self, seconds: float, shutdown: Shutdown) -> None:
        self._seconds, self._shutdown = seconds, shutdown

    async def wait_if_asked(self, exchange: Exchange, sign_ins: SignIns) -> None:
        """It comes before the filters, so the call is judged by the rules in force when the wait ends."""
        call = exchange.received
        if call.params.get("requestState") != _ASKED:
            return
        exchange.was_asked_to_sign_in = True
        exchange.call = exchange.received = rewritten_call(call, first_round(call))
        deadline = exchange.arrived_at + (0 if has_declined(call, _ASKED) else self._seconds)
        while time.time() < deadline and not (self._shutdown.has_begun or exchange.has_lost_server):
            if (await sign_ins.state(exchange.caller.name)).status is SignInStatus.SIGNED_IN:
                return
            await asyncio.sleep(_POLL_SECONDS)


async def has_lost_sign_in(exchange: Exchange) -> bool:
    """For a listening stream, which outlasts the tokens that opened it. Its scan learns of the latest ones."""
    if not (exchange.transport.sign_ins and (used := exchange.used_sign_in)):
        return False
    now = await exchange.transport.sign_ins.state(exchange.caller.name)
    CALL_SECRETS.set(own_detectors({*used.secrets, *now.secrets}))
    return now.signed_in_at != used.signed_in_at or not now.secrets


async def require_sign_in(exchange: Exchange, sign_ins: SignIns) -> None:
    """It comes before approval, so that nobody approves a call which cannot be sent."""
    try:
        await sign_ins.require(exchange.caller.name)
    except SignInNeeded:
        exchange.own_answer = stand_in.answer(exchange.call, exchange.ruleset.catalog)
        if exchange.own_answer is None:
            raise
        exchange.ruling.note("not signed in: answered by the firewall")


async def with_link_shown(exchange: Exchange, refused: Refused) -> Refused:
    """A refusal that has a link to sign in, as a URL elicitation if the client takes those."""
    if not (isinstance(refused, SignInNeeded) and refused.data) or exchange.was_asked_to_sign_in:
        return refused
    url, call = refused.data["url"], exchange.call
    # The client would repeat the call by itself, and without the answers of its earlier rounds.
    if exchange.is_sent or any(member in call.params for member in ROUND_MEMBERS):
        return refused
    message = f"Sign in to {exchange.server.config.label or 'the MCP server'}, so that your agent can use it as you."
    if can_ask_to_open(call):
        return replace(refused, result=ask_to_open(url, message, _ASKED))
    with suppress(Unavailable):
        if call.kind == "request" and await exchange.session.shows_links():
            elicitation = {"mode": "url", "elicitationId": token_hex(16), "url": url, "message": message}
            return replace(refused, refusal=Refusal.SIGN_IN_BY_LINK, data={"elicitations": [elicitation]})
    return refused
