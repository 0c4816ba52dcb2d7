"""The audit record of an approver's action on a waiting call or a grant."""

from collections.abc import Mapping

from mcpfw.approvals.grants import Grant
from mcpfw.approvals.queue import Waiting
from mcpfw.audit.actions import Action, record_action
from mcpfw.audit.writer import AuditWriter
from mcpfw.protocol.messages import WITHHELD
from mcpfw.upstream.server import Server


def record_approver_action(
    audit: AuditWriter,
    servers: Mapping[str, Server],
    action: Action,
    approver: str,
    about: Waiting | Grant,
    reasons: list[str],
) -> None:
    server = servers.get(about.server)  # a reload may have removed it
    record_action(
        audit,
        action,
        approver,
        server=about.server,
        caller=about.caller,
        method=server.ruleset.names.method_name(about.method) if server else WITHHELD,
        tool_name=about.tool_name,
        approval_id=about.approval_id if isinstance(about, Grant) else about.id,
        reasons=reasons,
    )
