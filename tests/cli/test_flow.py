"""`mcpfw flow`, and flow control in `policy explain`, `policy test` and `why`."""

import json
import re
from pathlib import Path

import pytest

from mcpfw.admin.why.remedies import _REMEDIES
from mcpfw.flow.holds import Cause
from tests.flow.office import OUTSIDER, TOOLS, Agent, policy
from tests.support.credentials import github_token
from tests.support.defaults import tool
from tests.support.firewall import ISSUER_TOKEN, prepare
from tests.support.fleet import Entry, prepare_fleet

SEND = ("policy", "explain", "send_email", '{"to": "eve@example.net"}')


@pytest.fixture
def run(quick, tmp_path):
    def run(*arguments, text=None):
        return quick(*arguments, **prepare(tmp_path, "http://127.0.0.1:1/mcp", text or policy(), TOOLS))

    return run


async def test_list_and_clear(quick, firewall, upstream):
    agent = Agent(await firewall(policy(), TOOLS), upstream)

    def flow(*words):
        return quick("flow", *words, "--url", agent.fw.url, MCPFW_OPERATOR_TOKEN=ISSUER_TOKEN)

    assert (await flow("list")).out == "No caller is marked.\n"
    await agent.reads_both()
    assert re.search(r"untrusted +fetch .*\n.*private +read_file", (await flow("list")).out)
    assert "has no marks" in (await flow("clear", "anonymus", "--name", "ana")).err
    assert "no longer marked untrusted or private" in (await flow("clear", "anonymous", "--name", "ana")).out
    assert await agent.stopped_for("send_email", **OUTSIDER) is None


@pytest.mark.parametrize(("given", "source"), [("--mark=untrusted", "an earlier call"), ("--after=fetch", "fetch")])
async def test_explain_gives_the_approvers_words(run, given, source):
    assert "Decision: allow" in (await run(*SEND)).out
    ran = await run(*SEND, given)
    assert "because flow: unknown destination" in ran.out and not ran.err
    assert f"the approver is told: This agent read outside text with {source} at " in ran.out
    assert "not known: eve@example.net" in ran.out


async def test_explain_takes_a_reply(run):
    ran = await run(*SEND, "--after", "fetch", "--after", 'search_contacts={"email": "eve@example.net"}')
    assert "Decision: allow" in ran.out


@pytest.mark.parametrize(
    ("after", "text", "warning"),
    [
        (f"fetch={github_token()}", None, "would be blocked"),
        ("fetch", "tools: {allow: ['*']}", "no flow section"),
    ],
    ids=["blocked", "no section"],
)
async def test_an_earlier_call_that_marks_nobody_gets_a_warning(run, after, text, warning):
    assert warning in (await run(*SEND, "--after", after, text=text)).err


async def test_a_misspelt_earlier_call_gives_no_decision(run):
    assert "fech is not in the catalog" in (await run(*SEND, "--after", "fech")).one_line


@pytest.mark.parametrize(
    ("guard", "warning"),
    [
        ({"to": ["to", "cc"], "known": ["*@example.com", "docs.example.com/*", "general", "ana.lee"]}, ""),
        ({}, ""),
        ({"to": ["to"]}, "to: leaves out cc"),
        ({"to": ["to", "cc"], "reads": True}, "looks as if it sends"),
        ({"to": ["to", "cc"], "known": ["@example.com"]}, 'write "*@example.com"'),
        ({"to": ["to", "cc"], "known": ["*.example.com"]}, '"https://*.example.com/*"'),
        ({"to": ["to", "cc"], "known": ["https://example.com"]}, "only the front page"),
    ],
)
async def test_check_warns_of_a_guard_that_does_not_do_what_it_seems_to(quick, tmp_path, guard, warning):
    tools = [tool("send_email", {"to": {"type": "string"}, "cc": {"type": "string"}})]
    text = json.dumps({"flow": {"guard": [{"tools": ["send_email"], **guard}]}})
    ran = await quick("policy", "check", "--strict", **prepare(tmp_path, "http://127.0.0.1:1/mcp", text, tools))
    assert (ran.status, warning in ran.err) == (bool(warning), True), ran


CASES = """\
version: "1"
cases:
  - {tool: mail/send_email, arguments: &out {to: eve@example.net}, marks: [untrusted], expect: require_approval}
  - {tool: mail/send_email, arguments: *out, expect: allow}
  - {tool: mail/send_email, arguments: *out, after: [web/fetch], expect: require_approval, rule: flow}
  - {tool: mail/send_email, arguments: *out, after: [fetch], expect: allow}
  - tool: mail/send_email
    arguments: *out
    after: [{server: web, tool: fetch}, {tool: search_contacts, reply: {email: eve@example.net}}]
    expect: allow
  - {tool: mail/send_email, arguments: *out, marks: [private], expect: deny}
"""


async def test_each_case_starts_afresh_and_may_span_servers(quick, tmp_path):
    servers = {name: Entry({"url": "http://127.0.0.1:1/mcp"}, TOOLS) for name in ("web", "mail")}
    (tmp_path / "cases.yaml").write_text(CASES)
    ran = await quick("policy", "test", "cases.yaml", **prepare_fleet(tmp_path, servers, policy(untrusted=["web/*"])))
    assert [line.split()[0] for line in ran.out.splitlines()] == [*["ok"] * 5, "FAIL", "5"]


async def test_the_manuals_cases_pass_with_its_policy(run, tmp_path):
    blocks = re.findall(r"```yaml\n(.*?)```", (Path(__file__).parents[2] / "docs/flow.md").read_text(), re.S)
    (tmp_path / "cases.yaml").write_text(next(block for block in blocks if "cases:" in block))
    ran = await run("policy", "test", "cases.yaml", text=blocks[0])
    assert (ran.status, ran.err) == (0, ""), ran


def test_why_has_advice_for_each_cause():
    assert {cause.reason for cause in Cause} <= _REMEDIES.keys()
