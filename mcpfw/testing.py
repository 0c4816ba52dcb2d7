"""Test a filter with no daemon: build a call or a reply, and run the class on it. See docs/plugins.md."""

import asyncio
import warnings
from collections.abc import Mapping
from typing import Any, NoReturn

from mcpfw.app.offline import empty_catalog, offline_approvals, offline_flow_state
from mcpfw.chain.base import RequestFilter, ResponseFilter
from mcpfw.chain.filter_state import FilterState
from mcpfw.chain.installed import REQUEST, RESPONSE
from mcpfw.chain.names import Names
from mcpfw.chain.replies import reply_after
from mcpfw.chain.requests import rewritten_call
from mcpfw.chain.setup import make_setup
from mcpfw.chain.stage import Notification, Stage
from mcpfw.chain.validation import check_class, check_options, has_notify_hook, unknown_hooks
from mcpfw.chain.verdicts import Pass, Refuse, RequireApproval, Rewrite, Verdict
from mcpfw.config.files import YamlFile
from mcpfw.flow.control import FlowControl
from mcpfw.policy.load import load_policy, policy_from
from mcpfw.protocol import jsonrpc
from mcpfw.protocol.frozen import frozen
from mcpfw.protocol.messages import ANONYMOUS, Call, Caller, Reply
from mcpfw.protocol.paths import DEFAULT_SERVER
from mcpfw.protocol.requests import build_request
from mcpfw.protocol.wirejson import Document
from mcpfw.scanning.secrets import SecretScanner
from mcpfw.state.memory import MemoryStore

__all__ = ["call", "new_state", "reply", "request", "run", "run_async"]


def call(
    tool: str,
    arguments: Mapping[str, Any] | None = None,
    *,
    caller: Caller = ANONYMOUS,
    server: str = DEFAULT_SERVER,
    is_dry_run: bool = False,
) -> Call:
    """A `tools/call`."""
    params = {"name": tool, "arguments": dict(arguments or {})}
    return request("tools/call", params, caller=caller, server=server, is_dry_run=is_dry_run)


def request(
    method: str,
    params: Mapping[str, Any] | None = None,
    *,
    caller: Caller = ANONYMOUS,
    server: str = DEFAULT_SERVER,
    is_dry_run: bool = False,
) -> Call:
    """A request of any method, with the id 1."""
    message, headers = build_request(method, params or {})
    document = Document.of(message)
    return Call(document, jsonrpc.message_kind(document.value), headers, caller, server=server, is_dry_run=is_dry_run)


def reply(text: str = "", /, **members: Any) -> Reply:
    """A tool's result that holds `text`, or else a message of these members: `result=`, `error=` or `method=`."""
    if text and members:
        raise TypeError("give a text or the message's members, not both")
    members = members or {"result": {"resultType": "complete", "content": [{"type": "text", "text": text}]}}
    document = Document.of({"jsonrpc": "2.0", **({} if "method" in members else {"id": 1}), **members})
    return Reply(document, jsonrpc.message_kind(document.value))


def new_state() -> FilterState:
    """An empty `setup.state`, in memory. Give it to several runs, so that each sees what the last one stored."""
    return FilterState("under test", MemoryStore(), offline_approvals().sealer)


def run(
    kind: type[RequestFilter] | type[ResponseFilter],
    call: Call,
    reply: Reply | None = None,
    *,
    options: Mapping[str, Any] | None = None,
    state: FilterState | None = None,
    policy: str | None = None,
) -> Verdict:
    """The verdict of a fresh `kind` on `call`, or on `reply` if given. A failure of the filter is raised.

    If the verdict lets the message through, `on_sent` or `on_release` runs too. `policy` is the text of a policy file.
    """
    return asyncio.run(run_async(kind, call, reply, options=options, state=state, policy=policy))


async def run_async(
    kind: type[RequestFilter] | type[ResponseFilter],
    call: Call,
    reply: Reply | None = None,
    *,
    options: Mapping[str, Any] | None = None,
    state: FilterState | None = None,
    policy: str | None = None,
) -> Verdict:
    """`run`, for a test that is itself async."""
    side, views = (REQUEST, [call]) if reply is None else (RESPONSE, [call, reply])
    if not issubclass(kind, side.base):
        raise TypeError("give a RequestFilter a call, and a ResponseFilter a call and a reply")
    options = frozen(dict(options or {}))
    check_class(kind, side)
    check_options(kind, options)
    for problem in unknown_hooks(kind):
        warnings.warn(f"{kind.__name__}.{problem}", stacklevel=2)
    rules = load_policy(None) if policy is None else policy_from(YamlFile("policy", policy))
    if call.server != DEFAULT_SERVER:
        rules = rules.for_server(call.server)
    catalog, secrets = empty_catalog(), SecretScanner()
    flow = FlowControl(rules.flow, offline_flow_state(), {}, Names(catalog, secrets).name_of) if rules.flow else None
    instance = kind(make_setup(rules, catalog, secrets, options, state or new_state(), flow))

    async def run_hook(stage_class: type[Stage], name: str, *arguments: object) -> Verdict:
        stage = stage_class(kind.__name__, instance, getattr(instance, name), built_in=False)
        given: Verdict = await stage.run(*arguments) if stage.waits else stage.run(*arguments)
        return given

    verdict = await run_hook(_RaisingStage, side.judge.name, *views)
    passed: tuple[object, ...]
    if reply is not None:
        passed = call, reply_after(reply, verdict), () if isinstance(verdict, Pass) else tuple(verdict.signals)
    else:
        passed = (rewritten_call(call, verdict.message) if isinstance(verdict, Rewrite) else call,)
    if has_notify_hook(kind, side) and not (call.is_dry_run or isinstance(verdict, Refuse | RequireApproval)):
        await run_hook(_RaisingNotification, side.notify.name, *passed)
    return verdict


class _RaisingStage(Stage):
    def failure(self, error: BaseException) -> NoReturn:
        raise error


class _RaisingNotification(_RaisingStage, Notification):
    pass
