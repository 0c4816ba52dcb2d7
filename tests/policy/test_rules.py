import pytest

from mcpfw.config.files import YamlFile, packaged_schema
from mcpfw.plugin import Caller
from mcpfw.policy.conditions import Condition
from mcpfw.policy.load import policy_from
from mcpfw.protocol.tree import walk
from mcpfw.util.errors import ConfigError

BOT, ADMIN = Caller("build-bot"), Caller("on-call", ("admins",))


def policy(text):
    return policy_from(YamlFile("policy.yaml", text))


@pytest.mark.parametrize(
    ("when", "value", "holds"),
    [
        ("args.v > 1000", 1000.5, True),
        ("args.v > 999.5", 1000, True),
        ("args.v == 5", 5.0, True),
        ("args.v > 1000", 2**63, True),
        ("args.v > 1000", 10**30, True),
        pytest.param("args.v > 1000", 10**400, True, id="past a double"),
        ("args.v < 0", -(10**30), True),
        ("args.v == 5", 2**64 + 5, False),
        ("args.v == 9007199254740992", 2**53 + 1, False),
        ("args.v > 1000", "5000", None),
        ("args.v > 1000", True, None),
        ("args.v > 1000", None, None),
        ("args.missing > 1000", 1, None),
        ("args.v", "yes", None),
        ("args.v", 1, None),
        ("args.v.lowerAscii() == 'a'", "A", True),
        ("args.v.endsWith('@example.com')", "a@example.com\0@other.test", None),
        ("args.v != 'a'", "a\ud800", None),
        ("'a' in args.v", ["a\0b"], None),
        ("args.v == ['a']", ["a\0b"], None),
        ("args.v != ['a']", ["a\0b"], None),
        ("args.v == {'k': 'a'}", {"k": "a\0b"}, None),
        ("args.v.exists(x, x == 'b')", ["a\0b"], None),
        ("has(args.v.a)", {"a\0b": 1}, None),
        ("args.v.a == 1", {"a": 1, "unread": "\0\ud800"}, None),
        ("tool == 't'", "\0", True),
    ],
)
def test_a_condition_reads_a_value_faithfully_or_denies(when, value, holds):
    loaded = policy(f'rules: [{{id: r, when: "{when}", decision: allow}}]')
    expected = {
        True: ("allow", "rules: r"),
        False: ("deny", "default_decision: deny"),
        None: ("deny", "rules: r (error)"),
    }
    assert loaded.tool_outcome("t", {"v": value}, BOT)[:2] == expected[holds]


@pytest.mark.parametrize(
    ("rule", "said"),
    [
        ("{id: b, when: 'args.a ==', decision: deny}", "when: is not valid CEL, at column"),
        ("{id: b, when: 'arg.a == 1', decision: deny}", "the variables are args"),
        ("{id: b, when: '\"x\" in caller.group', decision: deny}", "the variables are args"),
        ("{id: b, when: tool, decision: deny}", "must be true or false"),
        ("{id: a, decision: deny}", "also the id of the rule at policy.yaml:2"),
        ("{id: b, tools: [a], methods: [prompts/get], decision: deny}", "would never match"),
        ("{id: b}", "decision"),
    ],
)
def test_a_bad_rule_is_refused_with_its_line(rule, said):
    with pytest.raises(ConfigError, match=r"^policy.yaml:3: rules\[1\]") as caught:
        policy(f"rules:\n- {{id: a, decision: deny}}\n- {rule}\n")
    assert said in str(caught.value)


GROUPS = """
tools: {allow: [search, "admin*", "adminReset"], require_approval: [send], deny: [shell]}
rules:
  - {id: open, tools: [deploy, send, shell], when: '"admins" in caller.groups', decision: allow}
  - {id: small, tools: [pay], when: 'args.n < 5 && caller.name == "on-call"', decision: allow}
  - {id: closed, tools: ["admin_*"], when: '!("admins" in caller.groups) || has(args.force)', decision: deny}
  - {id: wide, tools: [search], when: 'args.n > 0', decision: require_approval}
"""


@pytest.mark.parametrize(
    ("tool", "caller", "decision", "reason"),
    [
        ("deploy", ADMIN, "allow", "rules: open"),
        ("deploy", BOT, "deny", "default_decision: deny"),
        ("Deploy", ADMIN, "deny", "default_decision: deny"),
        ("send", ADMIN, "approval_required", "tools.require_approval: send"),
        ("shell", ADMIN, "deny", "tools.deny: shell"),
        ("pay", ADMIN, "allow", "rules: small"),
        ("pay", BOT, "deny", "default_decision: deny"),
        ("adminReset", ADMIN, "allow", "tools.allow: adminReset"),
        ("adminReset", BOT, "deny", "rules: closed"),
        ("search", BOT, "approval_required", "rules: wide"),
    ],
)
def test_the_strictest_wins_and_the_list_agrees(tool, caller, decision, reason):
    loaded = policy(GROUPS)
    assert loaded.tool_outcome(tool, {"n": 1}, caller)[:2] == (decision, reason)
    assert loaded.lists_tool(tool, caller) == (decision != "deny")


def test_a_call_runs_only_its_own_rules(monkeypatch):
    lines = (f"- {{id: r{n}, tools: [t{n // 2}], when: 'args.n == {n}', decision: deny}}\n" for n in range(200))
    loaded, ran, holds = policy("rules:\n" + "".join(lines)), [], Condition.holds
    monkeypatch.setattr(Condition, "holds", lambda self, variables: ran.append(self) or holds(self, variables))
    assert loaded.tool_outcome("t7", {"n": 15}, BOT).reason == "rules: r15"
    assert len(ran) == 2


def test_the_first_rate_limit_applies():
    loaded = policy('rate_limits: [{tools: [get_a], per_minute: 3}, {tools: ["get_*"], per_minute: 9}]')
    assert [loaded.calls_per_minute(name) for name in ("get_a", "getB", "search")] == [3, 9, None]


@pytest.mark.parametrize(
    "uri",
    [
        "note://private/a",
        "note://private",
        "NOTE://Private/a",
        " note://pri\tvate/a",
        "note://%70rivate/a",
        "note://private%252Fa",
        "note://public/../private/a",
        "note:///private//a",
        "note:private/a",
        "note://private\\a",
        "note://u@private./a",
        "note://private?x",
        "https://wiki.test:443/a/../../hr/pay#x",
        "file://localhost/srv/keys",
        "file:/srv/./keys/",
    ],
)
def test_a_denied_resource_is_denied_in_any_spelling(uri):
    lists = policy('resources: {deny: ["note://private/*", "https://wiki.test/hr/pay", "file:///srv/keys"]}').resources
    assert lists.denial(uri).startswith("resources.deny: ")
    assert lists.denial("note://privateer/a") is None


def test_an_allow_list_does_not_widen():
    lists = policy('resources: {allow: ["note://public/*"]}').resources
    assert lists.denial("note://public/a%20b..c") is None
    for uri in ("note://public/../a", "note://public/%2e%2e/a", "note://public/..\\a", "note://PUBLIC/a", "a:b", 5):
        assert lists.denial(uri), uri
    assert policy("prompts: {allow: []}").prompts.denial("any")


def test_every_key_has_a_description():
    keys = [(path, value) for path, value in walk(packaged_schema("mcpfw.policy")) if path[-2:-1] == ("properties",)]
    assert keys
    assert [path for path, value in keys if not value.get("description")] == []
