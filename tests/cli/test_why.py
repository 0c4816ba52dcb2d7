"""`mcpfw why`: each remedy is pasted as it is printed, and the call must then pass."""

import re

import pytest

from mcpfw.policy.drafting.draft import draft_policy
from mcpfw.policy.drafting.profiles import STRICT, WORK
from tests.support.credentials import github_token
from tests.support.defaults import POLICY, tool
from tests.support.fleet import at, http, prepare_fleet, reload_fleet
from tests.support.messages import event, progress, result, text

STRING = {"type": "string"}
LISTED = [
    tool("read_file", {"path": STRING}),
    tool("search", {"words": {"type": "array", "items": STRING}, "password": STRING, "filter": {"type": "object"}}),
    tool("send_email", {"to": STRING}),
    tool("shell"),
]
TOOLS = [*LISTED, tool("list_notes"), tool("wipe[1]")]
POLICIES = {
    "strict": draft_policy(LISTED, STRICT),
    "work": draft_policy(LISTED, WORK).replace("refusals: results", "").replace("4194304", "20000"),
    "one line": "{tools: {allow: [read_file, search], require_approval: [send_email], deny: [shell]}}",
}
_CHANGE = re.compile(
    r"^In policy\.yaml, (add|replace|remove)\D+(\d+)(?: to (\d+))?.*\n(?:\n((?:.+\n)+))?", re.MULTILINE
)


def pasted(policy, printed):
    lines = policy.split("\n")
    for verb, first, last, new in _CHANGE.findall(printed.replace(".\n\nIn policy", ".\nIn policy")):
        new = [] if verb == "remove" else new.splitlines()
        lines[int(first) - (verb != "add") : int(last or first)] = new
    return "\n".join(lines)


@pytest.fixture
def stopped(quick, firewall, tmp_path):
    """Makes a call that is stopped, and gives what `why` prints and a firewall with that remedy in force."""

    async def run(policy, name, arguments=None, fill_in=str, **settings):
        fw = await firewall(policy, TOOLS, folder=tmp_path, **settings)
        refused = await fw.client.call(name, arguments)
        assert refused.error
        await fw.audit()  # all is committed by now
        ran = await quick("why", f"({refused.ref}).", **folder_settings(fw, policy, settings))
        assert ran.status == 0, ran
        return ran.out, await firewall(fill_in(pasted(policy or "", ran.out)), TOOLS, **settings)

    return run


def folder_settings(fw, policy, others):
    pin = fw.server.ruleset.catalog.pin
    named = {"TRUSTED_TOOL_CATALOG_PATH": "catalog.json", "TRUSTED_TOOL_CATALOG_SHA256": pin}
    return named | ({"POLICY_PATH": "policy.yaml"} if policy else {}) | {key: str(v) for key, v in others.items()}


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize(
    ("name", "arguments", "code_after", "still_refused"),
    [
        ("list_notes", {}, None, ("wipe[1]", {})),
        ("wipe[1]", {}, -31041, ("list_notes", {})),
        ("shell", {}, -31041, ("list_notes", {})),
        ("send_email", {}, None, ("shell", {})),
        ("search", {"words": ["a", "/etc/app.yml"]}, None, ("read_file", {"path": "/etc/app.yml"})),
        ("search", {"password": "***"}, None, ("search", {"api_key": "***"})),
        ("search", {"words": ["word " * 5000]}, None, ("read_file", {"path": "/etc/x"})),
        ("search", {"words": [github_token()]}, None, ("read_file", {"path": github_token()})),
    ],
)
async def test_a_refused_call_passes_and_its_neighbour_does_not(
    stopped, upstream, policy, name, arguments, code_after, still_refused
):
    upstream.reply(text("done"))
    printed, fw = await stopped(POLICIES[policy], name, arguments)
    assert (await fw.client.call(name, arguments)).json.get("error", {}).get("code") == code_after, printed
    assert (await fw.client.call(*still_refused)).refusal == (200, -31040)
    assert github_token() not in printed


@pytest.mark.parametrize("policy", POLICIES)
async def test_a_path_gets_an_exception_and_is_never_called_text(stopped, policy):
    def fill_in(policy):
        return policy.replace("/the/path/to/open", "/etc/hosts")

    _, fw = await stopped(POLICIES[policy], "read_file", {"path": "/etc/hosts"}, fill_in)
    assert (await fw.client.call("read_file", {"path": "/etc/hosts"})).result
    for path in ("/etc/shadow", "/home/me/.ssh/config"):
        assert (await fw.client.call("read_file", {"path": path})).refusal == (200, -31040)


