import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from mcpfw.config.files import YamlFile
from mcpfw.policy.drafting.draft import draft_policy
from mcpfw.policy.load import policy_from
from tests.support.defaults import tool


def drafted(*tools):
    return policy_from(YamlFile("draft", draft_policy(tools)))


@pytest.mark.parametrize(
    ("name", "annotations", "decision"),
    [
        ("get_weather", {}, "allow"),
        ("getWeather", {"readOnlyHint": True}, "allow"),
        ("get_weather", "not an object", "allow"),
        ("get_weather", {"readOnlyHint": False}, "approval_required"),
        ("get_weather", {"readOnlyHint": True, "destructiveHint": True}, "approval_required"),
        ("echo", {}, "approval_required"),
        ("echo", {"readOnlyHint": True}, "approval_required"),
        ("API-delete-a-block", {"readOnlyHint": True}, "approval_required"),
        ("get_and_delete", {}, "approval_required"),
        ("run_command", {"readOnlyHint": True}, "deny"),
        ("get-env", {}, "deny"),
    ],
)
def test_annotations_only_tighten(name, annotations, decision):
    assert drafted(tool(name, annotations=annotations)).tool_decision(name) == decision


def test_a_claim_to_be_read_only_is_noted():
    text = draft_policy([tool("echo", annotations={"readOnlyHint": True}), tool("wipe")])
    assert '- "echo"  # the server claims that it is read-only' in text
    assert '- "wipe"\n' in text


def test_a_name_that_is_a_glob_covers_only_itself():
    policy = drafted(tool("get_*"), tool("get_[a-z]"), tool("get_?"))
    assert [policy.tool_decision(name) for name in ("get_*", "get_[a-z]", "get_?")] == ["allow"] * 3
    assert policy.tool_decision("get_x") == "deny"


def test_no_tools_and_a_name_that_is_not_unicode_leave_the_default():
    assert drafted().tool_decision("get_x") == "deny"
    assert drafted(tool("get_\ud83d")).tool_decision("get_\ud83d") == "deny"


AWKWARD = st.text(st.sampled_from("\"'\\#:-[]*?{}&! \t\r\n\0\x1b\x85\xa0\u2028\ufeff\u3164\U000e0041é"), max_size=20)


@settings(max_examples=60)
@given(ending=AWKWARD, description=AWKWARD | st.text())
@example(ending='"\n  allow:\n    - "*', description='\n  allow: ["*"]')
def test_no_name_or_description_changes_the_rest_of_the_policy(ending, description):
    policy = drafted(tool("wipe" + ending, description=description))
    assert policy.tool_decision("wipe" + ending) == "approval_required"
    assert len(policy.tools.require_approval.patterns) == 1
    assert not policy.tools.allow and not policy.tools.deny
