"""Path patterns are for paths: text arguments, and exceptions to a pattern."""

import pytest

from mcpfw.config.files import YamlFile
from mcpfw.policy.drafting.draft import draft_policy
from mcpfw.policy.drafting.profiles import WORK
from mcpfw.policy.lint import warnings
from mcpfw.policy.load import policy_from
from tests.support.defaults import tool
from tests.support.fleet import at, http

TOOLS = [tool("write", {"path": {}, "content": {}, "edits": {}}), tool("other")]
POLICY = """\
default_decision: allow
argument_constraints:
  max_string_length: 50
  text_arguments:
    - {tools: [write], arguments: [content]}
    - {tools: ["w*"], arguments: ["edits[*].new", amount]}
"""


async def test_only_the_named_places_are_text(firewall):
    fw = await firewall(POLICY, TOOLS)

    async def refused_at(name, arguments):
        reply = await fw.client.call(name, arguments)
        return reply.error["message"].split(": ")[1] if "error" in reply.json else None

    assert await refused_at("write", {"path": "a", "content": "**/.env", "edits": [{"new": "/etc/app.yml"}]}) is None
    assert await refused_at("write", {"content": "/etc/x", "path": "/etc/x"}) == "arguments.path"
    assert await refused_at("write", {"edits": [{"old": "/etc/x"}]}) == "arguments.edits[0].old"
    assert await refused_at("write", {"content": ["/etc/x"]}) == "arguments.content[0]"
    assert await refused_at("write", {"content": {"/etc/x": ""}}) == "arguments.content./etc/x"
    assert await refused_at("write", {"inner": {"content": "/etc/x"}}) == "arguments.inner.content"
    assert await refused_at("write", {"edits.*.new": "/etc/x"}) == "arguments.edits.*.new"
    assert await refused_at("other", {"content": "/etc/x"}) == "arguments.content"
    # The other constraints still hold for text.
    assert await refused_at("write", {"content": "x" * 51}) == "arguments.content"
    assert (await fw.client.call("write", {"amount": "5000"})).refusal == (200, -31041)


async def test_an_entry_can_be_for_one_server(fleet, upstream):
    upstream.tools = TOOLS
    fw = await fleet({"a": http(upstream), "b": http(upstream)}, POLICY.replace("[write]", "[a/write]"))
    assert (await at(fw, "a").call("write", {"content": "/etc/x"})).result
    assert (await at(fw, "b").call("write", {"content": "/etc/x"})).refusal == (200, -31040)


@pytest.mark.parametrize(
    ("argument", "said"),
    [
        ("content", None),
        ("edits.*.new", None),
        ("notes.*.text", None),  # the schema leaves this open
        ("contnet", "has a string at contnet; did you mean content?"),
        ("new", "has a string at new"),
        ("edits.new", "has a string at edits.new"),
        ("edits", "has a string at edits"),
        ("path", "is named like a path"),
    ],
)
def test_an_argument_that_is_no_text_gets_a_warning(argument, said):
    string = {"type": "string"}
    edits = {"type": "array", "items": {"properties": {"new": string}}}
    tools = {"write": tool("write", {"path": string, "content": string, "edits": edits, "notes": {"type": "object"}})}
    entry = f"{{tools: [write], arguments: ['{argument}']}}"
    file = YamlFile("policy.yaml", f"argument_constraints: {{text_arguments: [{entry}]}}")
    assert [said in warning for warning in warnings(file, policy_from(file), tools)] == [True] * bool(said)


@pytest.mark.parametrize(
    ("path", "denied"),
    [
        *(
            (path, True)
            for path in (".env", ".env.local", "/app/.env.production.local", "C:\\app\\.ENV.Test", ".envrc")
        ),
        *((path, False) for path in (".env.example", "/app/.env.local.example", "/app/.env.sample", "src/env.ts")),
        ("/home/me/.ssh/.env.example", True),  # an exception is to its own pattern only
        ("HEAD:.env", True),
        ("HEAD:.env.local", True),
        ("HEAD:.env.example", False),
        ("/app/.env.example/../.env.local", True),
        ("/app/.env.local\0.example", True),
        ("/app/.env.local%00.example", True),
        ("/app/.env.local:x.example", True),
        ("file:///app/.env.local#.example", True),
    ],
)
def test_the_work_profile_denies_env_files_but_not_their_examples(path, denied):
    policy = policy_from(YamlFile("policy.yaml", draft_policy([], WORK)))
    assert bool(policy.constraints.denied_paths.match(path)) is denied