@pytest.mark.parametrize("policy", ["strict", "one line"])
@pytest.mark.parametrize(
    "reply", [text(github_token()), text("word " * 1000), text("", structuredContent={"a": [0] * 300})]
)
async def test_a_blocked_reply_passes_for_that_tool_alone(stopped, upstream, policy, reply):
    upstream.reply(reply)
    _, fw = await stopped(POLICIES[policy], "read_file", MAX_RESPONSE_BYTES=3000, MAX_JSON_NODES=200)
    assert (await fw.client.call("read_file")).result == reply
    assert (await fw.client.call("search")).blocked_for


async def test_a_marker_can_be_exempted(stopped):
    arguments = {"words": ["[REDACTED:github_token]"]}
    printed, fw = await stopped(POLICIES["work"], "search", arguments)
    assert "Usually nothing needs to change" in " ".join(printed.split())
    assert (await fw.client.call("search", arguments)).result


@pytest.mark.parametrize(
    ("policy", "name", "arguments", "said"),
    [
        (POLICY, 'made"] up', {}, "mcpfw catalog diff"),
        (POLICY, "get_unpinned", {}, "`mcpfw catalog pin --tool NAME`"),
        (POLICY, "send_email", {}, "policy.yaml:4: tools.require_approval[0]"),
        (POLICY, "read_file", {"path": 1}, "the agent was told what to correct"),
        (POLICY + "rules: [{id: never, decision: deny}]", "search", {}, "policy.yaml:6 stops this call on purpose"),
        (POLICY + "rules: [{id: odd, when: args.x, decision: deny}]", "search", {}, "has(args.NAME)"),
    ],
)
async def test_where_no_change_is_safe_to_paste_there_is_advice(stopped, policy, name, arguments, said):
    printed, _ = await stopped(policy, name, arguments)
    assert said in " ".join(printed.split()) and "In policy.yaml" not in printed


async def test_with_several_servers_it_prints_the_records_and_names_the_server(quick, fleet, upstream, tmp_path):
    servers = {"files": http(upstream), "other": http(upstream)}
    fw = await fleet(servers, POLICY, folder=tmp_path)
    upstream.stream(progress(), event(result(text(github_token()))))
    blocked = await at(fw, "files").call("read_file")
    await at(fw, "files").call("shell")
    await fw.audit()
    printed = (await quick("why", blocked.ref, **prepare_fleet(tmp_path, servers, POLICY))).out
    assert [line.split()[1:3] for line in printed.split("\n\n")[0].splitlines()] == [
        ["request", "allow"],
        ["output", "clean"],
        ["output", "blocked"],
    ]
    await reload_fleet(fw, servers, pasted(POLICY, printed))
    assert (await at(fw, "files").call("read_file")).result
    assert (await at(fw, "other").call("read_file")).blocked_for == ["github_token"]


async def test_no_exemption_is_offered_for_a_tool_that_is_no_longer_pinned(quick, firewall, upstream, tmp_path):
    upstream.reply(text(github_token()))
    blocked = await (await firewall(POLICY, TOOLS, folder=tmp_path)).client.call("read_file")
    fw = await firewall(POLICY, TOOLS[1:], folder=tmp_path)
    printed = (await quick("why", blocked.ref, **folder_settings(fw, POLICY, {}))).out
    assert "mcpfw scan" in printed and "In policy.yaml" not in printed


async def test_it_explains_what_report_mode_would_have_stopped(quick, firewall, tmp_path):
    policy = POLICY + "filters: [{name: policy, mode: report}]"
    fw = await firewall(policy, TOOLS, folder=tmp_path)
    await fw.client.call("search", {"words": ["/etc/app.yml"]})
    printed = (await quick("why", (await fw.audit())[0]["ref"], **folder_settings(fw, policy, {}))).out
    assert '- {tools: ["search"], arguments: ["words.*"]}' in printed


async def test_a_reference_that_finds_nothing(quick, firewall, tmp_path):
    await firewall(folder=tmp_path)
    assert "no record with the reference" in (await quick("why", "ab" * 16)).one_line
    assert (await quick("why", "12")).status == 2
