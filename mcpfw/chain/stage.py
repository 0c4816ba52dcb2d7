"""One filter in a chain, with its deadline. Whatever goes wrong in it comes out as a refusal."""

import asyncio
import inspect
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import partial
from typing import Any

from mcpfw.chain.base import Filter
from mcpfw.chain.verdicts import Flag, Pass, Refuse, RefuseAt, Reported, RequireApproval, Rewrite, Verdict
from mcpfw.protocol import wirejson
from mcpfw.protocol.errors import InspectionError
from mcpfw.protocol.messages import Call, Reply, read_only_call, read_only_reply
from mcpfw.protocol.refusals import Refusal
from mcpfw.util import log
from mcpfw.util.errors import Unavailable
from mcpfw.util.offloading import offload

FILTER_FAILED = "filter_failed"
WOULD_BLOCK = "would_block"

_PASS = Pass()
_THREADS = 8
_SEQUENCES = (list, tuple)
_ACTIONS = {Rewrite: "rewrite", RequireApproval: "require approval", Refuse: "block"}


class BadVerdict(Exception):
    """The text is fixed, and says what the filter did wrong."""


class Stage:
    """`run` gives a verdict, or if `waits`, an awaitable of one. `run_on_large` is for a large message."""

    def __init__(
        self,
        name: str,
        instance: Filter[Any],
        hook: Callable[..., Any],
        *,
        built_in: bool,
        deadline: float | None = None,
        reports: bool = False,
    ) -> None:
        self.name = name
        self.reports = reports
        is_async = inspect.iscoroutinefunction(hook)
        self.waits = instance.blocking or is_async
        self.signals = instance.signals
        self._hook = hook if built_in else _on_read_only_views(hook)
        self._deadline = deadline
        self._is_built_in = built_in
        # A plugin's hooks run on the event loop, unless it asks for threads.
        self._judge_large = getattr(instance, "judge_large", self._offloaded) if built_in and not self.waits else None
        # Threads of its own: one that hangs cannot be stopped, and must not starve anything else.
        self._threads = ThreadPoolExecutor(_THREADS, f"mcpfw-{name}") if instance.blocking and not is_async else None
        self._free_threads = asyncio.Semaphore(_THREADS)
        self.run: Callable[..., Any] = self._run_plain
        if self.waits:
            awaiting = self._await_hook if deadline is None else self._await_until_deadline
            self.run = partial(awaiting, self._in_thread if self._threads else self._hook)

    def failure(self, error: BaseException) -> Verdict:
        if isinstance(error, InspectionError):
            return self._in_mode(Refuse("it is too costly to inspect", signals=[error.signal], reason=self.name))
        if isinstance(error, Unavailable):
            detail = str(error)
        else:
            detail = f"the filter {self.name} failed; the firewall's log says where"
            log.degraded("filter_failed", filter=self.name, error=_describe(error))
        reason = f"{self.name}: failed"
        return self._in_mode(Refuse(detail, signals=[FILTER_FAILED], reason=reason, refusal=Refusal.CANNOT_DECIDE))

    async def run_on_large(self, size: int, call: Call, *rest: object) -> Verdict:
        if self._judge_large:
            return await self._await_hook(self._judge_large, size, call, *rest)
        if not self._is_built_in:
            await offload(size, _read_only_views, call, rest)  # they are kept for its hook
        verdict: Verdict = await self.run(call, *rest) if self.waits else self.run(call, *rest)
        return verdict

    async def _offloaded(self, size: int, *views: object) -> object:
        return await offload(size, self._hook, *views)

    def _run_plain(self, *views: object) -> Verdict:
        try:
            if self._deadline is None:
                verdict = self._hook(*views)
            else:
                started = time.perf_counter()
                verdict = self._hook(*views)
                self._check_deadline(started)
            return verdict if type(verdict) is Pass and type(verdict.reason) is str else self._accept(verdict)
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            return self.failure(error)

    async def _await_until_deadline(self, hook: Callable[..., Any], *views: object) -> Verdict:
        # In a task of its own, so that the deadline holds even if the filter ignores its cancellation.
        task = asyncio.create_task(self._await_hook(hook, *views))
        try:
            await asyncio.wait([task], timeout=self._deadline)
        finally:
            overran = task.cancel()
        return self.failure(TimeoutError()) if overran or task.cancelled() else task.result()

    async def _await_hook(self, hook: Callable[..., Any], *views: object) -> Verdict:
        try:
            started = time.perf_counter()
            verdict = await hook(*views)
            self._check_deadline(started)
            return self._accept(verdict)
        except (KeyboardInterrupt, GeneratorExit, asyncio.CancelledError):
            raise
        except BaseException as error:
            return self.failure(error)

    async def _in_thread(self, *views: object) -> object:
        def run() -> object:
            try:
                return self._hook(*views)
            except StopIteration as error:  # a future cannot carry it
                raise BadVerdict("it raised StopIteration") from error

        # Calls wait here, since the pool's own queue would keep each one for as long as the threads hang.
        await self._free_threads.acquire()
        running = asyncio.get_running_loop().run_in_executor(self._threads, copy_context().run, run)
        running.add_done_callback(lambda _: self._free_threads.release())
        return await asyncio.shield(running)

    def _check_deadline(self, started: float) -> None:
        if self._deadline is not None and time.perf_counter() - started > self._deadline:
            raise TimeoutError

    def _accept(self, verdict: object) -> Verdict:
        if not isinstance(verdict, Verdict) or not isinstance(verdict.reason, str):
            raise BadVerdict("it must return Pass, Flag, Rewrite, RequireApproval or Refuse")
        if isinstance(verdict, Pass):
            return verdict
        if not isinstance(verdict.signals, _SEQUENCES) or not self.signals.issuperset(verdict.signals):
            raise BadVerdict("its signals must be a list of names that its class declares in `signals`")
        if isinstance(verdict, Refuse):
            _check_refusal(verdict)
        elif isinstance(verdict, RequireApproval):
            _check_approval(verdict)
        return self._in_mode(verdict)

    def _in_mode(self, verdict: Flag | Rewrite | RequireApproval | Refuse) -> Verdict:
        if not self.reports or isinstance(verdict, Flag):
            return verdict
        action = next(words for kind, words in _ACTIONS.items() if isinstance(verdict, kind))
        reason = f"would {action}: {verdict.reason or self.name}"
        place = verdict.place if isinstance(verdict, RefuseAt) else ()
        return Reported([*verdict.signals, WOULD_BLOCK], reason=reason, place=place)


