"""What the tool page says that the policy decides."""

import re

from tests.support.console import Visitor
from tests.support.firewall import AUDIT_TOKEN

POLICY = """
tools: {allow: [plain, narrowed, closed], require_approval: [held], deny: [banned]}
rules:
  - {id: admins, tools: [opened, held, banned], when: '"admins" in caller.groups', decision: allow}
  - {id: anyone, tools: [always], decision: allow}
  - {id: small, tools: [narrowed, unlisted], when: args.size > 1, decision: deny}
  - {id: nobody, tools: [closed], decision: deny}
"""
SHOWN = {
    "plain": ("Allowed", "tools.allow: plain"),
    "always": ("Allowed", "rules: anyone"),
    "opened": ("Depends on the call", "rules: admins (allow); otherwise default_decision: deny"),
    "narrowed": ("Depends on the call", "rules: small (deny); otherwise tools.allow: narrowed"),
    "held": ("Needs approval", "tools.require_approval: held"),
    "banned": ("Denied", "tools.deny: banned"),
    "closed": ("Denied", "rules: nobody"),
    "unlisted": ("Denied", "default_decision: deny"),
}


async def test_a_tools_decision_takes_the_rules_into_account(firewall):
    visitor = Visitor(await firewall(POLICY, [{"name": name, "inputSchema": {"type": "object"}} for name in SHOWN]))
    await visitor.sign_in(AUDIT_TOKEN)
    await visitor.get("/console/tools")
    rows = re.findall(r'<code>(\w+)</code></a>.*?">([^<]+)</span>.*?muted">([^<]+)</td>', visitor.text, re.DOTALL)
    assert {name: (decision, why) for name, decision, why in rows} == SHOWN
