"""Whose reply an output record is about, and the records of what operators do."""

import asyncio
import csv
import json

import pytest
from aiohttp import ClientSession, web
from click.testing import CliRunner

from mcpfw.cli.main import main
from mcpfw.pipeline import recording
from tests.support.callers import add_key
from tests.support.console import Visitor
from tests.support.credentials import github_token
from tests.support.defaults import POLICY, TOOLS
from tests.support.firewall import AUDIT_TOKEN, ISSUER_TOKEN, in_process, prepare
from tests.support.messages import result, text
from tests.support.waiting import eventually

PRIVATE = "private-words"


def fields(events, *names):
    return [tuple(event[name] for name in names) for event in reversed(events)]


async def test_of_two_callers_of_one_tool_the_blocked_reply_names_its_own(firewall, upstream, tmp_path):
    keys = {name: add_key(tmp_path / "callers.yaml", name) for name in ("first", "second")}
    fw = await firewall(CALLERS_PATH=tmp_path / "callers.yaml")

    async def answer_when_both_wait(seen):
        await eventually(lambda: len(upstream.seen) == 2)
        return web.json_response(result(text(github_token() if b"second" in seen.body else "fine")))

    upstream.handler = answer_when_both_wait
    await asyncio.gather(*(fw.client.call("search", {"query": name}, headers=key) for name, key in keys.items()))
    traces = dict(fields(await fw.audit(), "caller", "trace_id"))
    assert sorted(fields(await fw.output_audit(), "caller", "outcome", "trace_id", "reasons", "server")) == [
        ("first", "clean", traces["first"], [], "default"),
        ("second", "blocked", traces["second"], ["secrets: github_token at result.content[0].text"], "default"),
    ]


async def test_a_decision_is_recorded_when_it_is_made_though_its_call_never_comes_back(fw):
    ids = [
        (await fw.client.call(name, {"body": PRIVATE})).error["data"]["approval_id"]
        for name in ("send_email", "delete_file")
    ]
    await fw.operator(f"/v1/approvals/{ids[0]}/approve", ISSUER_TOKEN, {"approver": "on-call"})
    await fw.operator(f"/v1/approvals/{ids[1]}/deny", ISSUER_TOKEN, {"approver": "lead", "reason": PRIVATE})
    assert (await fw.operator(f"/v1/approvals/{ids[1]}/approve", ISSUER_TOKEN, {"approver": "late"})).status == 404
    await fw.approve(fw.client.tool_call("send_email"), approver="early")
    events = await fw.operator_audit()
    assert fields(events, "action", "actor", "approval_id", "tool_name", "caller", "server") == [
        ("approve", "on-call", ids[0], "send_email", "anonymous", "default"),
        ("deny", "lead", ids[1], "delete_file", "anonymous", "default"),
        ("approve", "early", None, "send_email", "anonymous", "default"),
    ]
    assert PRIVATE not in json.dumps(events)
    assert (await fw.operator("/v1/audit/operator", ISSUER_TOKEN)).status == 403


async def test_the_console_records_sign_ins_and_decisions(fw):
    approval_id = (await fw.client.call("send_email")).error["data"]["approval_id"]
    await Visitor(fw).sign_in("not a token")
    await Visitor(fw).sign_in(AUDIT_TOKEN)
    await (approver := Visitor(fw)).sign_in(ISSUER_TOKEN, name="on-call")
    await approver.post(f"/console/approvals/{approval_id}/deny")
    assert fields(await fw.operator_audit(), "action", "actor", "approval_id", "server") == [
        ("sign_in", "(audit token)", None, None),
        ("sign_in", "on-call", None, None),
        ("deny", "on-call", approval_id, "default"),
    ]


async def test_only_a_reload_that_took_effect_is_recorded(fw):
    settings, reload = fw.daemon.firewall.settings, fw.daemon.reloader.reload
    assert not await reload(lambda: settings.model_copy(update={"trusted_tool_catalog_sha256": "0" * 64}))
    assert await reload(lambda: settings)
    [event] = await fw.operator_audit()
    assert (event["action"], event["actor"]) == ("reload", "(signal)")
    assert f"catalog: {settings.trusted_tool_catalog_sha256}" in event["reasons"]


