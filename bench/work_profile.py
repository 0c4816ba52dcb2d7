"""The settings and the policy that the work profile drafts for `DAY_TOOLS`."""

import json

from bench.workload import DAY_TOOLS, TOOL
from mcpfw.config.files import YamlFile
from mcpfw.policy.drafting.draft import draft_policy
from mcpfw.policy.drafting.profiles import WORK

SETTINGS = {name.upper(): str(value) for name, value in WORK.limits if name in WORK.limits.model_fields_set}


def policy(*, with_flow: bool = True) -> str:
    """With flow control, each reply of the tool that is called earns both marks, and is searched for links."""
    drafted = YamlFile("policy.yaml", draft_policy(DAY_TOOLS, WORK)).value
    flow = drafted.pop("flow")
    if with_flow:
        marks = {mark: [*(flow.get(mark) or ()), TOOL["name"]] for mark in ("untrusted", "private")}
        return json.dumps(drafted | {"flow": flow | marks})
    rules = [rule for rule in drafted.get("rules") or () if "flow." not in rule.get("when", "")]
    return json.dumps(drafted | {"rules": rules})
