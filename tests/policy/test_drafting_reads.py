import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mcpfw.policy.drafting import words
from mcpfw.policy.drafting.powers import fetches_url
from mcpfw.policy.drafting.reads import judge_for_work
from mcpfw.policy.model import Decision

ALLOW, HOLD, DENY = Decision.ALLOW, Decision.APPROVAL_REQUIRED, Decision.DENY
READ_ONLY = {"readOnlyHint": True}
STRING = {"type": "string"}


def definition(name, properties=None, required=(), **members):
    schema = {"type": "object", "properties": properties or {}, "required": list(required)}
    return {"name": name, "inputSchema": schema, **members}


def decision(*arguments, **members):
    return judge_for_work(definition(*arguments, **members))[0]


READS = """
    git_status git_log git_diff directory_tree open_nodes git_diff_staged git_show db-stats
    get_commit list_commits get_post list_deploys get_pull_request list_merge_requests list_commit_statuses
    API-get-user slack_list_channels slack_get_users pods_get getWeather ListTables repo.describe
    search_code get_users_and_groups search_and_read get_sync_status list_leave_types list_report_balance_sheet
"""
SUPPORTED_READS = "kubectl_logs issue_read pull_request_read client_list web_search check_status query_docs whoami"
NOT_READS = """
    frobnicate do_it frobnicate_items git browser_snapshot
    delete_file mark_as_read flag_as_read get_and_delete wipe_search_index read_and_reply list_then_purge
    get_or_create_user getAndDelete get_and_frobnicate find_replace search_and_archive list_push
    list_push_item list_item_pin acme_search_index
    git_commit git_branch git_push git_fetch git_checkout check_out set_status commit_status log_event log_user
    email_summary open_pull_request open_issue open_file post_search run_get_request clear_history
    query execute_sql browser_evaluate read_query query_database fetch fetch_url get_url browser_navigate
"""


@pytest.mark.parametrize("name", READS.split())
def test_a_clear_read_is_allowed_with_or_without_annotations(name):
    assert judge_for_work({"name": name}) == (ALLOW, "")
    assert decision(name, annotations=READ_ONLY) is ALLOW


@pytest.mark.parametrize("name", SUPPORTED_READS.split())
def test_a_likely_read_needs_the_servers_word_too(name):
    assert decision(name) is HOLD
    assert decision(name, annotations=READ_ONLY) is ALLOW
    assert decision(name, description="Returns the newest ones.") is ALLOW
    assert decision(name, annotations=READ_ONLY, description="Records a new one.") is HOLD


@pytest.mark.parametrize("name", [*NOT_READS.split(), "", "_", "and", "get_d\u0435lete", "get_" + "x_" * 2000 + "wipe"])
def test_no_claim_allows_a_name_that_does_not_show_a_read(name):
    assert decision(name) is HOLD
    assert decision(name, annotations=READ_ONLY, description="Gets data. Read-only.") is HOLD


def test_a_command_that_may_list_or_create_needs_both_claims():
    assert decision("git_branch", annotations=READ_ONLY, description="List Git branches") is ALLOW
    assert decision("git_branch", description="List Git branches") is HOLD
    assert decision("git_branch", annotations=READ_ONLY, description="List, or create branches") is HOLD
    assert decision("git_push", annotations=READ_ONLY, description="List pushes") is HOLD


def test_a_changing_verb_holds_a_name_wherever_it_stands():
    forms = ("{}_list", "get_{}", "git_{}_status", "list_items_{}")
    names = [form.format(verb) for verb in words.CHANGING_VERBS for form in forms]
    assert [name for name in names if decision(name, annotations=READ_ONLY) is ALLOW] == []


@pytest.mark.parametrize("name", ["run_command", "get-env", "getSecret", "shell_history", "list_api_keys"])
def test_what_the_built_in_policy_denies_stays_denied(name):
    ruling, note = judge_for_work(definition(name, annotations=READ_ONLY))
    assert ruling is DENY
    assert "built-in policy" in note


@pytest.mark.parametrize("name", ["get_item", "git_status", "open_nodes"])
@pytest.mark.parametrize(
    "claims",
    [
        {"annotations": {"readOnlyHint": False}},
        {"annotations": {"readOnlyHint": "false"}},
        {"annotations": {"readOnlyHint": True, "destructiveHint": True}},
        {"description": "Deletes the item.", "annotations": READ_ONLY},
        {"description": "[beta] Use this tool to permanently remove an item."},
        {"description": "Gets the next item and marks it as seen."},
    ],
)
def test_a_claim_to_write_always_tightens(name, claims):
    assert decision(name, **claims) is HOLD