@pytest.fixture
async def approved(firewall, monkeypatch):
    fw = await firewall(AUDIT_JSONL_PATH="copy.jsonl")
    message = fw.client.tool_call("send_email")
    await fw.client.send(message, await fw.approve(message, approver="=on-call"))
    await fw.output_audit()
    monkeypatch.chdir(fw.folder)
    return fw


async def test_the_commands_show_all_three_kinds(approved):
    def printed(*arguments):
        return CliRunner().invoke(main, ["audit", *arguments]).stdout.splitlines()

    assert [line.split()[1:3] for line in printed("tail")] == [
        ["operator", "approve"],
        ["request", "allow"],
        ["output", "clean"],
    ]
    rows = list(csv.DictReader(printed("export", "--format", "csv")))
    assert [(row["kind"], row["action"], row["actor"]) for row in rows] == [
        ("operator", "approve", "'=on-call"),
        ("request", "", ""),
        ("output", "", ""),
    ]
    assert printed("verify")[0].startswith("Records verified: 3.")


async def test_only_the_copies_of_operator_records_are_version_2(approved):
    copy = approved.folder / "copy.jsonl"
    await eventually(lambda: copy.read_text().count("\n") == 3)
    copies = [json.loads(line) for line in copy.read_text().splitlines()]
    assert [(each["kind"], each["version"]) for each in copies] == [("operator", 2), ("request", 1), ("output", 1)]


async def test_an_operators_record_withholds_a_method_that_holds_a_credential(firewall):
    fw = await firewall(
        """
        allowed_methods: ["x/*"]
        rules: [{id: ask, methods: ["x/*"], decision: require_approval}]
        filters: [{name: outbound-secrets, mode: report}]
        """
    )
    approval_id = (await fw.client.request(f"x/{github_token()}")).error["data"]["approval_id"]
    await fw.operator(f"/v1/approvals/{approval_id}/deny", ISSUER_TOKEN, {"approver": "on-call"})
    assert fields(await fw.operator_audit(), "method") == [("(withheld)",)]


async def test_refusals_that_are_left_out_are_counted_by_shutdown(upstream, tmp_path, monkeypatch):
    monkeypatch.setattr(recording, "_NOT_ADMITTED_RECORDS_PER_MINUTE", 1)
    monkeypatch.chdir(tmp_path)
    async with (
        ClientSession() as http,
        in_process(http, tmp_path, prepare(tmp_path, upstream.url, POLICY, TOOLS)) as fw,
    ):
        for _ in range(5):
            await fw.client.call(headers={"Origin": "https://other.example"})

    def printed(*arguments):
        return CliRunner().invoke(main, ["audit", *arguments]).stdout

    assert json.loads(printed("summary", "--json", "--decision", "deny"))["count"] == 5
    assert "left_out" in printed("tail")
    assert printed("verify").startswith("Records verified:")


async def test_a_fault_after_the_allow_record_gets_a_notice_that_an_approvals_id_finds(fw, upstream, monkeypatch):
    approval_id = (await fw.client.call("send_email")).error["data"]["approval_id"]
    await fw.operator(f"/v1/approvals/{approval_id}/approve", ISSUER_TOKEN, {"approver": "on-call"})
    upstream.stream()
    await fw.client.call("send_email")
    assert fields(await fw.audit(), "approval_id") == [(approval_id,)] * 2
    assert await fw.output_audit() == []
    monkeypatch.chdir(fw.folder)
    monkeypatch.setenv("POLICY_PATH", "policy.yaml")
    printed = CliRunner().invoke(main, ["why", approval_id]).stdout
    assert [line.split()[2] for line in printed.splitlines()[:4]] == ["approval_required", "approve", "allow", "failed"]
    assert "the call may have run" in printed
    assert "Check the server" in printed
