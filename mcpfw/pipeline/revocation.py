"""Ends a call as soon as its caller's key expires or a reload revokes it, whatever the call is waiting for."""

import asyncio
import time
from dataclasses import replace
from types import TracebackType

from mcpfw.pipeline.agent import AgentRequest
from mcpfw.pipeline.exchange import Exchange
from mcpfw.pipeline.recording import Recorder
from mcpfw.protocol.messages import ANONYMOUS
from mcpfw.protocol.refusals import Refused

_LONGEST_TIMER_SECONDS = 60.0  # timers do not follow a clock that is set, or a machine that sleeps


class RevocationWatch:
    """If the key expires or is revoked inside this `with` block, the block is cancelled and raises `Refused`."""

    __slots__ = ("_exchange", "_recorder", "_refused", "_request", "_task", "_timer")

    def __init__(self, exchange: Exchange, request: AgentRequest, recorder: Recorder) -> None:
        self._exchange, self._request, self._recorder = exchange, request, recorder
        self._task: asyncio.Task[object] | None = None
        self._refused: Refused | None = None
        self._timer: asyncio.TimerHandle | None = None

    def __enter__(self) -> None:
        exchange = self._exchange
        if exchange.caller is ANONYMOUS:
            return
        expires = self._request.key_expiry(exchange.caller) is not None
        if (expires or exchange.server.ruleset is not exchange.ruleset) and (refused := self._refusal()):
            raise self._recorded(refused)
        self._task = asyncio.current_task()
        exchange.server.listeners.add(self._check)
        if expires:
            self._set_timer()

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if self._task:
            self._exchange.server.listeners.discard(self._check)
            self._stop_timer()
            if self._refused and self._task.uncancel() == 0:  # above 0, the agent has disconnected too
                raise self._recorded(self._refused) from None

    def _check(self) -> None:
        if self._task and not self._refused and (refused := self._refusal()):
            self._refused = refused
            self._task.cancel()
        elif not self._refused:
            self._set_timer()  # a reload may have changed the expiry

    def _set_timer(self) -> None:
        self._stop_timer()
        if (expiry := self._request.key_expiry(self._exchange.caller)) is not None:
            seconds = min(expiry - time.time(), _LONGEST_TIMER_SECONDS)
            self._timer = asyncio.get_running_loop().call_later(seconds, self._check)

    def _stop_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None

    def _refusal(self) -> Refused | None:
        try:
            self._request.confirm(self._exchange.caller)
        except Refused as refused:
            return refused.with_traceback(None)
        return None

    def _recorded(self, refused: Refused) -> Refused:
        exchange = self._exchange
        if exchange.is_sent:
            self._recorder.note_access_withdrawn(exchange, refused)
            return replace(refused, detail=f"{refused.detail}; the call may have run")
        self._recorder.withdraw_decision(exchange)
        return refused
