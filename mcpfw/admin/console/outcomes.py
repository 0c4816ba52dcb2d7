"""How a call ended, as the activity pages say it. Each record has a rank, and a call's outcome is its highest."""

from mcpfw.audit.records import LEFT_OUT, OPERATOR, REQUEST
from mcpfw.protocol.revisions import CLIENT_REPLY, END_SESSION, OPEN_STREAM

LABELS = {
    "allow": "Allowed",
    "flagged": "Reply flagged",
    "approval_required": "Needs approval",
    "deny": "Denied",
    "blocked": "Reply blocked",
    "failed": "Failed",
    "no_reply": "No reply",
    "approver": "Approvers' actions",
    "upkeep": "Sign-ins and reloads",
}
USUAL = tuple(name for name in LABELS if name != "upkeep")

# A call that is allowed and then judged again ends with its refusal, so refusals rank above replies.
BY_RANK = ("no_reply", "allow", "flagged", "failed", "blocked", "approval_required", "deny", "approver", "upkeep")

# In format 1 nothing ties a reply to its request, so there a missing reply cannot be seen.
_AWAITS_REPLY = (
    f"kind = '{REQUEST}' AND ref IS NOT NULL AND method NOT GLOB 'notifications/*' "
    f"AND method NOT IN ('{CLIENT_REPLY}', '{END_SESSION}', '{OPEN_STREAM}')"
)
_CASES = [
    ("verdict = 'clean'", "allow"),
    (f"verdict = 'allow' AND {_AWAITS_REPLY}", "no_reply"),
    ("verdict IN ('sign_in', 'reload', 'server_sign_in', 'server_sign_out')", "upkeep"),
    (f"kind = '{OPERATOR}'", "approver"),
    (f"verdict = '{LEFT_OUT}'", "deny"),
    *((f"verdict = '{name}'", name) for name in ("allow", "flagged", "failed", "blocked", "approval_required")),
]
_WHENS = " ".join(f"WHEN {test} THEN {BY_RANK.index(outcome)}" for test, outcome in _CASES)
RANK = f"CASE {_WHENS} ELSE {BY_RANK.index('deny')} END"
"""A record's rank, in SQL."""
