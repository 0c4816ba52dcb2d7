import json
import re
from pathlib import Path

import fastjsonschema
import pytest

from mcpfw.catalog.model import catalog_pin
from mcpfw.protocol.revisions import REVISIONS


def tool(name, **properties):
    return {"name": name, "inputSchema": {"type": "object", "properties": properties}}


CATALOG = {
    "catalog_version": "1",
    "protocol_version": "2026-07-28",
    "tools": [
        tool("send_email", to={"type": "string"}),
        tool("admin_reset"),
        tool("search", region={"type": "string", "x-mcp-header": "Region"}),
        tool("pay", order={"type": "object", "properties": {"totalCents": {"type": "integer"}}}),
        tool("runShell"),
    ],
}
POLICY = """\
version: "1"
tools:
  allow: [search, "admin_*", pay]
  require_approval: [send_email]
  deny: [run_shell]
argument_constraints: {max_numeric: {total_cents: 500}}
resources: {deny: ["note://private/*"]}
rules:
  - {id: mail-stays-inside, tools: [send_email], when: 'addresses(args.to) != ["sales@example.com"]', decision: deny}
  - {id: admins-only, tools: ["admin_*"], when: '!("admins" in caller.groups)', decision: deny}
"""
DOCUMENTED_CASES = re.search(
    r"```yaml\n(.*?)```", (Path(__file__).parents[2] / "docs/policy-tools.md").read_text(), re.S
)[1]
FILES = ("--policy", "policy.yaml", "--catalog", "catalog.json")


@pytest.fixture
def run(quick, tmp_path):
    (tmp_path / "catalog.json").write_text(json.dumps(CATALOG))

    async def run(*arguments, policy=POLICY, cases="", **environ):
        (tmp_path / "policy.yaml").write_text(policy)
        (tmp_path / "cases.yaml").write_bytes(cases.encode())
        return await quick("policy", *arguments, **environ)

    return run


async def test_a_sound_policy_has_no_warnings(run):
    ran = await run("check", "policy.yaml", "--catalog", "catalog.json", "--strict")
    assert (ran.status, ran.out, ran.err) == (0, "policy.yaml: no errors, 0 warnings\n", "")


@pytest.mark.parametrize(
    ("added", "warning"),
    [
        (
            "rate_limits: [{tools: [serch], per_minute: 1}]",
            "serch matches no tool in the catalog; did you mean search?",
        ),
        ("  - {id: x, tools: [send_email], when: 'args.too == 1', decision: deny}", "argument too; did you mean to?"),
        ("""  - {id: x, tools: [search], when: 'args["to"] == 1', decision: deny}""", "has the argument to"),
        ("""  - {id: x, tools: [pay], when: '"totalCents" in args', decision: deny}""", "has the argument totalCents"),
        ("  - {id: x, when: 'false', decision: deny}", "x can never decide: its condition is false"),
        ("  - {id: x, methods: [resource/read], decision: deny}", "x can never decide: it selects no method"),
        ("  - {id: x, tools: [runShell], decision: require_approval}", "decided by tools.deny: run_shell"),
        ("  - {id: x, tools: [send_email], decision: allow}", "decided by tools.require_approval: send_email"),
        ("  - {id: x, tools: [pay], decision: allow}\n  - {id: y, tools: [pay], decision: deny}", "by the rule y"),
    ],
)
async def test_a_warning_names_its_line_and_fails_only_when_strict(run, added, warning):
    command = ("check", "policy.yaml", "--catalog", "catalog.json")
    ran = await run(*command, policy=POLICY + added)
    assert (ran.status, ran.err.count("\n")) == (0, 1), ran
    assert "policy.yaml:11: " in ran.err
    assert warning in ran.err
    assert (await run(*command, "--strict", policy=POLICY + added)).status == 1


async def test_strings_and_functions_are_not_taken_for_arguments(run):
    added = """  - {id: x, tools: [search], when: 'args.size() > 1 || args.region == "args.zone"', decision: deny}"""
    assert (await run("check", "policy.yaml", "--catalog", "catalog.json", policy=POLICY + added)).err == ""


async def test_max_numeric_is_checked_as_written(run):
    ran = await run("check", "policy.yaml", "--catalog", "catalog.json", policy=POLICY.replace("total_", "totl_"))
    assert "policy.yaml:6: argument_constraints.max_numeric.totl_cents: no tool has this argument" in ran.err


async def test_check_without_a_catalog_says_what_it_skipped(run):
    ran = await run("check", POLICY_PATH="policy.yaml")
    assert ran.status == 0
    assert "were not checked" in ran.out


@pytest.mark.parametrize(
    "added", ["  - {id: x, when: 'args.', decision: deny}", "filters: [{name: absent}]", "tols: 1"]
)
async def test_an_error_names_its_line(run, added):
    assert "policy.yaml:11: " in (await run("check", "policy.yaml", policy=POLICY + added)).one_line


