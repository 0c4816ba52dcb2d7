"""Records of what operators do."""

from typing import Literal

from mcpfw.audit.records import OPERATOR, Record, json_list, now_ms
from mcpfw.audit.writer import AuditWriter

Action = Literal[
    "approve", "deny", "grant", "revoke", "clear", "reload", "sign_in", "server_sign_in", "server_sign_out"
]


def record_action(
    audit: AuditWriter,
    action: Action,
    actor: str,
    *,
    server: str | None = None,
    caller: str | None = None,
    method: str = "(operator)",
    tool_name: str | None = None,
    approval_id: str | None = None,
    reasons: list[str] | None = None,
) -> None:
    """The action has already taken effect. If the audit cannot be written now, the record waits for the next commit."""
    record = Record(
        kind=OPERATOR,
        created_ms=now_ms(),
        method=method,
        tool_name=tool_name,
        verdict=action,
        signals="[]",
        sha256=None,
        caller=caller,
        reasons=json_list(reasons or []),
        server=server,
        actor=actor,
        approval_id=approval_id,
    )
    audit.note(record)
    audit.flush()
