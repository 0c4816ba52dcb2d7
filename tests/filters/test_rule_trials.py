"""`mode: report` for one rule."""

import pytest

from mcpfw.util.errors import ConfigError
from tests.support.defaults import POLICY, TOOLS, tool

RULES = (
    POLICY
    + """\
rules:
  - {id: tried, tools: [search], when: 'args.limit > 10', decision: deny, mode: report}
  - {id: watched, tools: [search, unlisted], decision: require_approval, mode: report}
  - {id: enforced, tools: [search], when: 'has(args.query) && args.query == "no"', decision: deny}
  - {id: hidden, tools: [read_file], decision: deny, mode: report}
  - {id: notes, methods: [resources/read], decision: deny, mode: report}
"""
)
WATCHED = "would require approval: rules: watched"


@pytest.mark.parametrize(
    ("arguments", "noted"),
    [
        ({"limit": 11}, ["would block: rules: tried", WATCHED]),
        ({"limit": 1}, [WATCHED]),
        ({}, ["would block: rules: tried (error)", WATCHED]),
    ],
)
async def test_each_rule_that_would_stop_a_call_is_recorded_and_the_call_passes(firewall, arguments, noted):
    fw = await firewall(RULES)
    assert (await fw.client.call("search", arguments)).result
    record = (await fw.audit())[0]
    assert (record["decision"], record["signals"]) == ("allow", ["would_block"])
    assert record["reasons"] == ["tools.allow: search", *noted]


async def test_the_rest_of_the_policy_is_enforced_and_no_tool_is_hidden_or_opened(firewall):
    fw = await firewall(RULES, [*TOOLS, tool("unlisted")])
    assert (await fw.client.call("search", {"query": "no", "limit": 11})).refusal == (200, -31040)
    assert (await fw.client.call("unlisted")).refusal == (200, -31040)
    listed = [each["name"] for each in (await fw.client.request("tools/list")).result["tools"]]
    assert "read_file" in listed and "unlisted" not in listed
    assert (await fw.client.request("resources/read", {"uri": "note://a"})).status == 200
    assert (await fw.audit())[0]["reasons"] == ["would block: rules: notes"]


async def test_a_rule_that_allows_has_nothing_to_report(firewall):
    with pytest.raises(ConfigError, match=r"rules\[0\].mode: .*nothing to report"):
        await firewall(POLICY + "rules: [{id: open, decision: allow, mode: report}]")
