import pytest

from mcpfw.policy.load import load_policy

# What decides each name, as the GitHub, git, filesystem, Slack, Notion and Playwright servers and others spell them.
NAMES = {
    "tools.allow": """
        search get_file_contents get_commit get_me get_pull_request_diff get_workflow_run list_issues list_commits
        search_code search_repositories read_file read_text_file read_multiple_files list_directory search_files
        get_file_info list_allowed_directories get-sum getUser listURLs read_graph get_settings get_token_price""",
    "tools.require_approval": """
        git_create_branch git_add git_reset create_or_update_file push_files merge_pull_request add_issue_comment
        update_pull_request_branch delete_file issue_write write_file edit_file move_file create_directory
        slack_post_message slack_reply_to_thread slack_add_reaction conversations_add_message API-delete-a-block
        API-patch-page API-post-page API-create-a-comment API-update-a-block notion-create-pages browser_file_upload
        sendEmail SendEmail SEND_EMAIL gmail.send repo/delete s3DeleteObject get_or_create_user purchaseItem
        transfer-funds deployToProduction""",
    "tools.deny": """
        shell Bash run_command executeCommand run_terminal_cmd pods_exec get-env printEnv printenv getAPIKey get_apikey
        get_secret_value list_credentials read_password create_access_token get_token getAuthToken list_ssh_keys
        get_environment_variables""",
    "default_decision": """
        fork_repository run_workflow mark_all_notifications_read git_checkout git_status directory_tree API-get-user
        slack_list_channels browser_click browser_navigate browser_evaluate browser_run_code getaway reader""",
}


@pytest.mark.parametrize("part", NAMES)
def test_real_tool_names(part):
    tools = load_policy(None).tools
    reasons = {name: tools.ruling(name).reason for name in NAMES[part].split()}
    assert {name: reason for name, reason in reasons.items() if not reason.startswith(part)} == {}


def test_a_tool_that_no_list_names_is_denied():
    assert load_policy(None).tool_decision("browser_click") == "deny"
