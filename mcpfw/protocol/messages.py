"""What a filter sees: the call, and going back, one message of the reply."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from mcpfw.protocol import headers, jsonrpc, splicing
from mcpfw.protocol.frozen import frozen, frozen_document
from mcpfw.protocol.paths import DEFAULT_SERVER
from mcpfw.protocol.revisions import CLIENT_REPLY, MODERN, TARGET_PARAMETER
from mcpfw.protocol.wirejson import Document, utf8

_NOTHING: Mapping[str, Any] = frozen({})


@dataclass(frozen=True, slots=True)
class Caller:
    """Who is calling, as the firewall established it. Nothing in the message has a say in this."""

    name: str
    groups: tuple[str, ...] = ()


ANONYMOUS = Caller("anonymous")
TOKEN_PREFIX = "jwt:"  # starts the name of a caller who signs in with a token


WITHHELD = "(withheld)"
"""Stands in for a name that holds a credential."""


class CallName(NamedTuple):
    """How a record or a log line names a call. A URI is a payload, so only tools and prompts have a name."""

    method: str
    name: str | None = None


class Call:
    """One message from the client.

    `method` is its JSON-RPC method, or `(reply)`, `(get)` or `(delete)` for what has none. `tool` is set for
    `tools/call` only. `target` is the tool's or prompt's name, the resource's URI or the task's id. `headers` holds
    those that go upstream, by lower-case name.
    """

    __slots__ = (
        "_read_only",
        "arguments",
        "caller",
        "document",
        "headers",
        "id",
        "is_dry_run",
        "is_modern",
        "kind",
        "message",
        "method",
        "params",
        "revision",
        "server",
        "target",
        "tool",
    )

    def __init__(
        self,
        document: Document,
        kind: jsonrpc.MessageKind | None,
        forwarded: Mapping[str, str],
        caller: Caller,
        method: str = CLIENT_REPLY,
        server: str = DEFAULT_SERVER,
        is_dry_run: bool = False,
    ) -> None:
        message = document.value
        self.document = document
        self.message: Mapping[str, Any] = message
        self.kind = kind
        self.caller = caller
        self.server = server
        self.is_dry_run = is_dry_run
        self.headers = forwarded
        self.revision: str | None = forwarded.get(headers.VERSION_KEY)
        self.is_modern = self.revision == MODERN  # it speaks 2026-07-28, and not a revision of 2025
        self.id: jsonrpc.RequestId | None = message.get("id") if kind == "request" else None
        asks = kind == "request" or kind == "notification"
        self.method: str = message["method"] if asks else method
        self.params: Mapping[str, Any] = message.get("params", _NOTHING) if asks else _NOTHING
        arguments = self.params.get("arguments")
        self.arguments: Any = _NOTHING if arguments is None else arguments
        target = self.params.get(TARGET_PARAMETER[self.method]) if self.method in TARGET_PARAMETER else None
        self.target: str | None = target if isinstance(target, str) else None
        self.tool = self.target if self.method == "tools/call" else None
        self._read_only: Call | None = None

    @property
    def all_text(self) -> bytes:
        """Every key and string of the message, in UTF-8, for one quick search."""
        return self.document.text


class Reply:
    """One message from the upstream.

    `kind` is `result`, `error`, `request` or `notification`. It is None for anything else, such as an error page, and
    `message` may then be plain text. `framing` holds the other lines of its SSE event.
    """

    __slots__ = ("_read_only", "document", "framing", "kind", "message", "result")

    def __init__(self, document: Document, kind: jsonrpc.MessageKind | None, framing: bytes = b"") -> None:
        self.document = document
        self.message: Any = document.value
        self.kind = kind
        self.result: Mapping[str, Any] | None = document.value["result"] if kind == "result" else None
        self.framing = framing
        self._read_only: Reply | None = None

    @property
    def all_text(self) -> bytes:
        """Every key and string of the message, in UTF-8, for one quick search."""
        return self.document.text

    def with_message(self, message: Any) -> "Reply":
        """This reply as it would be after a rewrite."""
        was_text = isinstance(self.message, str) and self.document.raw == utf8(self.message)
        document = Document(message.encode(), message) if was_text else splicing.changed(self.document, message)
        return Reply(document, self.kind, self.framing)


def arguments_for_rules(call: Call) -> Any:
    """What the policy sees as a call's arguments. For a method that has none, that is its parameters."""
    return call.arguments if call.method in ("tools/call", "prompts/get") else call.params


def on_behalf_of(call: Call, method: str, target: str | None) -> Call:
    """`call` with the method and target of the earlier call whose result it fetches. Its arguments were not kept."""
    stand_in = copy.copy(call)
    stand_in.method, stand_in.target, stand_in._read_only = method, target, None
    stand_in.tool = target if method == "tools/call" else None
    return stand_in


def from_caller(call: Call, caller: Caller) -> Call:
    """`call`, with a caller whose groups a reload may have changed."""
    twin = copy.copy(call)
    twin.caller, twin._read_only = caller, None
    return twin


def read_only_call(call: Call) -> Call:
    if call._read_only is None:
        document, forwarded = frozen_document(call.document), frozen(dict(call.headers))
        view = Call(document, call.kind, forwarded, call.caller, call.method, call.server, call.is_dry_run)
        view.method, view.target, view.tool = call.method, call.target, call.tool
        call._read_only = view
    return copy.copy(call._read_only)  # so that setting an attribute misleads no later plugin


def read_only_reply(reply: Reply) -> Reply:
    if reply._read_only is None:
        reply._read_only = Reply(frozen_document(reply.document), reply.kind, reply.framing)
    return copy.copy(reply._read_only)
