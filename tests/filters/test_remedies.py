"""Redaction, exemptions, limits for one tool, and report mode."""

import base64
import hashlib
import json

import pytest

from mcpfw.util.errors import ConfigError
from tests.support.credentials import aws_access_key, github_token, noise
from tests.support.defaults import POLICY, tool
from tests.support.messages import INSPECTION_KEY, event, progress, result, text

REDACT = POLICY + "output: {secrets: redact}\n"
TOKEN, MARKER = github_token(), "[REDACTED:github_token]"


@pytest.mark.parametrize("as_stream", [False, True])
async def test_redaction_replaces_only_the_value_and_says_so(firewall, upstream, as_stream):
    fw = await firewall(REDACT)
    sent = result(text(f"é {TOKEN} and {aws_access_key()}.", structuredContent={"password": noise(20), "n": 2**70}))
    upstream.stream(sent) if as_stream else upstream.send(sent)
    reply = await fw.client.call()
    assert reply.result["content"][0]["text"] == f"é {MARKER} and [REDACTED:aws_access_key]."
    assert reply.result["structuredContent"] == {"password": "[REDACTED:sensitive_key]", "n": 2**70}
    assert (reply.inspection, reply.signals[-1]) == ("flagged", "redacted")
    assert "redacted" in reply.result["_meta"][INSPECTION_KEY]["signals"]
    assert (await fw.output_audit())[0]["outcome"] == "flagged"


@pytest.mark.parametrize("secret", [noise(20), f'a"{noise(12)}\\', f"é\n{noise(12)}", 839201745521])
@pytest.mark.parametrize("levels", [1, 2, 3])
async def test_json_in_strings_stays_valid_at_every_level(firewall, upstream, secret, levels):
    fw = await firewall(REDACT)
    value = {"user": "ops", "password": secret, "port": 5432}
    for _ in range(levels):
        value = {"inner": json.dumps(value)}
    upstream.reply(value)
    value = (await fw.client.call()).result
    for _ in range(levels):
        value = json.loads(value["inner"])
    assert value == {"user": "ops", "password": "[REDACTED:sensitive_key]", "port": 5432}


async def test_a_redacted_blob_is_still_base64(firewall, upstream):
    fw = await firewall(REDACT)
    upstream.reply({"contents": [{"uri": "note://1", "blob": base64.b64encode(f"key {TOKEN}".encode()).decode()}]})
    blob = (await fw.client.request("resources/read", {"uri": "note://1"})).result["contents"][0]["blob"]
    assert base64.b64decode(blob, validate=True).decode() == MARKER


async def test_a_text_body_is_redacted_as_text(firewall, upstream):
    fw = await firewall(REDACT)
    upstream.send(f'Bad "key" {TOKEN}\n'.encode(), status=500, content_type="text/plain")
    assert (await fw.client.call()).body.decode() == f'Bad "key" {MARKER}\n'


@pytest.mark.parametrize("sent", [event(result({TOKEN: 1})), event(progress(), id=TOKEN)], ids=["key", "event id"])
async def test_what_cannot_be_redacted_is_blocked(firewall, upstream, sent):
    fw = await firewall(REDACT)
    upstream.stream(sent)
    assert (await fw.client.call()).blocked_for == ["github_token"]


@pytest.mark.parametrize(
    ("exemption", "passes"),
    [
        ("tools: [search]", True),
        ("tools: [read_file]", False),
        ("methods: [resources/read]", False),
        ("tools: [search], signals: [github_token]", True),
        ("tools: [search], signals: [sensitive_key]", False),
        ("paths: ['result.content[*].text']", True),
        ("paths: ['$.result.**.text']", True),
        ("paths: [result.content]", False),
        ("paths: ['result.content[1].text']", False),
        (f"sha256: ['{hashlib.sha256(TOKEN.encode()).hexdigest()}']", True),
        (f"sha256: ['{'a' * 64}']", False),
        ("tools: [search], side: request", False),
    ],
)
async def test_an_exemption_covers_what_it_names(firewall, upstream, exemption, passes):
    fw = await firewall(POLICY + f"exemptions: [{{{exemption}}}]\n")
    upstream.reply(text(f"Use {TOKEN} here"))
    assert (await fw.client.call()).inspection == ("clean" if passes else "blocked")


async def test_an_exemption_leaves_other_findings_blocked(firewall, upstream):
    fw = await firewall(POLICY + "exemptions: [{paths: [result.a.b]}]\n")
    upstream.reply({"a": {"b": TOKEN}, "a.b": aws_access_key()})
    assert (await fw.client.call()).blocked_for == ["aws_access_key"]


@pytest.mark.parametrize(
    ("section", "problem"),
    [
        ("exemptions: [{}]", "would exempt everything"),
        ("exemptions: [{signals: [github_tokn]}]", "did you mean github_token"),
        ("exemptions: [{signals: [response_too_large]}]", "cannot be exempted"),
        ("output: {limits: [{max_bytes: 1}]}", "name its tools or methods"),
        ("filters: [{name: integrity, mode: report}]", "no report mode"),
    ],
)
async def test_a_remedy_that_is_too_wide_stops_start_up(firewall, section, problem):
    with pytest.raises(ConfigError, match=rf"policy\.yaml:6: .*{problem}"):
        await firewall(POLICY + section)


async def test_limits_for_one_tool_or_method(firewall, upstream):
    limits = "[{tools: [search], max_bytes: 400000, max_nodes: 30000}, {methods: [tools/call], max_bytes: 100}]"
    fw = await firewall(POLICY + f"output: {{limits: {limits}}}\n")
    upstream.reply(text("word " * 60_000, rows=[0] * 20_000))
    assert (await fw.client.call("search")).inspection == "clean"
    assert (await fw.client.request("prompts/list")).blocked_for == ["response_too_large"]
    upstream.reply(text("word " * 30))
    assert (await fw.client.call("read_file")).blocked_for == ["response_too_large"]


async def test_report_mode_records_what_it_would_block(firewall, upstream, capsys):
    fw = await firewall(POLICY + "filters: [{name: secrets, mode: report}, {name: policy, mode: report}]\n")
    upstream.reply(text(TOKEN))
    reply = await fw.client.call("shell")
    assert (reply.result["content"][0]["text"], reply.signals) == (TOKEN, ["github_token", "would_block"])
    (record,) = await fw.audit()
    assert (record["decision"], record["reasons"]) == ("allow", ["would block: tools.deny: shell"])
    assert capsys.readouterr().err.count('"event":"report_mode"') == 2
    upstream.reply(text("x" * 300_000))
    assert (await fw.client.call()).blocked_for == ["response_too_large"]


async def test_the_log_names_the_detector_and_the_place_but_no_payload(fw, upstream, capsys):
    upstream.reply({"structuredContent": {"a-customer": [TOKEN]}})
    await fw.client.call()
    await fw.client.call(TOKEN)
    await fw.legacy.request(TOKEN)
    kept = str(await fw.audit()) + capsys.readouterr().err
    assert "github_token at result.structuredContent.*[0]" in kept
    assert TOKEN not in kept
    assert "a-customer" not in kept


async def test_a_pinned_example_password_does_not_block_the_list(firewall):
    tools = [tool("search", description=json.dumps({"password": noise(20)}))]
    assert (await (await firewall(tools=tools)).client.request("tools/list")).result["tools"] == tools