class Notification(Stage):
    """Runs `on_sent` or `on_release`. Such a hook gives no verdict, so the result is `Pass` unless it fails."""

    def _accept(self, verdict: object) -> Verdict:
        if verdict is not None:
            raise BadVerdict("on_sent and on_release must return None")
        return _PASS


def _check_refusal(verdict: Refuse) -> None:
    if type(verdict.message) is not str:
        raise BadVerdict("a refusal's message must be text")
    if not isinstance(verdict.refusal, Refusal) or verdict.refusal is Refusal.REPLY_BLOCKED:
        raise BadVerdict("`refusal` must be a Refusal other than REPLY_BLOCKED")
    if type(verdict.retry_after_seconds) not in (int, float) or not 0 <= verdict.retry_after_seconds < 1e9:
        raise BadVerdict("`retry_after_seconds` must be a number of seconds")
    if verdict.data is None:
        return
    try:
        wirejson.encode(verdict.data)
    except (TypeError, ValueError):
        raise BadVerdict("a refusal's data must be JSON") from None


def _check_approval(verdict: RequireApproval) -> None:
    places = verdict.destinations
    if not isinstance(places, _SEQUENCES) or not all(type(text) is str for text in (verdict.explanation, *places)):
        raise BadVerdict("`explanation` must be text, and `destinations` a list of texts")
    if verdict.remember not in ("tool", "never") and not (verdict.remember == "destination" and places):
        raise BadVerdict('`remember` must be "tool" or "never", or "destination" if there are destinations')


def _on_read_only_views(hook: Callable[..., Any]) -> Callable[..., Any]:
    return lambda call, *rest: hook(*_read_only_views(call, rest))


def _read_only_views(call: Call, rest: tuple[object, ...]) -> list[object]:
    return [read_only_call(call), *(read_only_reply(each) if isinstance(each, Reply) else each for each in rest)]


def _describe(error: BaseException) -> str:
    if isinstance(error, BadVerdict):
        return str(error)
    return "it overran its timeout_ms" if type(error) is TimeoutError and not error.args else log.fault(error)
