"""The harness must not report a figure or a score that it did not earn."""

import asyncio
import json
import sys
from types import SimpleNamespace
from xml.etree import ElementTree

import click
import pytest
from click.testing import CliRunner

from bench import bridges, large, workload
from bench.__main__ import main
from bench.calling import Expected, caller, messages, warmed_up
from bench.conformance import read_scores
from bench.filter_cost import filter_costs
from bench.load import pace, saturate
from bench.report import Table, publish
from bench.rig import rigged
from bench.scaling import hostile_replies
from bench.scan_cost import LIMIT
from tests.support.programs import need

SMALL = workload.workloads()["1k"]


def test_replies_have_their_stated_sizes():
    sizes = [len(workload.workloads()[name].reply) for name in ("1k", "16k", "200k")]
    assert sizes == [1024, 16 * 1024, 200 * 1024]
    assert {len(reply) for reply in hostile_replies().values()} == {LIMIT}


async def test_a_wrong_reply_is_not_throughput(upstream):
    need("wrk")
    upstream.send(SMALL.reply.replace(b"false", b"true "))
    expected = Expected(200, SMALL.reply)
    with pytest.raises(click.ClickException, match=r'got HTTP 200: .*"jsonrpc"'):
        await asyncio.to_thread(saturate, upstream.url, SMALL, expected, 1)
    with pytest.raises(click.ClickException, match="expected the same reply"):
        await asyncio.to_thread(pace, upstream.url, SMALL, expected, 1, 2)
    with pytest.raises(click.ClickException, match="expected the upstream's reply"):
        await asyncio.to_thread(warmed_up, upstream.url, SMALL, guarded=True)


def test_each_workload_gets_its_verdict_and_no_flag():
    need("taskset")
    with rigged() as rig, rig.firewall() as server:
        for load in workload.workloads().values():
            rig.answer_with(load)
            with caller(server.url, load) as client:
                status, body = client.call()
                client.check(Expected.like(status, body))
            if load.refusal:
                assert json.loads(body)["error"]["code"] == load.refusal
            else:
                assert messages(body) == messages(load.reply) != []


def test_each_filter_is_timed():
    need("taskset")
    with rigged() as rig:
        table = filter_costs(rig, ["1k"], None)
    assert {"policy", "catalog", "secrets"} <= {row["Filter"] for row in table.rows}


async def test_a_deployment_gets_the_users_call_and_headers(upstream, tmp_path):
    need("wrk")
    upstream.send(SMALL.reply)
    (tmp_path / "call.json").write_bytes(workload.request_body("search"))
    options = ["--url", upstream.url, "--call", tmp_path / "call.json", "--header", "X-Team: blue"]
    options += ["--seconds", "1", "--repeats", "1", "--output", tmp_path]
    result = await asyncio.to_thread(CliRunner().invoke, main, list(map(str, options)))
    assert result.exit_code == 0, result.output
    assert {(seen.headers["X-Team"], seen.headers["Mcp-Name"]) for seen in upstream.seen} == {("blue", "search")}


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--policy", "mine.yaml"], "mine.yaml:3: filters[0]: no filter named absent"),
        (["--output", "mine.yaml/results"], "Not a directory"),
        (["--expect", "x"], "--expect need them"),
    ],
)
def test_a_mistake_is_named_before_anything_runs(tmp_path, monkeypatch, options, said):
    need("wrk")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.yaml").write_text('version: "1"\n\nfilters: [{name: absent}]\n')
    result = CliRunner().invoke(main, options)
    assert result.exit_code != 0
    assert said in result.output


def test_a_policy_that_redacts_still_has_a_blocked_workload(tmp_path):
    need("wrk")
    (tmp_path / "mine.yaml").write_text('version: "1"\noutput: {secrets: redact}\n')
    options = ["--policy", tmp_path / "mine.yaml", "--filters", "--workload", "blocked", "--output", tmp_path]
    result = CliRunner().invoke(main, list(map(str, options)))
    assert result.exit_code == 0, result.output
    assert json.loads((tmp_path / "filters-policy.json").read_text())["policy"] == "mine.yaml"


def test_a_baseline_runs_in_the_python_that_is_given(tmp_path):
    need("wrk")
    (python := tmp_path / "python").write_text(f'#!/bin/sh\ntouch "{tmp_path}/used"\nexec "{sys.executable}" "$@"\n')
    python.chmod(0o700)
    options = ["--baseline", python, "--workload", "1k", "--seconds", 1, "--repeats", 1, "--output", tmp_path]
    result = CliRunner().invoke(main, list(map(str, options)))
    assert result.exit_code == 0, result.output
    assert (tmp_path / "used").exists() and "over the baseline's" in result.output


def test_figures_are_written_three_ways(tmp_path):
    publish([Table("Rates", [{"Target": "a<b", "Calls/s": 1234.5678}], ["Calls/s"])], {}, tmp_path / "load")
    assert "| a<b | 1,235 |" in (tmp_path / "load.md").read_text()
    assert json.loads((tmp_path / "load.json").read_text())["tables"][0]["rows"][0]["Calls/s"] == 1234.5678
    assert "a<b" in ElementTree.parse(tmp_path / "load.svg").getroot().itertext()


def test_only_scored_scenarios_count():
    scores = read_scores(
        "=== SUMMARY ===\n✓ one: 2 passed, 0 failed\n✗ two: 1 passed, 1 failed\n✓ extra: 1 passed, 0 failed\n\n"
        "Not scored:\n  ✓ extra (pending)\n"
    )
    assert str(scores) == "1/2"
    with pytest.raises(click.ClickException, match="no summary"):
        read_scores("node: not found")


def test_a_large_message_gives_a_figure_only_with_its_outcome(monkeypatch):
    need("taskset")
    leak = workload.Workload(workload.text_reply(f"{'Some words. ' * 30_000}{workload.leaked_token()}"))
    monkeypatch.setattr(large, "cases", lambda: [large.Case("A leak", leak, "redacted"), large.Case("Not so", leak)])
    with rigged() as rig, pytest.raises(click.ClickException, match="a reply that is passed, and not redacted"):
        large.large_messages(rig, 1)


def test_the_stdio_run_leaves_out_bridges_that_are_not_installed(monkeypatch):
    need("wrk")
    monkeypatch.setattr(bridges, "_WARM_UP_SECONDS", 1)
    monkeypatch.setattr(bridges, "shutil", SimpleNamespace(which=lambda name: None))
    with rigged() as rig:
        (table,) = bridges.against_bridges(rig, 1, 1)
    assert [(row["Target"], row["Calls/s"] > 0) for row in table.rows] == [("mcpfw", True)] * 2