@pytest.mark.parametrize(
    ("call", "decision", "why"),
    [
        (("search", '{"region": "süd"}'), "allow", "tools.allow: search"),
        (("search", '{"region": 1}'), "deny", "arguments fail the pinned schema"),
        (("send_email", '{"to": "sales@example.com"}'), "approval_required", "tools.require_approval"),
        (("send_email", '{"to": "sales@example.org"}'), "deny", "mail-stays-inside"),
        (("pay", '{"order": {"totalCents": 501}}'), "approval_required", "max_numeric"),
        (("admin_reset",), "deny", "admins-only"),
        (("admin_reset", "--caller", "on-call", "--group", "admins"), "allow", "tools.allow"),
    ],
)
async def test_explain(run, call, decision, why):
    ran = await run("explain", *call, *FILES)
    assert (ran.status, ran.err, ran.out.splitlines()[0]) == (0, "", f"Decision: {decision}")
    assert re.search(f"because .*{why}", ran.out)


@pytest.mark.parametrize("revision", REVISIONS)
async def test_explain_speaks_the_policys_revision(run, revision):
    ran = await run("explain", "search", *FILES, policy=f"{POLICY}protocol_version: {revision}")
    assert ran.out.startswith("Decision: allow")


async def test_explain_uses_the_pinned_catalog_and_says_that_opa_is_not_asked(run, tmp_path):
    (tmp_path / ".env").write_text(
        "POLICY_PATH=policy.yaml\nTRUSTED_TOOL_CATALOG_PATH=catalog.json\n"
        f"TRUSTED_TOOL_CATALOG_SHA256={catalog_pin(CATALOG)}\nOPA_URL=http://opa.invalid/v1/data/mcpfw\n"
    )
    ran = await run("explain", "search")
    assert ran.out.startswith("Decision: allow")
    assert "OPA is not asked" in ran.err
    assert "does not match" in (await run("explain", "search", TRUSTED_TOOL_CATALOG_SHA256="0" * 64)).one_line


@pytest.mark.parametrize("arguments", ["{to: x}", "[]", '{"a": 1, "a": 2}'])
async def test_explain_refuses_arguments_that_are_no_object(run, arguments):
    assert "ARGS" in (await run("explain", "search", arguments, *FILES)).one_line


@pytest.mark.parametrize(
    "cases", [DOCUMENTED_CASES, "\ufeff" + DOCUMENTED_CASES.replace("\n", "\r\n")], ids=["lf", "crlf"]
)
async def test_the_documented_cases_pass(run, cases):
    ran = await run("test", "cases.yaml", *FILES, cases=cases)
    assert (ran.status, ran.err, ran.out.splitlines()[-1]) == (0, "", "3 passed, 0 failed")


@pytest.mark.parametrize(
    "case",
    [
        "{tool: admin_reset, expect: allow}",
        "{tool: send_email, expect: deny, rule: mail-stays-inside}",  # denied by an error, since `to` is missing
        "{tool: admin_reset, expect: deny, rule: admins}",
        "{tool: pay, arguments: {order: {totalCents: 501}}, expect: require_approval, rule: tools.allow}",
    ],
)
async def test_another_decision_or_rule_fails(run, case):
    ran = await run("test", "cases.yaml", *FILES, cases=f"{DOCUMENTED_CASES}  - {case}")
    assert (ran.status, ran.out.splitlines()[-1]) == (1, "3 passed, 1 failed")
    assert "FAIL  cases.yaml:10: " in ran.out


async def test_a_case_for_an_unknown_tool_gets_a_warning(run):
    ran = await run("test", "cases.yaml", *FILES, cases=DOCUMENTED_CASES + '  - {tool: "serch\\e", expect: deny}')
    assert "cases.yaml:10: cases[3]: serch\\x1b is not in the catalog" in ran.err
    assert "\x1b" not in ran.out


@pytest.mark.parametrize(
    ("cases", "error"),
    [
        ("", "holds no cases"),
        ("version: 1\ncases: []", "holds no cases"),
        ("cases: [{tool: a, expect: deny}]", "has no version"),
        ("version: 2\ncases: [{tool: a, expect: deny}]", ":1: version"),
        ("version: 1\ncases: [{tool: a}]", ":2: cases[0]: give expect"),
        ("version: 1\ncases: [{expect: deny}]", ":2: cases[0]: give either tool or method"),
        ("version: 1\ncases: [{tool: a, expect: denied}]", "did you mean deny?"),
        ("version: 1\ncases: [{tool: a, group: [b], expect: deny}]", "did you mean groups?"),
        ("version: 1\ncases: [{method: resources/read, expect: deny}]", "give target"),
        ("version: 1\ncases: [{method: ping, target: a, expect: deny}]", ":2: cases[0].target"),
    ],
)
async def test_a_bad_case_file_is_refused(run, cases, error):
    assert error in (await run("test", "cases.yaml", *FILES, cases=cases)).one_line


async def test_the_schema_is_usable(run):
    validate = fastjsonschema.compile(json.loads((await run("schema")).out))
    validate({"version": "1", "rules": [{"id": "x", "decision": "deny"}]})
    with pytest.raises(fastjsonschema.JsonSchemaException):
        validate({"tols": {}})


def test_a_keys_groups_come_from_the_callers_file(tmp_path):
    from mcpfw.app.offline import as_the_daemon_knows
    from mcpfw.callers.keys import editing
    from mcpfw.protocol.messages import Caller

    with editing(tmp_path / "callers.yaml") as entries:
        entries["on-call"] = {"sha256": "a" * 64, "groups": ["admins"]}
    known = as_the_daemon_knows(Caller("on-call", ("ci",)), {"CALLERS_PATH": "callers.yaml"}, tmp_path)
    assert known == Caller("on-call", ("admins",))
