"""Flow control for one server: a filter's `setup.flow`. docs/flow.md has the rules that this follows."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import Any

from mcpfw.flow import incoming
from mcpfw.flow.guarding import Findings, GuardCheck
from mcpfw.flow.holds import Cause, Hold, explanation, shown
from mcpfw.flow.outgoing import TooLarge, outgoing_of
from mcpfw.flow.sources import Sources
from mcpfw.flow.state import LINKS, VOUCHED, CallerFlow, FlowState, Source
from mcpfw.policy.decisions import Decision, Marks
from mcpfw.policy.drafting.reads import judge_for_work
from mcpfw.policy.flow import FlowPolicy, Guard
from mcpfw.protocol.destinations import Destination
from mcpfw.protocol.messages import Call, CallName, Reply
from mcpfw.protocol.paths import qualified
from mcpfw.protocol.tree import value_at
from mcpfw.scanning.injection import SIGNAL as INJECTION_SIGNAL
from mcpfw.util.errors import Unavailable
from mcpfw.util.offloading import offload


class FlowControl:
    def __init__(
        self,
        policy: FlowPolicy,
        state: FlowState,
        tools: Mapping[str, dict[str, Any]],
        name_of: Callable[[Call], CallName],
    ) -> None:
        self._policy, self._state, self._tools, self._name_of = policy, state, tools, name_of
        self._seconds = policy.forget_after_seconds
        self._vouched = VOUCHED._replace(salt=policy.vouch_digest)  # so a change of `vouch` ends what it vouched for
        self._sources, self._guard_check = Sources(policy, tools), GuardCheck(state, self._vouched, tools)
        self._follows_links = policy.max_followed_links > 0 and any(guard.reads for guard in policy.guards)
        # A drafted policy has a guard for each tool. Only pinned names are cached, so the catalog bounds both caches.
        self._guards_of_pinned = cache(partial(policy.guards_of, "tools/call"))
        self._may_write = cache(self._judge_whether_it_writes)

    async def marks(self, call: Call) -> Marks:
        """The marks of the caller of `call`."""
        return self._marks_in(await self._state.get(call.caller.name))

    async def check(self, call: Call) -> Hold | None:
        """Why the call may not pass, if it may not. Unless the run is dry, it counts as the caller's activity."""
        if not call.is_dry_run:
            with suppress(Unavailable):  # only a guarded call needs the store
                await self._note_call(call)
        guards = self._guards_of(call)
        if not guards:
            return None
        flow = await self._state.get(call.caller.name)
        marks = self._marks_in(flow)
        guards = [guard for guard in guards if marks.untrusted and (marks.private or not guard.reads)]
        findings = await self._guard_check.run(call, guards)
        cause = findings.cause or (Cause.UNKNOWN_DESTINATION if findings.unknown or findings.unparsed else None)
        if findings.followed and not await self._may_follow(call, flow, len(findings.followed)):
            findings.unknown += findings.followed
            cause = cause or Cause.TOO_MANY_LINKS
        return self._hold(cause, call, flow, guards, findings) if cause else None

    async def note(self, call: Call, reply: Reply, signals: Sequence[str]) -> None:
        """Commit the marks that a message earns, and keep what it makes known. It is about to be released."""
        of_tool, flagged = self._sources.marks_for(call, reply), INJECTION_SIGNAL in signals
        before = None
        if flagged or any(of_tool):
            before = await self._mark(call, of_tool, flagged)
        # An error often repeats what the agent sent.
        result = _tool_result(call, reply)
        if result is not None and result.get("isError") is not True and (call.tool or any(of_tool)):
            with suppress(Unavailable):  # the firewall then asks more often
                if call.tool and not flagged and self._policy.vouchers:
                    await self._keep_vouched(call, result, len(reply.document.raw), before)
                if self._follows_links:
                    await self._keep_links(call, reply, of_tool, before)

    def _marks_in(self, flow: CallerFlow) -> Marks:
        return Marks(flow.untrusted is not None or self._policy.assume_untrusted, flow.private is not None)

    async def _note_call(self, call: Call) -> None:
        def note_write(old: CallerFlow) -> CallerFlow:
            is_new = self._marks_in(old).untrusted and call.server not in old.written_to
            return replace(old, written_to=(*old.written_to, call.server)) if is_new else old

        if self._follows_links and call.tool in self._tools and self._may_write(call.tool):
            await self._state.update(call.caller.name, note_write, self._seconds)
        elif self._state.needs_renewal(call.caller.name, self._seconds):
            await self._state.renew(call.caller.name, self._seconds)

    def _judge_whether_it_writes(self, tool: str) -> bool:
        only_retrieves = any(guard.reads for guard in self._guards_of_pinned(tool))
        return not only_retrieves and judge_for_work(self._tools[tool])[0] is not Decision.ALLOW

    def _guards_of(self, call: Call) -> Sequence[Guard]:
        if call.tool in self._tools:
            return self._guards_of_pinned(call.tool)
        return self._policy.guards_of(call.method, call.tool)

    def _as_source(self, call: Call) -> Source:
        named = self._name_of(call)
        return Source(call.server, named.method, named.name, time.time())

    async def _may_follow(self, call: Call, flow: CallerFlow, count: int) -> bool:
        """Counted in one atomic step, so that parallel calls cannot pass the limit together."""

        def fits(old: CallerFlow) -> bool:
            return old.followed_links + count <= self._policy.max_followed_links

        def follow(old: CallerFlow) -> CallerFlow:
            return replace(old, followed_links=old.followed_links + count) if fits(old) else old

        return fits(flow if call.is_dry_run else await self._state.update(flow.caller, follow, self._seconds))

    def _hold(self, cause: Cause, call: Call, flow: CallerFlow, guards: Sequence[Guard], findings: Findings) -> Hold:
        subject, unknown = self._as_source(call).subject, list(dict.fromkeys([*findings.unknown, *findings.unparsed]))
        destinations = shown(unknown)
        return Hold(
            reason=cause.reason,
            explanation=explanation(cause, flow, subject, reads=all(guard.reads for guard in guards)),
            destinations=destinations,
            can_be_remembered=not (findings.cause or findings.unparsed) and destinations == tuple(unknown),
            denies=self._policy.decision is Decision.DENY,
        )

    async def _mark(self, call: Call, of_tool: Marks, flagged: bool) -> CallerFlow:
        """Gives the caller's state as it was before."""
        caller = call.caller.name
        if call.tool and not flagged and not self._state.needs_renewal(caller, self._seconds):
            before = await self._state.get(caller)
            if before.has_marks_from(qualified(call.server, call.tool), of_tool):
                return before  # as for most replies
        source = self._as_source(call)
        sources = {mark: source for mark, is_earned in of_tool._asdict().items() if is_earned}
        if flagged:
            sources.setdefault("untrusted", replace(source, flagged=True))
        return await self._state.mark(caller, sources, self._seconds)

    async def _keep_vouched(self, call: Call, result: Mapping[str, Any], size: int, before: CallerFlow | None) -> None:
        fields = self._policy.vouched_fields(call.tool or "")
        vouched = await offload(size, incoming.vouched_in, result, fields) if fields else set()
        if vouched and self._marks_in(before or await self._state.get(call.caller.name)).untrusted:
            # A hijacked agent must not vouch for an address by having a tool repeat it.
            sent = incoming.destinations_sent(call) if _has_arguments(call) else None
            vouched = set() if sent is None else {text for text in vouched if text.lower() not in sent}
        if vouched:
            await self._state.add(self._vouched, call.caller.name, vouched, self._seconds)

    async def _keep_links(self, call: Call, reply: Reply, of_tool: Marks, before: CallerFlow | None) -> None:
        guards = [guard for guard in self._guards_of(call) if guard.reads]
        page = _page_retrieved(call, guards[0]) if guards else None
        if not (links := await offload(len(reply.document.raw), incoming.links_of, reply, page)):
            return
        before = before or await self._state.get(call.caller.name)
        marks = self._marks_in(before)
        if marks.untrusted and (marks.private or of_tool.private):
            # The agent may have joined private data to a link of its own, and now has that read back.
            is_elsewhere = of_tool.untrusted and call.server not in before.written_to
            is_from_outside = (bool(guards) or is_elsewhere) and not of_tool.private
            if not _has_arguments(call) or (before.written_to and not is_from_outside):
                return
            # A known page passes with any query, and may repeat it as a link to an unknown part of its host.
            is_known = page is not None and any(guard.knows(page) for guard in guards)
            links = incoming.without_echoes(links, call, None if is_known else page)
        await self._state.add(LINKS, call.caller.name, links, self._seconds)


def _has_arguments(call: Call) -> bool:
    """Those of a task or of a resumed call were not kept."""
    return call.message.get("method") == call.method


def _tool_result(call: Call, reply: Reply) -> Mapping[str, Any] | None:
    """On 2026-07-28, `tasks/get` carries it inside the task."""
    inner = value_at(reply.result, "result") if call.message.get("method") == "tasks/get" else None
    return inner if isinstance(inner, dict) else reply.result


def _page_retrieved(call: Call, guard: Guard) -> Destination | None:
    with suppress(TooLarge):
        named = outgoing_of(call, guard).named
        if len(named) == 1 and named[0].url:
            return named[0]
    return None
