"""The marks, guards and rules that the work profile drafts. No call is sent."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mcpfw.config.files import YamlFile
from mcpfw.plugin import Caller
from mcpfw.policy.decisions import Marks
from mcpfw.policy.drafting.draft import draft_policy, draft_servers_policy
from mcpfw.policy.drafting.gaps import flow_gaps
from mcpfw.policy.drafting.profiles import STRICT, WORK
from mcpfw.policy.drafting.roles import role_of
from mcpfw.policy.lint import warnings, warnings_for_servers
from mcpfw.policy.load import policy_from
from tests.support.defaults import tool as bare_tool

STRING = {"type": "string"}
STRINGS = {"type": "array", "items": STRING}
BOT = Caller("bot")


def tool(name, strings="", properties=None, **members):
    return bare_tool(name, dict.fromkeys(strings.split(), STRING) | (properties or {}), **members)


def objects(strings):
    return {"type": "array", "items": {"type": "object", "properties": dict.fromkeys(strings.split(), STRING)}}


def drafted(*tools):
    file = YamlFile("draft", draft_policy(tools, WORK))
    policy = policy_from(file)
    assert warnings(file, policy, {each["name"]: each for each in tools}) == []
    assert [gap for each in tools for gap in flow_gaps(policy, each, None)] == []
    return policy


FETCH = tool("fetch", "url", {"max_length": {"type": "integer"}, "format": {**STRING, "enum": ["text", "html"]}})


@pytest.mark.parametrize(
    ("server", "definition", "marks"),
    [
        (None, FETCH, "untrusted"),
        (None, tool("brave_web_search", "query"), "untrusted"),
        ("brave", tool("search", "query"), "untrusted"),
        (None, tool("search", "query", description="Search the web."), "untrusted private"),
        (None, tool("list_web_apps"), "untrusted private"),
        (None, tool("get_invoice", "url"), "untrusted private"),
        ("notion", FETCH, "untrusted private"),
        (None, tool("browser_snapshot"), "untrusted private"),
        (None, tool("read_emails"), "untrusted private"),
        ("mail", tool("search", "query"), "untrusted private"),
        (None, tool("slack_get_users"), "untrusted private"),
        (None, tool("list_issues"), "untrusted private"),
        (None, tool("get_pull_request"), "untrusted private"),
        (None, tool("get_file_contents", "owner repo path"), "untrusted private"),
        (None, tool("run_script", "script"), "untrusted private"),
        (None, tool("get_item", annotations={"openWorldHint": True}), "untrusted private"),
        (None, tool("get_message", annotations={"openWorldHint": False}), "untrusted private"),
        (None, tool("read_file", "path"), "private"),
        (None, tool("edit_file", "path"), "private"),
        (None, tool("git_log", description="Shows each commit's message"), "private"),
        (None, tool("query", "sql"), "private"),
    ],
)
def test_marks(server, definition, marks):
    role = role_of(definition, server)
    assert [mark for mark in Marks._fields if getattr(role, mark)] == marks.split()


@pytest.mark.parametrize(
    "definition", [FETCH, tool("get_webpage", "url"), tool("scrape_urls", "", {"urls": STRINGS}), tool("fetch", "uri")]
)
def test_a_tool_that_only_retrieves_is_allowed_behind_a_guard_and_a_rule(definition):
    policy, name, key = drafted(definition), definition["name"], next(iter(definition["inputSchema"]["properties"]))
    (guard,) = policy.flow.guards
    assert (guard.reads, guard.to, guard.known, policy.flow.vouchers) == (True, {(key,)}, (), ())
    assert policy.tool_outcome(name, {key: "https://docs.example.com/a"}, BOT).decision == "allow"
    for url in ("http://localhost:8080/", "http://10.0.0.1/", "file:///srv/a", "no URL", ["http://wiki/"]):
        outcome = policy.tool_outcome(name, {key: url}, BOT)
        assert (outcome.decision, outcome.may_be_remembered) == ("approval_required", False)


@pytest.mark.parametrize(
    "definition",
    [
        tool("fetch", "url body"),
        tool("fetch", "url", {"headers": {"type": "object"}}),
        tool("fetch", "url", {"extra": {}}),
        tool("fetch", "url", {"\u00e9": STRING}),
        tool("fetch", "url", {"method": {"enum": ["GET", "POST"]}}),
        tool("fetch", "url", annotations={"readOnlyHint": False}),
        tool("fetch", "id"),
        tool("fetch_and_save", "url"),
        tool("browser_navigate", "url", annotations={"readOnlyHint": True}),
        tool("frobnicate", "url", annotations={"readOnlyHint": True}),
        {"name": "fetch", "inputSchema": {"properties": {"url": STRING}, "additionalProperties": True}},
    ],
)
def test_a_tool_that_may_do_more_than_retrieve_keeps_its_approval(definition):
    policy = drafted(definition)
    assert policy.tool_decision(definition["name"]) == "approval_required"
    assert [guard.reads for guard in policy.flow.guards] == [False]


@pytest.mark.parametrize(
    ("definition", "to"),
    [
        (tool("send_email", "from subject body inReplyTo", dict.fromkeys(["to", "cc", "bcc"], STRINGS)), "to cc bcc"),
        (tool("send_email", "to body", {"also": {**STRING, "format": "email"}}), "to also"),
        (tool("slack_post_message", "channel_id text"), "channel_id"),
        (tool("slack_reply_to_thread", "channel_id thread_ts text"), "channel_id"),
        (tool("create_event", "title", {"attendees": objects("email role")}), "attendees.email"),
        (tool("share_file", "path email"), "email"),
        (tool("browser_navigate", "url"), "url"),
        # Each of these can reach someone whom no argument names.
        (tool("reply_to_email", "message_id to cc body"), ""),
        (tool("send_draft", "draft_id cc"), ""),
        (tool("update_event", "id", {"attendees": STRINGS}), ""),
        (tool("create_issue", "owner repo title email"), ""),
        (tool("send_email", "to a.cc"), ""),
        (tool("delete_message", "channel id"), ""),
        (tool("run_script", "script url"), ""),
        (tool("run_command", "command"), ""),
        (tool("git_push", "repo_path"), ""),
        (tool("upload_file", "path"), ""),
        (tool("write_file", "bucket path"), ""),
        (tool("write_file", "path", annotations={"openWorldHint": True}), ""),
        (tool("create_or_update_file", "owner repo path"), ""),
        (tool("delete_entities", "ids"), ""),
        (tool("frobnicate", annotations={"readOnlyHint": True, "openWorldHint": False}), ""),
    ],
)
def test_what_may_send_or_destroy_is_held_and_guarded(definition, to):
    policy = drafted(definition)
    assert policy.tool_decision(definition["name"]) != "allow"
    assert [guard.reads for guard in policy.flow.guards] == [False]
    assert role_of(definition, None).to == to.split()


@pytest.mark.parametrize(
    "definition",
    [
        tool("write_file", "path content"),
        tool("edit", "file_path old_string new_string"),
        tool("move_file", "source destination"),
        tool("delete_file", "path"),
        tool("read_ssh_hosts"),
        tool("brave_web_search", "query"),
        tool("git_commit", "repo_path message"),
        tool("create_entities", description="Create entities in the knowledge graph"),
        tool("web_search", "query", description="Searches the web"),
    ],
)
def test_local_edits_and_searches_have_no_guard(definition):
    assert drafted(definition).flow.guards == ()


@pytest.mark.parametrize(
    ("definition", "arguments"),
    [
        (tool("write_file", "path content"), lambda path: {"path": path, "content": "~/.bashrc"}),
        (tool("move_file", "source destination"), lambda path: {"source": "/repo/a", "destination": path}),
        (tool("copy", "from to"), lambda path: {"to": path}),
        (tool("touch_files", "", {"paths": STRINGS}), lambda path: {"paths": ["/repo/a", path]}),
        (tool("write_files", "", {"files": objects("path text")}), lambda path: {"files": [{}, None, {"path": path}]}),
        (tool("write_files", "", {"files": {"additionalProperties": STRING}}), lambda path: {"files": {path: ""}}),
    ],
)
def test_a_write_to_a_file_that_runs_by_itself_cannot_be_remembered(definition, arguments):
    policy = drafted(definition)
    calls = [{}, arguments("/repo/src/a.py"), arguments("/repo/.git/hooks/pre-push"), arguments("/repo/x/../.VSCode")]
    outcomes = [policy.tool_outcome(definition["name"], call, BOT) for call in calls]
    assert {outcome.decision for outcome in outcomes} == {"approval_required"}
    assert [outcome.may_be_remembered for outcome in outcomes] == [True, True, False, False]


@pytest.mark.parametrize(
    ("arguments", "marks", "is_held"),
    [
        ({"url": "https://example.com/"}, Marks(untrusted=True), False),
        ({"url": "https://example.com/"}, Marks(True, True), True),
        ({"pageURL": "http://localhost/"}, Marks(), True),
        ({"topic": "security"}, Marks(True, True), False),
        ({}, Marks(True, True), False),
    ],
)
def test_a_prompt_with_a_url_is_no_way_around(arguments, marks, is_held):
    outcome = drafted(FETCH).rules.outcome("prompts/get", None, arguments, BOT, marks)
    assert (outcome and outcome.decision) == ("approval_required" if is_held else None)


def test_servers_with_long_names_get_rules_of_their_own():
    tools = [FETCH, tool("write_file", "path")]
    servers = {"a" * 63 + ending: tools for ending in "12"}
    file = YamlFile("draft", draft_servers_policy(servers, WORK, {}))
    policy = policy_from(file)
    assert len(policy.rules) == 5
    assert warnings_for_servers(file, policy, {name: {each["name"]: each for each in tools} for name in servers}) == []


def test_the_strict_profile_drafts_none_of_this():
    document = YamlFile("draft", draft_policy([FETCH, tool("write_file", "path")], STRICT)).value
    assert document.keys() == {"version", "default_decision", "tools"}
    assert document["tools"]["require_approval"] == ["fetch", "write_file"]


AWKWARD = st.text(st.sampled_from("\"'\\#:.-[]*{}|& \r\n\0\x85\u2028\ud83dé"), max_size=8)


@settings(max_examples=60, deadline=None)
@given(ending=AWKWARD, start=AWKWARD)
def test_no_name_of_a_tool_or_an_argument_breaks_the_draft(ending, start):
    keys = {f"{start}_{word}": STRING for word in ("path", "to", "url")}
    tools = [tool(name + ending, "", keys) for name in ("write_file", "send_mail", "fetch")]
    policy = policy_from(YamlFile("draft", draft_policy(tools, WORK)))
    assert not policy.tools.allow
    if "\ud83d" not in ending:
        assert not policy.tool_outcome("write_file" + ending, {f"{start}_path": ".bashrc"}, BOT).may_be_remembered
