"""Test a filter with no daemon: build a call or a reply, and run the class on it. See docs/plugins.md."""

import asyncio
from collections.abc import Mapping
from typing import Any, NoReturn

from mcpfw.app.offline import NoApprovals, empty_catalog
from mcpfw.chain.base import RequestFilter, ResponseFilter, Setup
from mcpfw.chain.loading import REQUEST, RESPONSE, instantiate
from mcpfw.chain.replies import reply_after
from mcpfw.chain.requests import rewritten_call
from mcpfw.chain.stage import Stage
from mcpfw.chain.verdicts import Rewrite, Verdict
from mcpfw.policy.load import load_policy
from mcpfw.protocol import headers, jsonrpc
from mcpfw.protocol.frozen import frozen
from mcpfw.protocol.messages import ANONYMOUS, Call, Caller, Reply
from mcpfw.protocol.revisions import META_CAPABILITIES, META_VERSION, MODERN
from mcpfw.protocol.wirejson import Document
from mcpfw.scanning.injection import InjectionScanner
from mcpfw.scanning.secrets import SecretScanner

__all__ = ["call", "reply", "request", "run", "run_async"]


def call(tool: str, arguments: Mapping[str, Any] | None = None, *, caller: Caller = ANONYMOUS) -> Call:
    """A `tools/call`."""
    return request("tools/call", {"name": tool, "arguments": dict(arguments or {})}, caller=caller)


def request(method: str, params: Mapping[str, Any] | None = None, *, caller: Caller = ANONYMOUS) -> Call:
    """A request of any method, with the id 1."""
    meta = {META_VERSION: MODERN, META_CAPABILITIES: {}}
    document = Document.of({"jsonrpc": "2.0", "id": 1, "method": method, "params": {"_meta": meta, **(params or {})}})
    forwarded = {headers.VERSION_KEY: MODERN, headers.METHOD_KEY: method}
    built = Call(document, jsonrpc.message_kind(document.value), forwarded, caller)
    if built.target is not None:
        forwarded[headers.NAME_KEY] = headers.encode_value(built.target)
    return built


def reply(text: str = "", /, **members: Any) -> Reply:
    """A tool's result that holds `text`, or else a message of these members: `result=`, `error=` or `method=`."""
    if text and members:
        raise TypeError("give a text or the message's members, not both")
    members = members or {"result": {"resultType": "complete", "content": [{"type": "text", "text": text}]}}
    document = Document.of({"jsonrpc": "2.0", **({} if "method" in members else {"id": 1}), **members})
    return Reply(document, jsonrpc.message_kind(document.value))


def run(
    kind: type[RequestFilter] | type[ResponseFilter],
    call: Call,
    reply: Reply | None = None,
    *,
    options: Mapping[str, Any] | None = None,
) -> Verdict:
    """The verdict of a fresh `kind` on `call`, or on `reply` if given. A failure of the filter is raised."""
    return asyncio.run(run_async(kind, call, reply, options=options))


async def run_async(
    kind: type[RequestFilter] | type[ResponseFilter],
    call: Call,
    reply: Reply | None = None,
    *,
    options: Mapping[str, Any] | None = None,
) -> Verdict:
    """`run`, for a test that is itself async."""
    side, views = (REQUEST, [call]) if reply is None else (RESPONSE, [call, reply])
    if not issubclass(kind, side.base):
        raise TypeError("give a RequestFilter a call, and a ResponseFilter a call and a reply")
    setup = Setup(
        options=frozen(dict(options or {})),
        policy=load_policy(None),
        catalog=empty_catalog(),
        secrets=SecretScanner(),
        injection=InjectionScanner(),
        approvals=NoApprovals(),
    )
    instance = instantiate(kind, side, setup)
    stage = _RaisingStage(kind.__name__, instance, getattr(instance, side.hook), built_in=False)
    verdict: Verdict = await stage.run(*views) if stage.waits else stage.run(*views)
    if reply is not None:
        reply_after(reply, verdict)
    elif isinstance(verdict, Rewrite):
        rewritten_call(call, verdict.message)
    return verdict


class _RaisingStage(Stage):
    def failure(self, error: BaseException) -> NoReturn:
        raise error
