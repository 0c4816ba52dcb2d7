"""What `init`, `servers add`, `servers remove` and `catalog pin` do about flow control."""

import re

import pytest

from mcpfw.cli.servers import policy_edits
from mcpfw.config.files import YamlFile
from mcpfw.policy.editing.yaml_editor import YamlEditor
from mcpfw.policy.load import load_policy, policy_from
from tests.support.defaults import tool

STRING = {"type": "string"}
FILES = [tool("read_file", {"path": STRING}), tool("write_file", {"path": STRING})]
WEB = [tool("fetch", {"url": STRING}), tool("send_email", {"to": STRING})]


@pytest.fixture(autouse=True)
def tools(upstream, other):
    upstream.tools, other.tools = FILES, WEB


def document(folder):
    return YamlFile.read(folder / "policy.yaml").value


def table(ran):
    rows = re.findall(r"^(?:(\w+) +)?(brings text in|reads private data|can send) +(.*?) *$", ran.out, re.M)
    return [" | ".join(filter(None, row)) for row in rows]


async def test_init_prints_what_each_tool_can_do(quick, other):
    ran = await quick("init", other.url, "--profile", "work")
    assert table(ran) == [
        "brings text in | fetch",
        "reads private data | send_email",
        "can send | fetch, send_email",
    ]
    assert table(await quick("init", other.url, "--force")) == []


async def test_the_section_grows_and_shrinks_with_the_servers(quick, upstream, other, tmp_path):
    assert table(await quick("servers", "add", "files", upstream.url)) == [
        "files | reads private data | read_file, write_file"
    ]
    before = document(tmp_path)
    added = await quick("servers", "add", "web", other.url)
    assert "web | can send | fetch, send_email" in table(added) and "Warning" not in added.err
    await quick("servers", "add", "more", other.url)
    web = load_policy(tmp_path / "policy.yaml").for_server("web")
    assert web.tool_decision("fetch") == "allow" and web.flow.guards_of("tools/call", "fetch")[0].reads
    ids = ["autorun-files.files", "private-hosts.web", "prompt-with-url", "private-hosts.more"]
    assert [rule.id for rule in web.rules] == ids
    assert (await quick("policy", "check", "--strict")).status == 0

    for name in ("web", "more"):
        await quick("servers", "remove", name)
    assert document(tmp_path)["flow"] == before["flow"]
    await quick("servers", "remove", "files")
    assert [rule.id for rule in load_policy(tmp_path / "policy.yaml").rules] == ["prompt-with-url"]
    await quick("servers", "add", "files", upstream.url)
    assert document(tmp_path)["flow"] == before["flow"]


@pytest.mark.parametrize(
    "text",
    [
        "flow: {untrusted: [a/x], private: [a/*], guard: [{tools: [a/x]}, {tools: [b/x]}]}\n"
        "remember: {never: [a/x], max_minutes: 5}\n",
        "flow:\n  untrusted:\n  - a/x\n  private:\n  - a/*\n  guard:\n  - tools: [a/x]\n  - tools: [b/x]\n"
        "remember:\n  never:\n  - a/x\n  max_minutes: 5\n",
    ],
)
def test_an_emptied_list_does_not_take_its_section_along(text):
    editor = YamlEditor("policy.yaml", text + "rules: [{id: r, when: flow.private, decision: deny}]\n")
    assert policy_edits.remove_server(editor, "a") == 4
    policy = policy_from(editor.file)
    assert (len(policy.flow.guards), policy.remember.max_minutes) == (1, 5)
    policy_edits.remove_server(editor, "b")
    assert policy_from(editor.file).flow.guards == ()


async def test_flow_control_is_not_switched_on_by_the_way(quick, upstream, other, tmp_path):
    await quick("init", upstream.url)
    ran = await quick("servers", "add", "web", other.url)
    policy = load_policy(tmp_path / "policy.yaml").for_server("web")
    assert "flow control stays off" in ran.out
    assert (policy.flow, policy.tool_decision("fetch")) == (None, "approval_required")
    assert [rule.id for rule in policy.rules] == ["private-hosts.web"]


async def test_a_guard_that_only_reports_does_not_open_a_tool(quick, upstream, other, tmp_path):
    await quick("servers", "add", "files", upstream.url)
    with (tmp_path / "policy.yaml").open("a") as file:
        file.write("filters: [{name: flow, mode: report}]\n")
    await quick("servers", "add", "web", other.url)
    assert load_policy(tmp_path / "policy.yaml").for_server("web").tool_decision("fetch") == "approval_required"


async def test_a_server_without_marks_is_named(quick, upstream, other):
    await quick("servers", "add", "web", other.url)
    ran = await quick("servers", "add", "files", upstream.url, "--profile", "strict")
    assert "no tool of files is in flow.untrusted" in ran.err and "drafts no marks or guards" in ran.err


async def test_a_single_servers_marks_and_guards_outlast_its_conversion(quick, upstream, other, tmp_path):
    await quick("init", other.url, "--profile", "work")
    editor = YamlEditor.read(tmp_path / "policy.yaml")
    editor.add(("flow",), ["vouch: [{tools: [fetch], fields: [email]}]"])
    (tmp_path / "policy.yaml").write_text(editor.text)
    assert (await quick("servers", "add", "files", upstream.url)).status == 0
    old, new = (load_policy(tmp_path / "policy.yaml").for_server(name).flow for name in ("default", "files"))
    assert old.untrusted.match("fetch") and old.guards_of("tools/call", "fetch") and new.private.match("read_file")
    assert (old.vouched_fields("fetch"), new.vouched_fields("fetch")) == ([("email",)], [])
    assert (await quick("policy", "check", "--strict")).status == 0


@pytest.mark.parametrize("command", ["init URL --profile work", "servers add web URL"])
async def test_pinning_says_what_a_new_or_changed_tool_lacks(quick, other, command):
    await quick(*command.replace("URL", other.url).split())
    other.tools = [
        tool("fetch", {"url": STRING, "body": STRING}),
        tool("send_email", {"to": STRING, "bcc": STRING}),
        FILES[1],
    ]
    said = (await quick("catalog", "pin")).err.replace("web/", "")
    assert 'add to flow.guard: - {tools: ["fetch"], to: ["url"]}' in said
    assert 'add to flow.guard: - {tools: ["send_email"], to: ["to", "bcc"]}' in said
    assert 'add to flow.private: - "write_file"' in said and "with isAutorunPath" in said
    other.tools = [*other.tools[1:], tool("fetch", {"url": STRING}, description="Fetches a page.")]
    assert (await quick("catalog", "pin")).err == ""
