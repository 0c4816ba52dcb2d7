"""The API for filters. See docs/plugins.md.

The built-in filters in `mcpfw_filters` use only this API. Those in `mcpfw.chain.core` also use internal modules.
"""

from mcpfw.chain.base import RequestFilter, ResponseFilter
from mcpfw.chain.redaction import found_text, redacted
from mcpfw.chain.setup import Setup
from mcpfw.chain.verdicts import Flag, Pass, Refuse, RequireApproval, Rewrite, Verdict
from mcpfw.policy.model import Decision
from mcpfw.protocol.headers import agrees as header_agrees
from mcpfw.protocol.messages import Call, Caller, Reply
from mcpfw.protocol.refusals import Refusal
from mcpfw.protocol.tree import map_strings, replaced, value_at, walk
from mcpfw.scanning.secrets import SIGNALS as SECRET_SIGNALS
from mcpfw.scanning.secrets import Finding

__all__ = [
    "SECRET_SIGNALS",
    "Call",
    "Caller",
    "Decision",
    "Finding",
    "Flag",
    "Pass",
    "Refusal",
    "Refuse",
    "Reply",
    "RequestFilter",
    "RequireApproval",
    "ResponseFilter",
    "Rewrite",
    "Setup",
    "Verdict",
    "found_text",
    "header_agrees",
    "map_strings",
    "redacted",
    "replaced",
    "value_at",
    "walk",
]