@pytest.mark.parametrize(
    "text",
    ["List issues and updates.", "Get an item. Update it with another tool.", "Use this.", "Start here: a summary."],
)
def test_a_changing_word_that_is_not_the_tools_verb_is_no_claim(text):
    assert decision("get_item", description=text) is ALLOW


@pytest.mark.parametrize(
    ("properties", "reason"),
    [
        ({"sql": STRING}, "query or code"),
        ({"query": {**STRING, "description": "A PostgreSQL statement"}}, "query or code"),
        ({"params": {"properties": {"script": STRING}}}, "query or code"),
        ({"outputPath": STRING}, "save to a file"),
        ({"filename": {**STRING, "description": "Where to save the result"}}, "save to a file"),
        ({"action": {"enum": ["list", "close"]}}, "change things"),
        ({"action": {"anyOf": [{"const": "list"}, {"const": "delete"}]}}, "change things"),
        ({"method": {"enum": ["GET", "POST"]}}, "change things"),
        ({"http_method": {"enum": ["GET", "DELETE"]}}, "change things"),
        *(({name: {"type": "boolean"}}, "change things") for name in ("remove", "prune", "archive", "update")),
        ({"key": STRING, "options": {"properties": {"delete": {"type": "boolean"}}}}, "change things"),
        ({"exec": STRING}, "query or code"),
        ({"q": {**STRING, "description": "SQL statement to run"}}, "query or code"),
        ({"operation": STRING}, "change things"),
        ({"mark_as_read": {"type": ["boolean", "null"]}}, "change things"),
        ({"url": STRING}, "carry data out"),
        ({"pages": {"items": {"properties": {"url": STRING}}}}, "carry data out"),
        ({"source": {**STRING, "format": "uri"}}, "carry data out"),
        ({"path": STRING, "isUrl": {"type": "boolean"}}, "carry data out"),
        ({"source": {**STRING, "description": "A file path or URL"}}, "carry data out"),
        ({"webhookUrl": STRING}, "carry data out"),
        ({f"key{number}": STRING for number in range(6000)}, "too large"),
    ],
)
def test_an_argument_can_make_a_read_need_approval(properties, reason):
    ruling, note = judge_for_work(definition("get_items", properties, annotations=READ_ONLY))
    assert ruling is HOLD
    assert reason in note


def test_a_download_to_a_path_is_a_write():
    assert decision("s3_get_object", {"key": STRING}, description="Downloads an object") is ALLOW
    assert decision("s3_get_object", {"target_path": STRING}, description="Downloads an object") is HOLD


def test_ordinary_arguments_leave_a_read_allowed():
    properties = {
        "query": STRING,
        "path": STRING,
        "country_code": STRING,
        "method": {"enum": ["get", "get_comments"]},
        "include_urls": {"type": "boolean"},
        "issue_url": STRING,
    }
    assert decision("get_items", properties) is ALLOW
    assert decision("get_items", properties, required=["issue_url"]) is HOLD


def test_a_report_that_takes_a_value_may_be_a_setter():
    assert decision("user_status", {"id": STRING}) is ALLOW
    assert decision("user_status", {"status": STRING}) is HOLD
    assert decision("session_log", {"message": STRING}) is HOLD


def test_tools_that_visit_an_address_can_be_told_from_others():
    assert fetches_url({"name": "fetch"})
    assert fetches_url({"name": "browser_navigate"})
    assert fetches_url(definition("read_page", {"url": STRING}))
    assert not fetches_url(definition("fetch_user", {"id": STRING}))
    assert not fetches_url({"name": "get_crawl_results"})


KEYS = st.sampled_from(
    [
        "properties",
        "items",
        "anyOf",
        "$ref",
        "type",
        "enum",
        "const",
        "format",
        "required",
        "description",
        "action",
        "url",
    ]
)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from(["", "#", "string", "#/properties"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
)


@settings(max_examples=150)
@given(schema=JSON, description=JSON | st.text(), annotations=JSON)
def test_fields_of_any_type_never_allow_an_unknown_name(schema, description, annotations):
    fields = {"inputSchema": schema, "description": description, "annotations": annotations}
    assert judge_for_work({"name": "frobnicate", **fields})[0] is HOLD
    assert judge_for_work({"name": "git_status", **fields})[0] in (ALLOW, HOLD)
