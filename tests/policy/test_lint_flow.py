"""What `policy check` says about flow control."""

import pytest

from mcpfw.config.files import YamlFile
from mcpfw.policy.lint import warnings
from mcpfw.policy.load import policy_from
from tests.support.defaults import tool

STRING = {"type": "string"}
GUESTS = {"type": "array", "items": {"type": "object", "properties": {"email": STRING}}}
TOOLS = [
    tool("fetch", {"url": STRING}),
    tool("send_email", {"replyTo": STRING, "guests": GUESTS, "extra": {"type": "object"}}),
    tool("run_script", {"script": STRING}),
    tool("get_post"),
    tool("write_file", {"path": STRING}),
]


def said(text):
    file = YamlFile("policy.yaml", text)
    return [line.split(": ", 2)[2] for line in warnings(file, policy_from(file), {t["name"]: t for t in TOOLS})]


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("default_decision: allow", ""),  # so `--strict` goes on passing without flow control
        ("default_decision: allow\nflow: {}", "fetch send_email run_script"),
        ("tools: {allow: ['*'], require_approval: [run_*]}\nflow: {guard: [{tools: [fetch]}]}", "send_email"),
        ("flow: {}\nrules: [{id: r, tools: [fetch], when: 'has(args.url)', decision: allow}]", "fetch"),
        ("tools: {allow: [fetch]}\nflow: {}\nrules: [{id: r, when: flow.private, decision: deny}]", ""),
    ],
)
def test_an_allowed_tool_that_sends_needs_a_guard(text, named):
    assert [line.partition(" is allowed and has no guard")[0] for line in said(text)] == named.split()


def test_a_destination_must_be_an_argument_of_the_tool():
    guard = "{tools: [send_email], to: [reply_to, guests.email, guests.*.email, extra.any, guests.mail, replyto.x]}"
    found = said(f"flow: {{guard: [{guard}, {{methods: [prompts/get], to: [topic]}}]}}")
    assert [line.split(";")[0] for line in found] == [
        f"no tool of this guard has the argument {argument}" for argument in ("guests.mail", "replyto.x")
    ]


def test_a_pattern_that_matches_nothing_is_named_in_each_list():
    flow = "{untrusted: [a], private: [b], vouch: [{tools: [c], fields: [x]}], guard: [{tools: [d], to: [x]}]}"
    found = said(f"flow: {flow}\nremember: {{never: [e]}}")
    assert sorted(line.partition(" matches no tool")[0] for line in found) == list("abcde")
